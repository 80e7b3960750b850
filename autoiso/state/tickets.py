"""The ticket that remembers which sandbox a launch gets.

Working out a policy is slow, so the keeper does it and leaves a ticket: the sandbox to join, with
every file and variable that the answer depends on. A launch that finds them unchanged skips the work.
"""

import marshal
import os

from autoiso.base import files, paths
from autoiso.base.errors import Refusal


def stamp_of(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_ino}:{info.st_size}:{info.st_ctime_ns}"  # Unlike mtime, a sandbox cannot set this back.


def folder() -> str:
    return f"{paths.runtime_dir()}/tickets"


def code_stamp() -> str:
    """This changes on an upgrade, so that a new launcher never talks to an old keeper."""
    info = os.stat(__file__)
    return f"{paths.PACKAGE}:{info.st_ino}:{info.st_mtime_ns}"


class Inputs:
    """Reads files and variables, and remembers what they held."""

    def __init__(self) -> None:
        self.files: dict[str, bytes | None] = {}
        self.stamps: dict[str, str] = {}
        self.variables: dict[str, str | None] = {}

    def read(self, path: str) -> bytes | None:
        self.files[path] = files.read(path)
        return self.files[path]

    def stamp(self, path: str) -> None:
        """A stamp is cheaper than reading, and as exact for a file that is only ever replaced whole."""
        self.stamps[path] = stamp_of(path)

    def variable(self, name: str) -> str | None:
        self.variables[name] = os.environ.get(name)
        return self.variables[name]

    def unchanged(self, just_read: bool = False) -> bool:
        """A bash marker may look at a folder that never stops changing, so the stamps of a new ticket are believed."""
        try:
            return (
                all(os.environ.get(name) == value for name, value in self.variables.items())
                and (just_read or all(stamp_of(path) == stamp for path, stamp in self.stamps.items()))
                and all(files.read(path) == content for path, content in self.files.items())
            )
        except Refusal:
            return False


class Ticket:
    def __init__(self) -> None:
        self.inputs = Inputs()
        self.socket = ""
        self.notices: list[str] = []
        self.env_defaults: list[str] = []  # These pass with any password in a URL removed.
        self.env_passed: list[str] = []
        self.withholds_secrets = False  # A passed variable is then left out if its name is that of a secret.
        self.env_set: dict[str, str] = {}
        self.env_unset: list[str] = []
        self.path_additions: list[str] = []

    def save(self, path: str) -> None:
        files.write(path, marshal.dumps({**vars(self), "inputs": vars(self.inputs)}), durable=False)

    @classmethod
    def load(cls, path: str) -> Ticket | None:
        ticket = cls()
        try:
            with open(path, "rb", buffering=0) as file:
                fields = marshal.loads(file.read())
            vars(ticket.inputs).update(fields.pop("inputs"))
        except OSError, EOFError, ValueError, TypeError, KeyError, AttributeError:
            return None
        vars(ticket).update(fields)
        return ticket
