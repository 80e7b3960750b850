"""The parent of one pane's command.

It leads the session, so that the command's process group is not orphaned and Ctrl-Z can stop it.
"""

import fcntl
import os
import select
import termios

from autoiso.base import errors, files, paths, wire
from autoiso.base.pane_messages import LEAVE_VARIABLE
from autoiso.base.session_messages import Exited, GiveTerminal, Job, LeaveVerdict, Signal, Stopped, WantsToLeave
from autoiso.base.wire import UNTIL_CLOSED, Channel
from autoiso.linux import helpers, process
from autoiso.linux.command import IGNORED_BY_PYTHON, Command
from autoiso.linux.process import signal

# A terminal sends these to the whole job. Others go to the command alone, as `kill PID` would.
_FOR_THE_JOB = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGHUP, signal.SIGCONT, signal.SIGWINCH)
_JOB_CONTROL = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_IGNORED = (*_JOB_CONTROL, *IGNORED_BY_PYTHON)
_HANDLED: list[int] = [signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM, signal.SIGINT]


def leave_socket(monitor_pid: int) -> str:
    return f"/run/autoiso-pane.{monitor_pid}"


def run_pane(launcher: Channel) -> None:
    # What needs no job is done first, while the launcher still waits for the keeper.
    os.setsid()
    signals = process.signal_pipe(_HANDLED)
    for number in _JOB_CONTROL:
        signal.signal(number, signal.SIG_IGN)
    job, fds = launcher.receive_with_fds(Job, seconds=UNTIL_CLOSED)
    if job is None:
        return  # The launcher was refused, or was killed.
    terminal = fds[3] if job.terminal_mode != "none" else -1
    if terminal >= 0:
        try:
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        except OSError:
            return  # The terminal was closed meanwhile.
    leaving = _LeaveRelay(launcher) if LEAVE_VARIABLE in job.env else None
    for stream, fd in enumerate(fds[:3]):
        os.dup2(fd, stream)
        os.close(fd)
    os.umask(job.umask)
    if "TMUX" in job.env:
        _link_default_tmux()
    if not _enter_folder(job):
        launcher.send(Exited(errors.REFUSED))
        return
    command = Command(job.program, job.argv)
    if job.terminal_mode in ("handed-over", "foreground"):
        child = _fork_in_foreground(command, job, terminal)
    else:
        child = command.start(job.env, _spawn)
    os.closerange(0, 3)  # A pipe's other end must see it close when the command closes it.
    os.chdir("/")
    status = _supervise(child, launcher, signals, terminal, leaving) if child > 0 else -child
    if leaving:
        files.remove(leave_socket(os.getpid()))
    launcher.send(Exited(status))


def _link_default_tmux() -> None:
    """libtmux unsets $TMUX to make a session, and would then start a server that nobody sees."""
    folder = f"/tmp/tmux-{os.getuid()}"
    try:
        os.mkdir(folder, 0o700)
        os.symlink(paths.INSIDE_TMUX, f"{folder}/default")
    except OSError:
        pass  # An earlier pane has done so, or has a server there.


def _enter_folder(job: Job) -> bool:
    for folder in job.folders:
        try:
            os.chdir(folder)
        except OSError:
            continue
        job.env["PWD"] = folder
        if folder != job.folders[0]:
            errors.say(f"the sandbox cannot enter {job.folders[0]}, so this starts in {folder}")
        return True
    cause = f"the sandbox cannot enter {job.folders[0]}, so nothing was run"
    errors.Refusal(cause, "`autoiso explain .` names the rule. Run it from another folder.").report()
    return False


def _spawn(path: str, argv: list[str], env: dict[str, str]) -> int:
    return os.posix_spawn(path, argv, env, setpgroup=0, setsigdef=_IGNORED)


def _fork_in_foreground(command: Command, job: Job, terminal: int) -> int:
    """Forking is slower than spawning, but the command has the terminal before its first instruction."""

    def become_command() -> int:
        os.setpgid(0, 0)
        os.tcsetpgrp(terminal, os.getpid())
        for number in (*_IGNORED, *_HANDLED):
            signal.signal(number, signal.SIG_DFL)
        status = -command.start(job.env, os.execve)
        if job.terminal_mode == "handed-over":
            os.write(2, b"Press Enter to close this pane. ")
            os.read(0, 1)
        return status

    child = helpers.start(command.program, become_command, report=helpers.print_crash)
    try:
        os.setpgid(child, child)  # The child does this too; whichever runs first closes the race.
    except OSError:
        pass
    return child


class _LeaveRelay:
    """Carries a shell's wish to change folder to the launcher, and the verdict back."""

    def __init__(self, launcher: Channel) -> None:
        self.launcher = launcher
        files.remove(leave_socket(os.getpid()))
        self.listener = wire.listen(leave_socket(os.getpid()))
        self.asker: Channel | None = None

    def admit(self) -> None:
        self.asker = wire.accept(self.listener)
        if wish := self.asker.receive(WantsToLeave):
            self.launcher.send(wish)

    def answer(self, verdict: LeaveVerdict) -> None:
        if self.asker:
            self.asker.send(verdict)
            self.asker.close()
            self.asker = None


def _supervise(child: int, launcher: Channel, signals: int, terminal: int, leaving: _LeaveRelay | None) -> int:
    watched = [signals, launcher.fileno()]
    if leaving:
        watched.append(leaving.listener.fileno())
    while True:
        ready = select.select(watched, [], [])[0]
        if signals in ready and signal.SIGHUP in os.read(signals, 64):
            _hang_up(child)
        if leaving and leaving.listener.fileno() in ready:
            leaving.admit()
        if launcher.fileno() in ready:
            match launcher.receive(Signal, GiveTerminal, LeaveVerdict):
                case Signal(number):
                    _signal(child, number)
                case GiveTerminal(to_command):
                    _give_terminal(terminal, child if to_command else os.getpid())
                case LeaveVerdict() as verdict if leaving:
                    leaving.answer(verdict)
                case _:
                    watched.remove(launcher.fileno())
                    _hang_up(child)
        pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
        if pid and not os.WIFSTOPPED(status):
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if pid:
            launcher.send(Stopped(os.WSTOPSIG(status)))
        if launcher.fileno() not in watched:
            return 128 + signal.SIGHUP  # Nobody is left to tell; the command is now a background job.


def _give_terminal(terminal: int, group: int) -> None:
    try:
        os.tcsetpgrp(terminal, group)
    except OSError:
        pass  # The command or the terminal has just gone.


def _hang_up(child: int) -> None:
    _signal(child, signal.SIGHUP)
    _signal(child, signal.SIGCONT)


def _signal(child: int, number: int) -> None:
    try:
        os.kill(-child if number in _FOR_THE_JOB else child, number)
    except ProcessLookupError:
        pass
