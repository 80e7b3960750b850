"""When a wall is named: after a command has failed, and when a file lands in the private home."""

import os
import re
import socket

from autoiso.base import paths
from autoiso.base.control_messages import CommandFailed
from autoiso.base.pane_messages import Done, Join
from autoiso.base.wire import Channel
from autoiso.linux import inotify
from autoiso.linux.inotify import Event
from autoiso.services.service import Service
from autoiso.services.walls import instructions
lazy from autoiso.services.walls import causes


class Walls(Service):
    _has_named_home = False

    def start(self) -> None:
        self.said: set[str] = set()
        self.context.listen(os.path.basename(paths.INSIDE_WALLS), self._serve)
        self.context.watch(self.context.plan.view.at(paths.home()).source, inotify.CLOSE_WRITE, self._on_saved)
        instructions.supply(self.context.plan, self.context.instance)

    def variables(self, pane: Join) -> dict[str, str]:
        return instructions.VARIABLES

    def set_resting(self, is_resting: bool) -> None:
        self._has_named_home = False

    def on_leaving(self, pane: Join, status: int) -> list[str]:
        return self._explain(pane, pane.started_in, pane.line) if 0 < status < 128 and not pane.is_shell else []

    def _serve(self, connection: socket.socket) -> None:
        client = Channel(connection)
        failed = client.receive(CommandFailed)
        pane = next((each for each in self.context.panes.all() if failed and each.pid == failed.pane), None)
        client.send(Done(self._explain(pane, failed.cwd, failed.line) if pane and failed else []))

    def _explain(self, pane: Join, cwd: str, line: str) -> list[str]:
        for cause in causes.of_failure(self.context, pane, cwd, line):
            if cause not in self.said and len(self.said) < causes.MAX_NAMED:
                self.said.add(cause)
                return [re.sub(rf" {re.escape(paths.home())}/", " ~/", cause)]
        return []

    def _on_saved(self, event: Event) -> None:
        """Programs keep their own files under dot-names, so any other is likely meant for the real home."""
        path, plan = f"{paths.home()}/{event.name}", self.context.plan
        if not (
            self._has_named_home or event.name.startswith(".") or path in plan.view.by_path or path in plan.home.entered
        ):
            self._has_named_home = True
            self.context.panes.say(
                f"~/{event.name} is in this project's private home; `autoiso explain` on it says where"
            )
