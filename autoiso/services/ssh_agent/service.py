"""The socket that stands in for the host's ssh agent."""

import socket
from functools import partial

from autoiso.base import paths
from autoiso.base.pane_messages import Join
from autoiso.bubblewrap.view import Kind, Mount
from autoiso.home import keyrings
from autoiso.plan.plan import Plan
from autoiso.policy.model import Consent
from autoiso.rules.keys import Key
from autoiso.services.service import Service
from autoiso.state.instances import Instance
lazy from autoiso.services.ssh_agent import server

_SOCKET = "ssh-agent"


def _socket_for(path: str) -> str:
    return f"{_SOCKET}-{paths.digest(path)[:8]}"


class SshAgent(Service):
    @property
    def _is_allowed(self) -> bool:
        return self.context.policy.credential(Key.SSH_AGENT) is not Consent.NEVER

    @staticmethod
    def mounts(plan: Plan, instance: Instance) -> list[Mount]:
        named = keyrings.named_ssh_agents() if keyrings.has_ssh_agent(plan.policy) else []
        return [
            Mount(Kind.LINK, path, "ssh_agent", f"{paths.INSIDE_SERVICES}/{_socket_for(path)}")
            for path in named
            if not plan.view.shows_host(path)
        ]

    def start(self) -> None:
        if self._is_allowed:
            self.context.listen(_SOCKET, partial(self._serve, ""))
            for path in keyrings.named_ssh_agents():
                self.context.listen(_socket_for(path), partial(self._serve, path))

    def variables(self, pane: Join) -> dict[str, str]:
        if self._is_allowed and (self.context.panes.environment() | pane.environment).get("SSH_AUTH_SOCK"):
            return {"SSH_AUTH_SOCK": f"{paths.INSIDE_SERVICES}/{_SOCKET}"}
        return {}

    def _serve(self, agent: str, client: socket.socket) -> None:
        server.serve(self.context, agent or self.context.panes.environment().get("SSH_AUTH_SOCK", ""), client)
