"""Adds the host's credential to a request from git or gh, and speaks TLS to the server."""

import hmac
import os
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from autoiso.plan import gh_logins
from autoiso.policy.model import Consent
from autoiso.project import host_tools, remotes
from autoiso.project.remotes import Remote
from autoiso.rules.keys import Key
from autoiso.services.context import Context
from autoiso.services.transport import exchange, proxy
from autoiso.services.transport.dialer import Refused
from autoiso.services.transport.exchange import Exchange, Response
from autoiso.state.log import ALLOWED, REFUSED

_GIT_SERVICE = r"/(.+?)(?:\.git)?/(?:info/refs\?service=)?git-(upload|receive)-pack"
_ACCOUNT_READS = r"/(?:user|meta|rate_limit|search/\w+)?"


class Broker:
    def __init__(self, context: Context, password: str = "") -> None:
        self.policy = context.policy
        self.dialer = context.dialer
        self.questions = context.questions
        self.environment = context.panes.environment
        self.login = exchange.basic("autoiso", password)
        self.needs_login: set[tuple[str, str]] = set()
        self._tls_contexts: dict[tuple[str | None, ...], ssl.SSLContext] = {}

    def _tls(self, url: str) -> ssl.SSLContext:
        """It has the authorities that the host's git would trust for that address."""
        env = self.environment()
        git_bundle, system_bundle = env.get("GIT_SSL_CAINFO"), env.get("SSL_CERT_FILE")
        key = (url, git_bundle, system_bundle)
        if key not in self._tls_contexts:
            query = ("config", "--type=path", "--get-urlmatch", "http.sslCAInfo", url)
            context = ssl.create_default_context()
            for bundle in (git_bundle or host_tools.run(env, "git", *query).strip(), system_bundle):
                if bundle and os.path.exists(bundle):
                    context.load_verify_locations(bundle)
            self._tls_contexts[key] = context
        return self._tls_contexts[key]

    @contextmanager
    def _send(self, request: Exchange, host: str, path: str, login: bytes | None) -> Iterator[Response]:
        """A redirect goes back to the client, whose next request is judged afresh."""
        name, port = exchange.authority(host, 443)
        headers: dict[bytes, bytes | None] = {b"host": host.encode(), b"authorization": login}
        if login:
            headers[b"accept-encoding"] = b"identity"  # An echo of the credential can then be seen.
        with (
            exchange.tunnel(self.dialer, name, port) as connection,
            self._tls(f"https://{host}/").wrap_socket(connection, server_hostname=name.strip("[]")) as server,
        ):
            yield request.send_to(server, path, headers)

    def _may_use(self, key: Key, subject: str, remote_urls: list[str], question: list[str]) -> bool:
        is_own = any(map(self.questions.answers.is_own_remote, remote_urls))
        if self.policy.credential(key) is Consent.ALWAYS and is_own:
            return True
        warning = [] if is_own else ["This remote appeared while a sandbox could write the repository."]
        return self.questions.ask(key.word, subject, question + warning)

    def serve_git(self, client: socket.socket) -> None:
        exchange.handle(client, self._respond_to_git)

    def _respond_to_git(self, request: Exchange) -> None:
        # The port is open to every user of this machine, and to other sandboxes.
        if not hmac.compare_digest(request.header(b"proxy-authorization"), self.login):
            return request.reply(407, "this broker serves one sandbox", "Proxy-Authenticate: Basic\r\n")
        if request.method == "CONNECT":  # git keeps its proxy when it follows a redirect.
            return proxy.respond(self.dialer, request)
        name, port, path = request.absolute_url()
        host = name if port == 80 else f"{name}:{port}"
        service = re.fullmatch(_GIT_SERVICE, path)
        known = (r for r in remotes.of_project(self.policy.project) if r.is_https and r.host.lower() == host)
        remote = next((r for r in known if service and r.path == service[1]), None)
        own_login = request.header(b"authorization") or None
        need = (remote.url, service[2]) if remote and service and not own_login else None
        if need not in self.needs_login:
            # A public repository needs no credential, and so no question.
            with self._send(request, host, path, own_login) as response:
                if response.status != 401 or need is None or request.has_body:
                    if response.status == 401 and not own_login:
                        self.dialer.log.add("git", REFUSED, f"{host}{path.partition('?')[0]}", "not a remote")
                    return request.pass_back(response)
            self.needs_login.add(need)
        assert remote and service
        return self._with_git_login(request, remote, path, "push" if service[2] == "receive" else "fetch")

    def _with_git_login(self, request: Exchange, remote: Remote, path: str, action: str) -> None:
        question = [
            f"Let this sandbox use your git login for {remote.url}?",
            "It can then fetch, push and force-push every branch of that one repository. It never sees the token.",
        ]
        if not self._may_use(Key.GIT, remote.url, [remote.url], question):
            self.dialer.log.add("git", REFUSED, remote.url, f"{action}: not approved")
            raise Refused(f"your git login was not approved for {remote.url}; see `autoiso requests`")
        user, password = self._git_login(remote)
        if not password:
            self.dialer.log.add("git", REFUSED, remote.url, f"{action}: the host has no login")
            raise Refused(f"the host's git has no login for {remote.url}; run `git fetch` there once")
        login = exchange.basic(user, password)
        with self._send(request, remote.host, path, login) as response:
            self.dialer.log.note("credentials", "git")
            self.dialer.log.add("git", ALLOWED, remote.url, f"{action}: {response.status}")
            request.pass_back(response, (login.split()[1], *([password.encode()] if len(password) >= 8 else [])))

    def _git_login(self, remote: Remote) -> tuple[str, str]:
        user, _, password = map(unquote, remote.login.partition(":"))
        if not password:
            query = f"protocol=https\nhost={remote.host}\npath={remote.path}.git\n"
            query += f"username={user}\n" if user and user.isprintable() else ""
            answer = host_tools.run(self.environment(), "git", "credential", "fill", stdin=query)
            fields = dict(line.partition("=")[::2] for line in answer.splitlines())
            user, password = fields.get("username", user), fields.get("password", "")
        return user, password

    def serve_gh(self, client: socket.socket) -> None:
        exchange.handle(client, self._respond_to_gh)

    def _respond_to_gh(self, request: Exchange) -> None:
        host, path = request.header(b"host").decode("latin-1").lower(), request.target
        exchange.authority(host, 443)
        if not path.startswith("/"):
            raise exchange.Malformed("the target must be a path")
        site = gh_logins.site_of(host)
        own = [remote for remote in remotes.of_project(self.policy.project) if remote.host.lower() == site]
        login: bytes | None = request.header(b"authorization")
        secrets: tuple[bytes, ...] = ()
        subject = f"{request.method} {host}{'/'.join(path.partition('?')[0].split('/')[:5])}"
        if gh_logins.PLACEHOLDER.encode() in (login or b""):
            login = None
            if scope := self._gh_scope(request.method, host, path, own):
                token = self._gh_token(site, scope, subject)
                login, secrets = b"token " + token, (token,)
        with self._send(request, host, path, login or None) as response:
            verdict = f"{response.status}, with the token" if secrets else f"{response.status}, without the token"
            self.dialer.log.note("credentials", "gh")
            self.dialer.log.add("gh", ALLOWED, subject, verdict)
            request.pass_back(response, secrets)

    def _gh_scope(self, method: str, host: str, target: str, own: list[Remote]) -> list[Remote]:
        """The remotes on whose strength this request gets the token."""
        path = re.sub(r"\A/api(?:/v3|/uploads)?(?=/)", "", target.partition("?")[0]).lower()
        if host == "github.com" or re.search(r"/\.\.?(?:/|\Z)|//|\\|;", unquote(unquote(path))):
            return []
        if path == "/graphql" or (method == "GET" and re.fullmatch(_ACCOUNT_READS, path)):
            return own
        return [remote for remote in own if f"{path}/".startswith(f"/repos/{remote.path.lower()}/")]

    def _gh_token(self, site: str, scope: list[Remote], subject: str) -> bytes:
        approved = [remote for remote in scope if self.questions.answers.is_own_remote(remote.url)]
        question = [
            f"Let this sandbox use your gh login for {site}?",
            f"REST calls are limited to {', '.join(remote.path for remote in approved or scope)}.",
            "GraphQL, which most gh commands use, cannot be limited: there it can do whatever your token can, in "
            "any repository. It never sees the token.",
        ]
        if not self._may_use(Key.GH, site if approved else scope[0].url, [remote.url for remote in scope], question):
            self.dialer.log.add("gh", REFUSED, subject, "not approved")
            raise Refused(f"your gh login was not approved for {site}; see `autoiso requests`")
        env, token = self.environment(), ""
        if gh_logins.token_source(env, site):  # Otherwise gh would hand an enterprise token to any host.
            token = host_tools.run(env, "gh", "auth", "token", "--hostname", site).strip()
        if not token:
            raise Refused(f"the host's gh has no login for {site}; run `gh auth login` there")
        return token.encode()
