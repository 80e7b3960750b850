"""The launchers that have joined a sandbox, and whether its policy is still theirs."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import inotify
from autoiso.linux.inotify import Inotify
from autoiso.linux.loop import Loop
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.state.tickets import Flags, Inputs

_CHANGED = inotify.APPEARED | inotify.CLOSE_WRITE | inotify.DELETE | inotify.MOVED_FROM
_SETTLE_SECONDS = 0.1
_MAX_SAID = 100


class Member(NamedTuple):
    pid: int
    command: str
    restartable: bool
    terminal: str
    tmux_socket: str
    pane: Pane | None
    cwd: str
    flags: tuple[tuple[str, str], ...]

    @classmethod
    def from_fields(cls, fields: list[str]) -> "Member":
        pid, command, restartable, terminal, tmux_socket, cwd, *rest = fields
        pane = Pane.from_fields(rest[:4]) if rest[0] else None
        flags = tuple(zip(rest[4::2], rest[5::2], strict=True))
        return cls(int(pid), command, bool(restartable), terminal, tmux_socket, pane, cwd, flags)


class Members(dict[Channel, Member]):
    def __init__(self, sandbox_id: str, loop: Loop) -> None:
        super().__init__()
        self.sandbox_id = sandbox_id
        self.loop = loop
        self.unsaid = _MAX_SAID
        self.watcher: Inotify | None = None
        self.watched: set[str] = set()

    def with_pid(self, pid: str) -> list[tuple[Channel, Member]]:
        return [(client, member) for client, member in list(self.items()) if str(member.pid) == pid]

    def panes(self) -> list[Pane]:
        return [member.pane for member in list(self.values()) if member.pane]

    def say(self, text: str) -> None:
        """Called from any thread. In tmux it goes to the status line, where it disturbs no program."""
        self.unsaid -= 1
        if self.unsaid < 0:
            return  # A stopped launcher reads nothing, and the screen must not be buried.
        for client, member in list(self.items()):
            if not member.pane:
                client.send("say", text)
        for pane in self.panes()[-1:]:
            Pane(pane.socket, pane.program, pane.id, pane.leader).flash(text)

    def staleness(self) -> Callable[[Member], bool]:
        """Stale: a new pane in the same place would get another sandbox. Nothing is stored by looking."""
        known: dict[object, bool] = {}

        def is_stale(member: Member) -> bool:
            if (key := (member.cwd, member.flags)) not in known:
                known[key] = self._is_stale(member.cwd, list(member.flags))
            return known[key]

        return is_stale

    def _is_stale(self, cwd: str, flags: Flags) -> bool:
        try:
            return Evaluation(resolve.locate(cwd), flags).sandbox_id() != self.sandbox_id
        except (Refusal, OSError):
            return True

    def rows(self) -> list[dict[str, Any]]:
        is_stale = self.staleness()
        return [
            {"pid": m.pid, "command": m.command, "terminal": m.terminal, "pane": m.pane and m.pane.id}
            | {"leader": m.pane and m.pane.leader, "restartable": m.restartable, "stale": is_stale(m)}
            for m in list(self.values())
        ]

    def watch_policy(self, member: Member, inputs: Inputs) -> None:
        """So that a tmux pane's label changes without anything polling."""
        folders = paths.lineage(member.cwd)
        named = {*inputs.files, *inputs.stamps, *folders, *(os.path.join(f, paths.MARKER) for f in folders)}
        named |= {os.path.realpath(path) for path in inputs.files}
        named |= {paths.config_dir(), f"{paths.state_dir()}/approvals", os.path.dirname(paths.ADMIN_POLICY)}
        try:
            if self.watcher is None:
                self.watcher = Inotify()
                self.loop.add(self.watcher.fileno(), self._on_events)
            for path in named - self.watched:
                self.watcher.watch(os.path.dirname(path), _CHANGED)
        except OSError:
            self.say("out of inotify watches, so the status line cannot show when a pane is stale")
        else:
            self.watched |= named

    def _on_events(self) -> None:
        if self.watcher and any(event.path in self.watched for event in self.watcher.read()):
            self.loop.later(_SETTLE_SECONDS, self._relabel)

    def _relabel(self) -> None:
        assert self.watcher
        with suppress(OSError):
            for folder in {os.path.dirname(path) for path in self.watched}:
                self.watcher.watch(folder, _CHANGED)  # It may only now exist.
        is_stale = self.staleness()
        for client, member in self.items():
            if member.pane:
                client.send("stale", "1" * is_stale(member))
