"""Becoming a program."""

import errno
import os
lazy import pwd
lazy from collections.abc import Callable
lazy from typing import NoReturn

from autoiso.base import errors
from autoiso.linux.process import original_environment, signal

IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)  # An exec would keep them ignored.
SHELLS = ("bash", "zsh", "fish", "sh", "dash", "ksh", "tcsh", "nu")


class Command:
    """A program and its argv. They differ for a login shell, whose argv[0] starts with a dash."""

    def __init__(self, program: str, argv: list[str]) -> None:
        self.program = program
        self.argv = argv

    @classmethod
    def of(cls, words: list[str]) -> Command:
        if words:
            return cls(words[0], words)
        shell = os.environ.get("SHELL", "")
        if not shell or os.path.basename(shell) in ("auto-isolate", "isolate"):
            shell = next((user.pw_shell for user in pwd.getpwall() if user.pw_uid == os.getuid()), "/bin/sh")
        return cls(shell, ["-" + os.path.basename(shell)])

    @property
    def is_interactive_shell(self) -> bool:
        options_only = all(word in ("-l", "--login", "-i") for word in self.argv[1:])
        return options_only and os.path.basename(self.program) in SHELLS

    def start(self, env: dict[str, str], run: Callable[[str, list[str], dict[str, str]], int]) -> int:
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

    def exec(self) -> NoReturn:
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        os._exit(-self.start(original_environment(), os.execve))
