"""The commands that stand in for the desktop's, and their socket."""

import socket

from autoiso.base import paths
from autoiso.base.pane_messages import Join
from autoiso.services.service import Service
lazy from autoiso.services.desktop import server

_COMMANDS = ("xdg-open", "notify-send", "wl-copy", "xclip", "xsel")


class Desktop(Service):
    def start(self) -> None:
        self.context.listen(paths.INSIDE_DESKTOP.rpartition("/")[2], self._serve)
        for name in _COMMANDS:
            self.context.supply_command(name, f'exec "$autoiso" desktop {name} "$@"')

    def variables(self, pane: Join) -> dict[str, str]:
        return {"BROWSER": f"{paths.INSIDE_COMMANDS}/xdg-open"}

    def _serve(self, connection: socket.socket) -> None:
        server.serve(self.context, connection)
