"""The socket that stands in for the host's gpg agent."""

import os
import socket

from autoiso.base import paths
from autoiso.bubblewrap.view import Kind, Mount
from autoiso.home import keyrings
from autoiso.plan.plan import Plan
from autoiso.services.service import Service
from autoiso.state.instances import Instance
lazy from autoiso.services.gpg_agent import server

_SOCKET = "gpg-agent"


class GpgAgent(Service):
    @staticmethod
    def mounts(plan: Plan, instance: Instance) -> list[Mount]:
        if not keyrings.has_gpg_agent(plan.policy):
            return []
        folder = f"/run/user/{os.getuid()}"  # gpg looks here, whatever XDG_RUNTIME_DIR is.
        return [
            Mount(Kind.SCRATCH, folder, "the sandbox's own"),
            Mount(Kind.SCRATCH, f"{folder}/gnupg", "the sandbox's own"),
            Mount(Kind.LINK, f"{folder}/gnupg/S.gpg-agent", "gpg_agent", f"{paths.INSIDE_SERVICES}/{_SOCKET}"),
        ]

    def start(self) -> None:
        if keyrings.has_gpg_agent(self.context.policy):
            self.context.listen(_SOCKET, self._serve)

    def _serve(self, client: socket.socket) -> None:
        server.serve(self.context, client)
