"""Everything that the keeper offers a sandbox: network, credentials, questions.

At the start it only listens. What serves a connection is imported when the first one comes.
"""

import os
import socket
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from autoiso.base import files, paths, wire
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.loop import Loop
from autoiso.plan import gh_logins, keyrings
from autoiso.policy.model import Policy
from autoiso.services.broker import git_settings
from autoiso.services.broker.git_settings import GitSettings
from autoiso.services.questions import Requests
from autoiso.services.transport import relay
from autoiso.state.log import Log

if TYPE_CHECKING:
    from autoiso.services.broker.server import Broker
    from autoiso.services.network.service import Network
    from autoiso.services.ssh_agent import Agents
    from autoiso.services.transport.dialer import Dialer


class Outlets:
    def __init__(
        self, policy: Policy, folder: str, loop: Loop, panes: Callable[[], list[Pane]], say: Callable[[str], None]
    ):
        """`folder` is seen inside as `paths.INSIDE_OUTLETS`."""
        self.policy = policy
        self.folder = folder
        self.loop = loop
        self.log = Log(policy.project)
        self.requests = Requests(policy.project, panes, say)
        self.network: Network | None = None
        self.env: dict[str, str] = {}
        self.notices: list[str] = []
        self.host_ssh_agent = os.environ.get("SSH_AUTH_SOCK", "")
        self.gh_sources: dict[str, str] = {}
        self._password = os.urandom(16).hex()

    def open(self, own_network: int | None) -> GitSettings:
        if own_network is not None:
            from autoiso.services.network.service import Network

            self.network = Network(self.loop, own_network, self.dialer, tuple(self.policy.publish), self.folder)
            self.env |= self.network.env
            self.notices += self.network.notices
        if self.policy.credential("ssh_agent") is not False:
            self.listen("ssh-agent", lambda client: self.agents.serve_ssh(self.host_ssh_agent, client))
        if keyrings.has_gpg_agent(self.policy):
            self.listen("gpg-agent", lambda client: self.agents.serve_gpg(client))
        if self.policy.credential("gh") is not False:
            self._open_gh()
        return GitSettings(self.policy.project, self.folder, self._open_git())

    def listen(self, name: str, handler: relay.Handler) -> None:
        relay.serve(self.loop, socket.socket(fileno=wire.listen(f"{self.folder}/{name}").detach()), handler)

    def _open_gh(self) -> None:
        self.gh_sources = gh_logins.sites(self.policy.project)
        if self.gh_sources:
            files.make_private_dirs(f"{self.folder}/gh")
            gh_logins.write_config(f"{self.folder}/gh", f"{paths.INSIDE_OUTLETS}/gh.sock", list(self.gh_sources))
            self.listen("gh_logins.sock", lambda client: self.broker.serve_gh(client))
            self.env["GH_CONFIG_DIR"] = f"{paths.INSIDE_OUTLETS}/gh"

    def _open_git(self) -> str:
        if self.policy.credential("git") is False:
            return ""
        listener = (self.network.inside.socket if self.network else socket.socket)(socket.AF_INET, socket.SOCK_STREAM)
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        if self.network:
            self.network.private_ports.add(port)
        relay.serve(self.loop, listener, lambda client: self.broker.serve_git(client))
        include = {"KEY_0": "include.path", "VALUE_0": f"{paths.INSIDE_OUTLETS}/{git_settings.NAME}", "COUNT": "1"}
        self.env |= {f"GIT_CONFIG_{name}": value for name, value in include.items()}
        return f"http://autoiso:{self._password}@127.0.0.1:{port}"

    @cached_property
    def dialer(self) -> "Dialer":
        from autoiso.services.transport.dialer import Dialer

        return Dialer(self.policy, self.requests, self.log)

    @cached_property
    def broker(self) -> "Broker":
        from autoiso.services.broker.server import Broker

        return Broker(self.policy, self.dialer, self._password)

    @cached_property
    def agents(self) -> "Agents":
        from autoiso.services.ssh_agent import Agents

        return Agents(self.policy, self.requests, self.log)
