"""The runtime folder of each sandbox, by which starters and commands find it."""

import json
import os
from typing import Any

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.linux import process
from autoiso.state.tickets import Ticket


def _folder() -> str:
    return f"{paths.runtime_dir()}/sandboxes"


def project_lock(project: str) -> files.Lock:
    """Held to start a sandbox of the project."""
    return files.Lock(paths.project_dir(project), "start")


class Instance:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = f"{_folder()}/{name}"
        self.socket = f"{self.folder}/keeper.sock"
        self.outlets = f"{self.folder}/outlets"  # seen inside

    @classmethod
    def create(cls, project: str, sandbox_id: str) -> "Instance":
        instance = cls(f"{paths.digest(project)}.{sandbox_id}.{os.urandom(4).hex()}")
        files.make_private_dirs(instance.outlets)
        return instance

    @classmethod
    def all(cls, project: str | None = None) -> list["Instance"]:
        prefix = "" if project is None else paths.digest(project)
        return [cls(name) for name in files.names(_folder()) if name.startswith(prefix)]

    @property
    def sandbox_id(self) -> str:
        return self.name.split(".")[1]

    def save_info(self, project: str, pid: int) -> None:
        info = {"project": project, "pid": pid, "started": int(process.stat_fields(pid)[process.START_TIME])}
        files.write(f"{self.folder}/info.json", json.dumps(info).encode(), durable=False)

    def info(self) -> dict[str, Any] | None:
        """None unless the sandbox's processes still run, with or without their keeper."""
        try:
            info: dict[str, Any] = json.loads(files.read(f"{self.folder}/info.json") or b"")
            fields = process.stat_fields(info["pid"])
            return info if fields[0] != b"Z" and int(fields[process.START_TIME]) == info["started"] else None
        except (ValueError, KeyError, TypeError, OSError, Refusal):
            return None

    def connect(self) -> Channel | None:
        return Channel.connect(self.socket)

    def has_keeper(self) -> bool:
        if keeper := self.connect():
            keeper.close()
        return keeper is not None

    def ask(self, *message: str) -> list[str]:
        """The keeper's reply, or [] if it is gone."""
        keeper = self.connect()
        if keeper is None:
            return []
        try:
            return keeper.receive()[1:] if keeper.send(*message) else []
        finally:
            keeper.close()

    def remove(self) -> None:
        tickets = f"{paths.runtime_dir()}/tickets"
        for name in files.names(tickets):
            ticket = Ticket.load(f"{tickets}/{name}")
            if ticket is None or ticket.socket == self.socket:
                files.remove(f"{tickets}/{name}")
        for folder, _, names in os.walk(self.folder, topdown=False):
            for name in names:
                files.remove(f"{folder}/{name}")
            try:
                os.rmdir(folder)
            except FileNotFoundError:
                pass  # A starter was clearing it away too.
