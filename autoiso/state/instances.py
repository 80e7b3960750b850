"""The runtime folder of each sandbox, by which starters and commands find it."""

import json
import os
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.values import Value
from autoiso.linux import process, walk
from autoiso.state import tickets
from autoiso.state.tickets import Ticket


def _folder() -> str:
    return f"{paths.runtime_dir()}/sandboxes"


def inode_of(project: str) -> str:
    """A sandbox's mount keeps that inode from being used again. It is "" if there is no such folder."""
    try:
        status = os.stat(project)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"


def project_lock(project: str) -> files.Lock:
    """It is held to start a sandbox of the project."""
    return files.Lock(paths.project_dir(project), "start")


class SandboxInfo(Value):
    project: str
    pid: int  # This is the spawner's, as the host sees it.
    started: int
    writable: list[str]  # These are the host's folders that the sandbox can write.
    home_owner: str
    has_layers: bool
    from_the_home: list[str]  # These files and folders of the real home have come along.
    sandbox_id: str  # It changes when the sandbox takes on another policy.
    once: dict[str, str]  # By its path, each has the access that is granted until the sandbox ends.
    inode: str  # By this the project's folder is known after it has moved.

    def can_write(self, path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in self.writable)


class Instance:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = f"{_folder()}/{name}"
        self.socket = f"{self.folder}/keeper.sock"
        self.services = f"{self.folder}/services"  # The sandbox sees this folder.
        self.resting_file = f"{self.folder}/resting"  # It exists while the sandbox waits for another pane.
        self.ticket = f"{self.folder}/ticket"  # With this, a pane that the sandbox opens joins no other one.

    @classmethod
    def create(cls, project: str, sandbox_id: str) -> Instance:
        instance = cls(f"{paths.digest(project)}.{sandbox_id}.{os.urandom(4).hex()}")
        files.make_private_dirs(instance.services)
        return instance

    @classmethod
    def all(cls, project: str | None = None) -> list[Instance]:
        every = [cls(name) for name in files.names(_folder())]
        return every if project is None else [each for each in every if each._is_of(project)]

    def _is_of(self, project: str) -> bool:
        """A sandbox belongs to its folder, under whatever name that has now."""
        if info := self.info():
            return info.project == project or info.inode == inode_of(project) != ""
        return self.name.startswith(paths.digest(project))

    @classmethod
    def with_home_of(cls, owner: str) -> list[SandboxInfo]:
        return [info for instance in cls.all() if (info := instance.info()) and info.home_owner == owner]

    @property
    def first_sandbox_id(self) -> str:
        return self.name.split(".")[1]

    @property
    def is_resting(self) -> bool:
        return os.path.exists(self.resting_file)

    def note_listener(self, address: str, port: int, is_open: bool) -> None:
        """The keeper offers a server of this sandbox at that address of the host."""
        file = f"{self.folder}/listeners/{port}@{address}"
        if is_open:
            files.write(file, b"", durable=False)
        else:
            files.remove(file)

    def listens_on(self, port: int) -> bool:
        is_noted = any(name.startswith(f"{port}@") for name in files.names(f"{self.folder}/listeners"))
        return is_noted and self.info() is not None

    def save_info(self, info: SandboxInfo) -> None:
        files.write(f"{self.folder}/info.json", json.dumps(info.fields()).encode(), durable=False)

    def update_info(self, **changes: object) -> None:
        if info := self.info():
            self.save_info(info.replace(**changes))

    def info(self) -> SandboxInfo | None:
        """Returns None unless the sandbox's processes still run, with or without their keeper."""
        try:
            stored = json.loads(files.read(f"{self.folder}/info.json") or b"")
            # A sandbox that release 0.1.0 started may still run, and says less of itself.
            unsaid = {
                "writable": ["/"],
                "home_owner": stored["project"],
                "has_layers": False,
                "from_the_home": [],
                "sandbox_id": "",
                "once": {},
                "inode": "",
            }
            info = SandboxInfo(**unsaid | stored)
            fields = process.stat_fields(info.pid)
        except ValueError, KeyError, TypeError, OSError, Refusal:
            return None
        is_same_process = int(fields[process.START_TIME]) == info.started
        return info if is_same_process and fields[process.STATE] != b"Z" else None

    def remove(self) -> None:
        for name in files.names(tickets.folder()):
            ticket = Ticket.load(f"{tickets.folder()}/{name}")
            if ticket is None or ticket.socket == self.socket:
                files.remove(f"{tickets.folder()}/{name}")
        # A keeper that is ending and the next launch may both be at work here. What is left goes at a later launch.
        for _ in range(3):
            with suppress(OSError):
                walk.remove_tree(self.folder)
