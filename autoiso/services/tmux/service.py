"""The socket that stands in for the tmux server's. The real tmux program is its client."""

import socket

from autoiso.base import paths
from autoiso.base.pane_messages import Join
from autoiso.services.service import Service
lazy from autoiso.services.tmux import call, commands
lazy from autoiso.services.tmux.call import Memory


class Tmux(Service):
    _memory: Memory | None = None

    def start(self) -> None:
        self.context.listen(paths.INSIDE_TMUX.rpartition("/")[2], self._serve)

    def variables(self, pane: Join) -> dict[str, str]:
        return {"TMUX": f"{paths.INSIDE_TMUX},0,0", "TMUX_PANE": pane.tmux.id} if pane.tmux else {}

    def set_resting(self, is_resting: bool) -> None:
        self._memory = None

    def _serve(self, connection: socket.socket) -> None:
        self._memory = self._memory or call.Memory()
        commands.serve(self.context, self._memory, connection)
