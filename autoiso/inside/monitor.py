"""Inside the sandbox, the parent of one pane's command.

It leads the session, so that the command's process group is not orphaned and Ctrl-Z can stop it.
"""

import fcntl
import os
import select
import termios

from autoiso.base import files, wire
from autoiso.base.pane_messages import FOREGROUND, HANDED_OVER, LEAVE_VARIABLE, NO_TERMINAL, Job, door_path
from autoiso.base.wire import Channel
from autoiso.linux import process
from autoiso.linux.process import signal

# A terminal sends these to the whole job. Others go to the command alone, as `kill PID` would.
_FOR_THE_JOB = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGHUP, signal.SIGCONT, signal.SIGWINCH)
_JOB_CONTROL = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_IGNORED = (*_JOB_CONTROL, *process.IGNORED_BY_PYTHON)
_HANDLED: list[int] = [signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM, signal.SIGINT]


def run_pane(launcher: Channel) -> None:
    job, fds = Job.receive(launcher)
    os.setsid()
    terminal = fds[3] if job.mode != NO_TERMINAL else -1
    if terminal >= 0:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    door = _Door(launcher) if LEAVE_VARIABLE in job.env else None
    signals = process.signal_pipe(_HANDLED)
    for number in _JOB_CONTROL:
        signal.signal(number, signal.SIG_IGN)
    for stream, fd in enumerate(fds[:3]):
        os.dup2(fd, stream)
        os.close(fd)
    os.umask(job.umask)
    _enter_folder(job)
    in_foreground = job.mode in (HANDED_OVER, FOREGROUND)
    child = _fork_in_foreground(job, terminal) if in_foreground else job.command.start(job.env, _spawn)
    os.closerange(0, 3)  # A pipe's other end must see it close when the command closes it.
    os.chdir("/")
    status = _supervise(child, launcher, signals, terminal, door) if child > 0 else -child
    if door:
        files.remove(door_path(os.getpid()))
    launcher.send("exit", str(status))


def _enter_folder(job: Job) -> None:
    for folder in job.folders:
        try:
            os.chdir(folder)
        except OSError:
            continue
        job.env["PWD"] = folder
        return


def _spawn(path: str, argv: list[str], env: dict[str, str]) -> int:
    return os.posix_spawn(path, argv, env, setpgroup=0, setsigdef=_IGNORED)


def _fork_in_foreground(job: Job, terminal: int) -> int:
    """Slower than spawning, but the command has the terminal before its first instruction."""
    child = os.fork()
    if child == 0:
        os.setpgid(0, 0)
        os.tcsetpgrp(terminal, os.getpid())
        for number in (*_IGNORED, *_HANDLED):
            signal.signal(number, signal.SIG_DFL)
        status = -job.command.start(job.env, os.execve)
        if job.mode == HANDED_OVER:
            os.write(2, b"Press Enter to close this pane. ")
            os.read(0, 1)
        os._exit(status)
    try:
        os.setpgid(child, child)  # The child does this too; whichever runs first closes the race.
    except OSError:
        pass
    return child


class _Door:
    """Carries a shell's wish to change folder to the launcher, and the answer back."""

    def __init__(self, launcher: Channel) -> None:
        self.launcher = launcher
        files.remove(door_path(os.getpid()))
        self.listener = wire.listen(door_path(os.getpid()))
        self.asker: Channel | None = None

    def admit(self) -> None:
        self.asker = wire.accept(self.listener)
        self.launcher.send("leave", "".join(self.asker.receive()))

    def answer(self, objection: str) -> None:
        if self.asker:
            self.asker.send(objection)
            self.asker.close()


def _supervise(child: int, launcher: Channel, signals: int, terminal: int, door: _Door | None) -> int:
    watched = [signals, launcher.fileno(), *([door.listener.fileno()] if door else [])]
    while True:
        ready = select.select(watched, [], [])[0]
        if signals in ready and signal.SIGHUP in os.read(signals, 64):
            _hang_up(child)
        if door and door.listener.fileno() in ready:
            door.admit()
        if launcher.fileno() in ready:
            match launcher.receive():
                case ["signal", number]:
                    _signal(child, int(number))
                case ["foreground"]:
                    os.tcsetpgrp(terminal, child)
                case ["background"]:
                    os.tcsetpgrp(terminal, os.getpid())
                case ["answer", objection] if door:
                    door.answer(objection)
                case _:
                    watched.remove(launcher.fileno())
                    _hang_up(child)
        pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
        if pid and not os.WIFSTOPPED(status):
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if pid:
            launcher.send("stopped", str(os.WSTOPSIG(status)))
        if launcher.fileno() not in watched:
            return 128 + signal.SIGHUP  # Nobody is left to tell; the command is now a background job.


def _hang_up(child: int) -> None:
    _signal(child, signal.SIGHUP)
    _signal(child, signal.SIGCONT)


def _signal(child: int, number: int) -> None:
    try:
        os.kill(-child if number in _FOR_THE_JOB else child, number)
    except ProcessLookupError:
        pass
