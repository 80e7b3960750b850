"""Whether a pane's policy is out of date: a new pane in the same place would get another sandbox."""

import os
from collections.abc import Callable
from contextlib import suppress

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Join
from autoiso.linux import inotify
from autoiso.linux.inotify import Inotify
from autoiso.linux.loop import Loop
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.state.tickets import Inputs

_CHANGED = inotify.APPEARED | inotify.CLOSE_WRITE | inotify.DELETE | inotify.MOVED_FROM
_SETTLE_SECONDS = 0.1


def stale_pids(panes: list[Join], sandbox_id: str) -> set[int]:
    """Looking stores nothing."""
    by_place: dict[object, bool] = {}
    stale = set()
    for pane in panes:
        place = (pane.cwd, *pane.flags)
        if place not in by_place:
            by_place[place] = _is_stale(pane, sandbox_id)
        if by_place[place]:
            stale.add(pane.pid)
    return stale


def _is_stale(pane: Join, sandbox_id: str) -> bool:
    try:
        return Evaluation(resolve.locate(pane.cwd), pane.flags).sandbox_id() != sandbox_id
    except Refusal, OSError:
        return True


class PolicyWatch:
    """Watches the files that a policy was read from, so that a tmux pane's label changes with nothing polling."""

    def __init__(self, loop: Loop, inputs: Inputs, on_change: Callable[[], None]) -> None:
        self.loop = loop
        self.inputs = inputs
        self.on_change = on_change
        self.watcher: Inotify | None = None
        self.watched: set[str] = set()

    def add(self, cwd: str) -> None:
        folders = paths.lineage(cwd)
        named = {*self.inputs.files, *self.inputs.stamps, *folders}
        named |= {os.path.join(folder, paths.MARKER) for folder in folders}
        named |= {paths.real(path) for path in self.inputs.files}
        named |= {paths.config_dir(), f"{paths.state_dir()}/approvals", os.path.dirname(paths.ADMIN_POLICY)}
        if self.watcher is None:
            self.watcher = Inotify()
            self.loop.add(self.watcher.fileno(), self._on_events)
        for path in named - self.watched:
            self.watcher.watch(os.path.dirname(path), _CHANGED)
        self.watched |= named

    def _on_events(self) -> None:
        if self.watcher and any(event.path in self.watched for event in self.watcher.read()):
            self.loop.later(_SETTLE_SECONDS, self._on_settled)

    def _on_settled(self) -> None:
        assert self.watcher
        with suppress(OSError):
            for folder in {os.path.dirname(path) for path in self.watched}:
                self.watcher.watch(folder, _CHANGED)  # It may only now exist.
        self.on_change()
