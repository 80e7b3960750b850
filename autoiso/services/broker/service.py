"""The variables and settings that lead programs to the broker, and the sockets where it listens."""

import os
import re
import threading
from functools import partial
lazy import socket

from autoiso.base import files, paths
from autoiso.base.pane_messages import Join
from autoiso.bubblewrap.view import Kind, Mount
from autoiso.plan import gh_logins
from autoiso.plan.plan import Plan
from autoiso.policy.model import Consent
from autoiso.project import git_config, remotes, repository
from autoiso.project.git_config import Setting
from autoiso.rules import hosts
from autoiso.rules.keys import Key
from autoiso.services.broker import authority, sources
from autoiso.services.broker.table import Table
from autoiso.services.service import Service
from autoiso.state import tickets
from autoiso.state.instances import Instance
lazy from autoiso.home.secrets import blanking
lazy from autoiso.services.broker.server import Broker

_GIT_SETTINGS, _GH_FOLDER, _GH_SOCKET = "gitconfig", "gh", "gh.sock"


class Brokering(Service):
    _broker: Broker | None = None
    _gh_depends_on: object = None
    _has_gh_sites = False

    @staticmethod
    def mounts(plan: Plan, instance: Instance) -> list[Mount]:
        store = authority.java_store() if any(key.sites for key in sources.keys(plan.policy, os.environ)) else None
        is_shown = store and plan.view.at(store).kind in (Kind.READ_ONLY, Kind.LAYERED)
        return (
            [Mount(Kind.SUPPLIED, store, "the broker's authority", authority.java_copy(instance))]
            if store and is_shown
            else []
        )

    def _may_use(self, key: Key) -> bool:
        return self.context.policy.credential(key) is not Consent.NEVER

    def broker(self) -> Broker:
        with self._making:
            if self._broker is None:
                self._broker = Broker(self.context, self.table)
            return self._broker

    def start(self) -> None:
        self._making = threading.Lock()
        self.table, self.address = Table(self.context), ""
        self.table.authority.trust(os.environ, self.table.bundles)
        self.table.variables_for(os.environ)
        self.table.authority.begin(self._certified_hosts())
        if self._may_use(Key.GIT) or self._may_use(Key.ALL_KEYS):
            port = self.context.listen_on_loopback(lambda client: self.broker().serve_proxy(client))
            self.address = f"http://autoiso:{self.table.password}@127.0.0.1:{port}"
        if self._may_use(Key.GH):
            self.context.listen(_GH_SOCKET, lambda client: self.broker().serve_gh(client))
        self.on_git_config()

    def follow_policy(self) -> None:
        self.table.policy = self.context.policy

    def _certified_hosts(self) -> set[str]:
        """git can wait for its host's certificate until it connects, but git-lfs reads its authorities first."""
        project = self.context.project
        git_dir = (repository.worktree_common_dir(project) or f"{project}/.git") if project else ""
        of_lfs = (
            remotes.of_project(project)
            if git_dir and self._may_use(Key.GIT) and os.path.isdir(f"{git_dir}/lfs")
            else []
        )
        named = (hosts.parse(remote.host) for remote in of_lfs if remote.is_https)
        return {each[0] for each in named if each} | {site.name for site in self.table.sites if not site.is_plain}

    def _serve_site(self, name: str, port: int, client: socket.socket) -> None:
        self.broker().serve_site(name, port, client)

    def variables(self, pane: Join) -> dict[str, str]:
        """The host may get a key at any time, so each new pane has them looked at again."""
        table, env = self.table, self.context.panes.environment() | pane.environment
        found = table.variables_for(env) | self._for_gh(env)
        if table.sites or "GIT_SSL_CAINFO" in env:
            table.authority.trust(env, [])
        table.authority.provide(self._certified_hosts() if table.sites else ())
        for name, port, _ in table.sites:
            self.context.brokered.setdefault((name, port), partial(self._serve_site, name, port))
        if table.sites:
            found |= dict.fromkeys(authority.VARIABLES, authority.BUNDLE)
            found |= {"npm_config_cafile": authority.BUNDLE} if table.bundles or table.logins else {}
        if table.sites and self.context.own_network is None:  # On the host's network, only a proxy can come between.
            found |= dict.fromkeys(("https_proxy", "HTTPS_PROXY"), self.address) | {"NODE_USE_ENV_PROXY": "1"}
        if self._may_use(Key.GIT):
            included = f"{paths.INSIDE_SERVICES}/{_GIT_SETTINGS}"
            found |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "include.path", "GIT_CONFIG_VALUE_0": included}
            found |= {"GIT_SSL_CAINFO": authority.BUNDLE} if "GIT_SSL_CAINFO" in env else {}
        return found

    def on_git_config(self) -> None:
        """A credential helper would have printed the token inside, so git gets the broker as its proxy."""
        found = remotes.of_project(self.context.project)
        self.context.questions.answers.note_remotes((remote.url for remote in found), persons_own=False)
        settings: list[Setting] = []
        for remote in found if self._may_use(Key.GIT) else ():
            for url in (remote.url, f"{remote.url}.git") if remote.is_https else ():
                wanted = {"proxy": self.address, "proxyauthmethod": "basic", "sslcainfo": authority.BUNDLE}
                settings += [(f"http.{url}.{name}", value) for name, value in wanted.items()]
        content = git_config.serialize(settings)
        file = f"{self.context.instance.services}/{_GIT_SETTINGS}"
        if files.read(file) != content:
            files.write(file, content, durable=False)

    def _for_gh(self, env: dict[str, str]) -> dict[str, str]:
        if not self._may_use(Key.GH):
            return {}
        names = (*gh_logins.TOKEN_VARIABLES, *gh_logins.ENTERPRISE_VARIABLES, "GH_HOST")
        watched = (gh_logins.config_file(env, "hosts.yml"), f"{self.context.project}/.git/config")
        depends_on = [*map(env.get, names), *map(tickets.stamp_of, watched)]
        if depends_on != self._gh_depends_on:
            self._write_gh_config(env)
            self._gh_depends_on = depends_on
        return {"GH_CONFIG_DIR": f"{paths.INSIDE_SERVICES}/{_GH_FOLDER}"} if self._has_gh_sites else {}

    def _write_gh_config(self, env: dict[str, str]) -> None:
        sites = gh_logins.sites(env, self.context.project)
        if not sites:
            return
        self._has_gh_sites = True
        folder = f"{self.context.instance.services}/{_GH_FOLDER}"
        hosts_own = blanking.blank(
            files.try_read(gh_logins.config_file(env, "config.yml")) or b"", "config.yml"
        ).content
        kept = re.sub(r"(?m)^(?:http_unix_socket|version):.*\n?", "", os.fsdecode(hosts_own))
        config = f'version: "1"\nhttp_unix_socket: {paths.INSIDE_SERVICES}/{_GH_SOCKET}\n{kept}'
        files.write(f"{folder}/config.yml", os.fsencode(config), durable=False)
        logins = "".join(f'"{name}":\n    oauth_token: {gh_logins.PLACEHOLDER}\n    user: autoiso\n' for name in sites)
        files.write(f"{folder}/hosts.yml", logins.encode(), durable=False)
