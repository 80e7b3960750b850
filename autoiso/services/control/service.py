"""The socket on which autoiso's commands reach the keeper from inside."""

import os
import socket

from autoiso.base import paths
from autoiso.services.service import Service


class Control(Service):
    def start(self) -> None:
        self.context.listen(os.path.basename(paths.INSIDE_CONTROL), self._serve)

    def _serve(self, connection: socket.socket) -> None:
        from autoiso.services.control import server

        server.serve(self.context, connection)
