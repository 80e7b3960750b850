"""The guard's life. It is a process of its own: it lives in the sandbox's user namespace, and it
goes on if the keeper dies."""

import os

from autoiso import errors, paths, repository
from autoiso.errors import Refusal
from autoiso.keeper.guard import git_tool
from autoiso.keeper.guard.logins import SharedLogins
from autoiso.keeper.guard.masks import FREEZE, HIDE, PIN, Masks
from autoiso.keeper.guard.mounter import Handles, Mounter
from autoiso.keeper.loop import Loop
from autoiso.linux.inotify import Inotify
from autoiso.plan import view as kinds
from autoiso.plan.plan import Plan
from autoiso.protocol import Channel


class Guard:
    def __init__(self, plan: Plan, handles: Handles, scratch: str) -> None:
        self.plan = plan
        self.scratch = scratch
        self.loop = Loop()
        self.watcher = Inotify()
        self.mounter = Mounter(handles)
        self.masks = Masks(plan.view, self.mounter, self.watcher)
        self.logins = SharedLogins(plan, self.watcher)
        self.hidden_sockets = {""}

    def start(self, is_root: bool) -> None:
        plan = self.plan
        if is_root:
            self.mounter.freeze_devices()
        nested = [m.path for m in plan.view.host_mounts if plan.view.under(m.path).kind == kinds.WRITABLE]
        self.masks.apply(
            [
                *((HIDE, path) for path in plan.hidden),
                *((FREEZE, path) for path in plan.frozen),
                *((PIN, os.path.dirname(path)) for path in nested),
                # Without it, the next pane's project could be a wider folder.
                *([(PIN, f"{plan.location.project}/.git")] if plan.location.project else []),
            ]
        )
        self._freeze_markers(plan.location.markers)

    def serve(self, keeper: Channel, sandbox_ended: int) -> None:
        self.loop.add(self.watcher.fileno(), self._settle)
        self.loop.add(keeper.fileno(), lambda: self._hear(keeper, sandbox_ended))
        self.loop.run()

    def _hear(self, keeper: Channel, sandbox_ended: int) -> None:
        message = keeper.receive()
        if not message:
            self.loop.remove(keeper.fileno())
            self.loop.add(sandbox_ended, self._finish)
            return
        try:
            self._settle()
            self._obey(message)
            keeper.send("done")
        except (Refusal, OSError) as error:
            refusal = errors.as_refusal(error)
            keeper.send("refused", refusal.cause, refusal.hint)

    def _obey(self, message: list[str]) -> None:
        match message:
            case ["join", terminal, tmux_socket]:
                if tmux_socket not in self.hidden_sockets:
                    self.masks.apply([(HIDE, tmux_socket)])
                    self.hidden_sockets.add(tmux_socket)
                if terminal:
                    self.mounter.add_terminal(terminal)
            case ["leave", terminal] if terminal:
                self.mounter.remove_terminal(terminal)
            case ["markers", *markers]:
                self._freeze_markers(markers)
            case ["finish"]:
                self._finish()

    def _settle(self) -> None:
        if events := self.watcher.read():
            self.masks.on_events(events)
            self.logins.on_events(events)

    def _finish(self) -> None:
        self.loop.stop()

    def _freeze_markers(self, markers: list[str]) -> None:
        """A checkout must be able to change a tracked marker. The ratchet covers that one."""
        project = self.plan.location.project
        tracked: dict[str, str] = {}
        if project and repository.is_root(project) and any(paths.is_within(m, project) for m in markers):
            tracked = git_tool.index_entries(project, self.scratch)
        self.masks.apply((FREEZE, marker) for marker in markers if marker not in tracked)
