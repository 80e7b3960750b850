"""The settings that send git and gh to the broker, and the sockets where it listens."""

import os
import re
import socket
from functools import cached_property
from typing import TYPE_CHECKING

from autoiso.base import files, paths
from autoiso.base.pane_messages import Join
from autoiso.plan import gh_logins
from autoiso.policy.model import Consent
from autoiso.project import git_config, remotes
from autoiso.project.git_config import Setting
from autoiso.rules.keys import Key
from autoiso.services.service import Service
from autoiso.state import tickets

if TYPE_CHECKING:
    from autoiso.services.broker.server import Broker

_GIT_SETTINGS, _GH_FOLDER, _GH_SOCKET = "gitconfig", "gh", "gh.sock"


class _Brokered(Service):
    password = ""

    @cached_property
    def broker(self) -> "Broker":
        from autoiso.services.broker.server import Broker

        return Broker(self.context, self.password)


class GitLogin(_Brokered):
    """A remote keeps its host name, which gh needs. A credential helper would have printed the token inside."""

    address = ""  # It holds this sandbox's password, and is empty if git may use no credential.

    def start(self) -> None:
        if self.context.policy.credential(Key.GIT) is not Consent.NEVER:
            self.password = os.urandom(16).hex()
            port = self.context.listen_on_loopback(lambda client: self.broker.serve_git(client))
            self.address = f"http://autoiso:{self.password}@127.0.0.1:{port}"
        self.on_git_config()

    def variables(self, pane: Join) -> dict[str, str]:
        if not self.address:
            return {}
        included = f"{paths.INSIDE_SERVICES}/{_GIT_SETTINGS}"
        return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "include.path", "GIT_CONFIG_VALUE_0": included}

    def on_git_config(self) -> None:
        found = remotes.of_project(self.context.policy.project)
        self.context.questions.answers.note_remotes((remote.url for remote in found), persons_own=False)
        settings: list[Setting] = []
        for remote in found:
            if remote.is_https and self.address:
                settings.append((f"url.http://{remote.host}/{remote.path}.insteadof", remote.url))
                settings.append((f"http.http://{remote.host}/.proxy", self.address))
                settings.append((f"http.http://{remote.host}/.proxyauthmethod", "basic"))
        content = git_config.serialize(list(dict.fromkeys(settings)))
        file = f"{self.context.instance.services}/{_GIT_SETTINGS}"
        if files.read(file) != content:
            files.write(file, content, durable=False)


class GhLogin(_Brokered):
    """The host may get a token at any time, so each new pane has gh's config looked at again."""

    _depends_on: object = None
    _has_sites = False

    def start(self) -> None:
        if self.context.policy.credential(Key.GH) is not Consent.NEVER:
            self.context.listen(_GH_SOCKET, self._serve)

    def variables(self, pane: Join) -> dict[str, str]:
        if self.context.policy.credential(Key.GH) is Consent.NEVER:
            return {}
        env = self.context.panes.environment() | pane.environment
        names = (*gh_logins.TOKEN_VARIABLES, *gh_logins.ENTERPRISE_VARIABLES, "GH_HOST")
        watched = (gh_logins.config_file(env, "hosts.yml"), f"{self.context.policy.project}/.git/config")
        depends_on = [*map(env.get, names), *map(tickets.stamp_of, watched)]
        if depends_on != self._depends_on:
            self._write_config(env)
            self._depends_on = depends_on
        return {"GH_CONFIG_DIR": f"{paths.INSIDE_SERVICES}/{_GH_FOLDER}"} if self._has_sites else {}

    def _write_config(self, env: dict[str, str]) -> None:
        sites = gh_logins.sites(env, self.context.policy.project)
        if not sites:
            return
        self._has_sites = True
        folder = f"{self.context.instance.services}/{_GH_FOLDER}"
        hosts_own = files.read_text(gh_logins.config_file(env, "config.yml"))
        kept = re.sub(r"(?m)^(?:http_unix_socket|version):.*\n?", "", hosts_own)
        config = f'version: "1"\nhttp_unix_socket: {paths.INSIDE_SERVICES}/{_GH_SOCKET}\n{kept}'
        files.write(f"{folder}/config.yml", config.encode(), durable=False)
        logins = "".join(f'"{name}":\n    oauth_token: {gh_logins.PLACEHOLDER}\n    user: autoiso\n' for name in sites)
        files.write(f"{folder}/hosts.yml", logins.encode(), durable=False)

    def _serve(self, client: socket.socket) -> None:
        self.broker.serve_gh(client)
