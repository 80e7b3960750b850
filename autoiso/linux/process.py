"""Becoming a program, and facts about processes."""

import errno
import os

from autoiso.base import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
    from collections.abc import Callable
    from typing import NoReturn
else:
    import _signal as signal  # `signal` imports enum

IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)  # exec would keep them ignored
SHELLS = ("bash", "zsh", "fish", "sh", "dash", "ksh", "tcsh", "nu")
# Indexes into `stat_fields`.
PARENT, SESSION, FOREGROUND, START_TIME, ARGUMENTS_START, ARGUMENTS_END = 1, 3, 5, 19, 45, 46


def read_proc(pid: int | str, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read()


def stat_fields(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat after the name, which may itself hold anything."""
    return read_proc(pid, "stat").rpartition(b")")[2].split()


def original_environment(pid: int | str = "self") -> dict[str, str]:
    """The environment as it was given: Python adds LC_CTYPE to its own in the C locale."""
    entries = os.fsdecode(read_proc(pid, "environ")).split("\0")
    return {name: value for name, equals, value in (e.partition("=") for e in entries) if name and equals}


def set_title(title: str) -> None:
    """Rename this process for ps and tmux, and so that `pkill python` spares it."""
    fields = stat_fields("self")
    start, end = int(fields[ARGUMENTS_START]), int(fields[ARGUMENTS_END])
    name = os.fsencode(title)
    try:
        with open("/proc/self/comm", "wb", buffering=0) as comm:
            comm.write(name)
        with open("/proc/self/mem", "wb", buffering=0) as memory:
            os.pwrite(memory.fileno(), name[: end - start - 1].ljust(end - start, b"\0"), start)
    except OSError:
        pass  # A hardened kernel may refuse; the name is only a courtesy.


def close_all_but(kept: list[int]) -> None:
    """The standard streams stay too."""
    start = 3
    for fd in [*sorted(kept), 2**31 - 1]:
        if fd > start:
            os.closerange(start, fd)
        start = max(start, fd + 1)


def signal_pipe(signals: "list[int]") -> int:
    """A descriptor that yields one byte, the number, for each of these signals."""
    read_end, write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in signals:
        signal.signal(number, lambda *_: None)
    return read_end


class Command:
    """A program and its argv. They differ for a login shell, whose argv[0] starts with a dash."""

    def __init__(self, program: str, argv: list[str]) -> None:
        self.program = program
        self.argv = argv

    @classmethod
    def of(cls, words: list[str]) -> "Command":
        if words:
            return cls(words[0], words)
        shell = os.environ.get("SHELL", "")
        if not shell or os.path.basename(shell) in ("auto-isolate", "isolate"):
            import pwd

            shell = next((user.pw_shell for user in pwd.getpwall() if user.pw_uid == os.getuid()), "/bin/sh")
        return cls(shell, ["-" + os.path.basename(shell)])

    @property
    def is_interactive_shell(self) -> bool:
        options_only = all(word in ("-l", "--login", "-i") for word in self.argv[1:])
        return options_only and os.path.basename(self.program) in SHELLS

    def start(self, env: dict[str, str], run: "Callable[[str, list[str], dict[str, str]], int]") -> int:
        """Search PATH as execvp would, and call `run`, which is exec or spawn.

        Returns what `run` does. If nothing can be run, says why and returns minus the exit status.
        """
        folders = [""] if "/" in self.program else env.get("PATH", os.defpath).split(":")
        failure = None
        for path in (os.path.join(folder, self.program) for folder in folders if self.program):
            try:
                if os.access(path, os.F_OK):
                    return run(path, self.argv, env)
            except OSError as error:
                if error.errno == errno.ENOEXEC:
                    return run("/bin/sh", ["sh", path, *self.argv[1:]], env)
                if error.errno != errno.ENOENT and ("/" in self.program or os.path.isfile(path)):
                    failure = failure or error
        errors.say(f"{self.program}: {failure.strerror if failure else 'command not found'}")
        return -(errors.NOT_EXECUTABLE if failure else errors.NOT_FOUND)

    def exec(self) -> "NoReturn":
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        os._exit(-self.start(original_environment(), os.execve))
