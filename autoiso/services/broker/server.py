"""The broker: it ends a sandbox's TLS for a few hosts, adds a credential, and speaks TLS to the server."""

import hmac
import os
import socket
import ssl
from contextlib import ExitStack, suppress
from functools import partial

from autoiso.project import host_tools, remotes
from autoiso.services.broker import authority
from autoiso.services.broker.api_keys import ApiKeys
from autoiso.services.broker.conversation import Conversation
from autoiso.services.broker.gh_logins import GhLogins
from autoiso.services.broker.git_logins import GitLogins
from autoiso.services.broker.table import Table
from autoiso.services.context import Context
from autoiso.services.transport import exchange, proxy
from autoiso.services.transport.dialer import Refused
from autoiso.services.transport.exchange import Exchange
from autoiso.state.instances import Instance

_HANDSHAKE_SECONDS = 30


def _has_a_sandbox_on(port: int) -> bool:
    return any(instance.listens_on(port) for instance in Instance.all())


def _stays_on_this_machine(connection: socket.socket) -> bool:
    address: str = connection.getpeername()[0]
    return address == connection.getsockname()[0] or address.startswith("127.")


class Broker:
    def __init__(self, context: Context, table: Table) -> None:
        self.context = context
        self.table = table
        self.api_keys, self.git, self.gh = ApiKeys(context), GitLogins(context), GhLogins(context)
        self._as_server: dict[str, ssl.SSLContext] = {}
        self._as_client: dict[tuple[str, ...], ssl.SSLContext] = {}

    def serve_proxy(self, client: socket.socket) -> None:
        exchange.handle(Exchange(client), self._respond_as_proxy)

    def _respond_as_proxy(self, request: Exchange) -> None:
        # On the host's network, the port is open to every user of this machine, and to other sandboxes.
        if not hmac.compare_digest(
            request.header(b"proxy-authorization"), exchange.basic("autoiso", self.table.password)
        ):
            return request.reply(407, "this broker serves one sandbox", "Proxy-Authenticate: Basic\r\n")
        if request.method == "CONNECT":
            name, port = exchange.authority(request.target, None)
            known = (each for each in remotes.of_project(self.context.project) if each.is_https)
            if any(exchange.authority(each.host, 443) == (name, port) for each in known):
                self.table.authority.provide([name])  # git reads its authorities only after this answer.
                return proxy.hand_over(request, partial(self.serve_site, name, port))
        return proxy.respond(self.context.dialer, request)

    def serve_gh(self, client: socket.socket) -> None:
        Conversation(client, None, self._connect).serve(self._respond)

    def serve_site(self, name: str, port: int, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.table.is_plain(name, port):
            Conversation(client, (name, port), self._connect).serve(self._respond)
            return
        if name not in self._as_server:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self.table.authority.file_for(name))
            tls.set_alpn_protocols(["http/1.1"])
            self._as_server[name] = tls
        client.settimeout(_HANDSHAKE_SECONDS)
        with self._as_server[name].wrap_socket(client.dup(), server_side=True) as secured:
            Conversation(secured, (name, port), self._connect).serve(self._respond)
            # GnuTLS takes an end without this for a failure.
            secured.settimeout(0)
            with suppress(ValueError, OSError):
                secured.unwrap()

    def _respond(self, request: Conversation) -> None:
        if self.gh.forward(request):
            return
        replaced, masks = self.api_keys.with_keys(request, dict(self.table.keys))
        if replaced or not (self.git.forward(request) or self.api_keys.forward_with_login(request, self.table.logins)):
            request.forward(replaced, masks)

    def _connect(self, name: str, port: int, closing: ExitStack) -> socket.socket:
        # A sandbox's server may close as soon as it has accepted, so the port is looked at before and after.
        was_taken = _has_a_sandbox_on(port)
        connection = closing.enter_context(exchange.tunnel(self.context.dialer, name, port))
        if _stays_on_this_machine(connection) and (was_taken or _has_a_sandbox_on(port)):
            raise Refused(f"a sandbox serves port {port}, so no credential is sent there; run that server on the host")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self.table.is_plain(name, port):
            secured = self._trust_for(name, port).wrap_socket(connection, server_hostname=name.strip("[]"))
            connection = closing.enter_context(secured)
        connection.settimeout(None)
        return connection

    def _trust_for(self, name: str, port: int) -> ssl.SSLContext:
        """It has the authorities that the host's programs would trust for that address."""
        env, url = self.context.panes.environment(), f"https://{name}:{port}/"
        bundles = authority.named_bundles(env)
        if (url, *bundles) not in self._as_client:
            of_git = host_tools.run(
                env, "git", "config", "--type=path", "--get-urlmatch", "http.sslCAInfo", url
            ).strip()
            # A Python from uv or conda may have a bundle of its own, which lacks a company's authority.
            tls = ssl.create_default_context(cafile=authority.system_bundle())
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # git and curl accept what many companies' authorities issue.
            for folder in filter(os.path.isdir, env.get("SSL_CERT_DIR", "").split(":")):
                tls.load_verify_locations(capath=folder)
            for bundle in filter(os.path.isfile, [*bundles, of_git, *self.table.bundles]):
                tls.load_verify_locations(bundle)
            self._as_client[url, *bundles] = tls
        return self._as_client[url, *bundles]
