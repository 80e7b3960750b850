"""What a shell hook runs on the host when it finds itself under a marker."""

import os

from autoiso.base import command_lines, errors, files, paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import CAME_FROM_VARIABLE
from autoiso.launcher import bypass, refused
from autoiso.launcher.launch import Launch
from autoiso.linux.command import Command
from autoiso.project import resolve
lazy from autoiso.launcher.join import Starter

_STAY = "stay"


def _destination_file(shell_pid: int) -> str:
    return f"{paths.runtime_dir()}/destinations/{shell_pid}"


def _origin_file(shell_pid: int) -> str:
    return f"{_destination_file(shell_pid)}.origin"


def _print_once(file: str) -> int:
    os.write(1, files.read(file) or b"")
    files.remove(file)
    return 0


def print_origin(shell_pid: int) -> int:
    """Prints the folder that the last `cd` has left, for the host's `cd -`."""
    return _print_once(_origin_file(shell_pid))


def print_destination(shell_pid: int) -> int:
    """Prints where the shell goes next: `stay`, a folder, or nothing for back where it was.

    The hook asks for this apart, because `enter` needs its output for the terminal.
    """
    return _print_once(_destination_file(shell_pid))


def enter(occasion: str, shell_pid: int, login: bool, start: Starter) -> int:
    files.remove(_destination_file(shell_pid))
    status, destination = _enter(occasion, shell_pid, login, start)
    if destination:
        files.write(_destination_file(shell_pid), os.fsencode(destination), durable=False)
    return status


def _enter(occasion: str, shell_pid: int, login: bool, start: Starter) -> tuple[int, str]:
    cwd = paths.working_dir()
    if bypass.is_bypassed() or not _is_isolated(cwd):
        return 0, _STAY
    line = os.environ.get("AUTOISO_LINE", "")
    if occasion == "subshell" or (occasion == "line" and command_lines.is_loop(line)):
        cause = (
            f"{paths.shorten(cwd)} is isolated, so this {'subshell' if occasion == 'subshell' else 'loop'} ends here"
        )
        raise Refusal(cause, f"Use: {command_lines.with_auto_isolate(line, cwd)}".replace("\n", "; "))
    _use_terminal()
    shell = os.readlink(f"/proc/{shell_pid}/exe").removesuffix(" (deleted)")
    name = os.path.basename(shell)
    this = Launch(Command(shell, [f"-{name}" if login else name]), start)
    this.came_from = os.environ.get(CAME_FROM_VARIABLE, "")
    this.announce = occasion != "start"
    if occasion == "line":
        _offer(this, line)
    while True:
        try:
            status = this.run()
        except (Refusal, OSError) as error:
            errors.as_refusal(error).report()
            step = refused.ask_next_step() if occasion == "start" and os.isatty(0) else refused.QUIT
            if step != refused.RETRY:
                return (0, _STAY) if step == refused.BYPASS else (errors.REFUSED, "")
        else:
            if status is None:
                files.write(_origin_file(shell_pid), os.fsencode(f"{this.came_from}/."), durable=False)
                return 0, f"{os.getcwd()}/."
            if occasion != "start":  # `autoiso stop` or a program may have ended that shell, unseen.
                if status > 128:  # A shell that a signal has ended leaves the cursor after its prompt.
                    os.write(2, b"\n")
                errors.say("the isolated shell has ended; this one is on the host")
            return status, ""


def _is_isolated(cwd: str) -> bool:
    try:
        marked = resolve.marked_folders(cwd)
        return bool(marked) and not resolve.locate(cwd, marked).is_off
    except Refusal, OSError:
        return True  # The launch meets the same fault, and offers what can be done.


def _use_terminal() -> None:
    """`cd project >/dev/null` must not silence the shell that it opens."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return
    for fd in range(3):
        if not os.isatty(fd):
            os.dup2(terminal, fd)
    os.close(terminal)


def _offer(this: Launch, line: str) -> None:
    rest = command_lines.after_the_cd(line, os.getcwd())
    if not line or rest is None:
        errors.say("anything else on that line is not run")
    elif rest:
        errors.say(f"not run on the host: {rest}")
        this.offer = rest
