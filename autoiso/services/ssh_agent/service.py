"""The socket that stands in for the host's ssh agent."""

import socket

from autoiso.base import paths
from autoiso.base.pane_messages import Join
from autoiso.policy.model import Consent
from autoiso.rules.keys import Key
from autoiso.services.service import Service

_SOCKET = "ssh-agent"


class SshAgent(Service):
    @property
    def _is_allowed(self) -> bool:
        return self.context.policy.credential(Key.SSH_AGENT) is not Consent.NEVER

    def start(self) -> None:
        if self._is_allowed:
            self.context.listen(_SOCKET, self._serve)

    def variables(self, pane: Join) -> dict[str, str]:
        if self._is_allowed and (self.context.panes.environment() | pane.environment).get("SSH_AUTH_SOCK"):
            return {"SSH_AUTH_SOCK": f"{paths.INSIDE_SERVICES}/{_SOCKET}"}
        return {}

    def _serve(self, client: socket.socket) -> None:
        from autoiso.services.ssh_agent import server

        server.serve(self.context, client)
