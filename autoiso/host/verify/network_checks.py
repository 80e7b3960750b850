"""The rows of `autoiso verify` that need servers. They run in a network namespace with no way out."""

import base64
import socket
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from autoiso.host.verify.throwaway import PYTHON, SECRET, Check, Failed, NotTestable, Throwaway, program
from autoiso.linux import helpers, namespaces, netlink

# A documentation address. It is routed to our own loopback without being one of the host's addresses.
_INTERNET = "203.0.113.1"


def enter_own_network() -> None:
    """This must be called before any thread starts."""
    namespaces.make_own_network()
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as channel:
        netlink.serve_on_loopback(channel, _INTERNET)


def _switch(place: Throwaway, name: str, address: str) -> None:
    with socket.create_server((address, 0)) as server:
        dial = f"import socket; socket.create_connection({server.getsockname()!r}, 2)"
        place.configure(f"[network]\n{name} = false\n")
        place.expect_blocked(dial, f"connect with {name} = false")


def _internet(place: Throwaway) -> str:
    _switch(place, "internet", _INTERNET)
    return "with internet = false a mock internet server is out of reach; the host connects"


def _local_network(place: Throwaway) -> str:
    _switch(place, "local", "127.0.0.1")
    return "with local = false a loopback server is out of reach; the host connects"


def _local_by_default(place: Throwaway) -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        place.expect_blocked(
            f"import socket; socket.create_connection({server.getsockname()!r}, 2)", "reach the host's loopback unasked"
        )
    return "by default a server on the host's loopback is not reached unasked; the host connects"


def _credential(place: Throwaway, name: str, address: str, *command: str, more: str = "") -> str:
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            login = self.headers.get("Authorization", "")
            seen.append(SECRET in login or base64.b64encode(f"me:{SECRET}".encode()).decode() in login)
            self.send_response(404 if seen[-1] else 401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    git, key, certificate = program("git"), f"{place.home}/key.pem", f"{place.project}/certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=verify -addext"
    place.run(program("openssl"), *options.split(), f"subjectAltName=IP:{address}", "-keyout", key, "-out", certificate)
    place.env |= {"GIT_SSL_CAINFO": certificate, "SSL_CERT_FILE": certificate}
    place.write(".git-credentials", f"https://me:{SECRET}@{address}\n")
    place.write(".gitconfig", "[credential]\nhelper = store\n")
    place.write(".config/gh/hosts.yml", f"{address}:\n    user: me\n    oauth_token: {SECRET}\n")
    place.run(git, "init", "-q")
    place.run(git, "remote", "add", "origin", f"https://{address}/me/project.git")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((address, 443), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        helpers.start_thread("autoiso verify's server", lambda: server.serve_forever(0.05))
        try:
            for allowed in (False, True):
                place.configure(f"[network]\nlocal = true\n[credentials]\n{name} = {str(allowed).lower()}\n{more}")
                place.inside(*command)
                if any(seen) and not allowed:
                    raise Failed(f"with {name} = false the server still got the token")
        finally:
            server.shutdown()
    if not any(seen):
        raise NotTestable(f"with {name} = true the server got no token either")
    if SECRET in place.inside("/bin/sh", "-c", "env; cat ~/.git-credentials ~/.config/gh/* $GH_CONFIG_DIR/*").stdout:
        raise Failed("the token is readable inside")
    return "off, the server gets no token; on, it gets one that is not readable inside"


def _git(place: Throwaway) -> str:
    return _credential(place, "git", "127.0.0.2", program("git"), "ls-remote")


def _gh(place: Throwaway) -> str:
    return _credential(place, "gh", "127.0.0.3", program("gh"), "api", "--hostname", "127.0.0.3", "user")


def _api_key(place: Throwaway) -> str:
    call = (
        "import os, urllib.request as r; headers = {'Authorization': os.environ.get('DUMMY_TOKEN', '')};"
        "r.urlopen(r.Request('https://127.0.0.4/', headers=headers))"
    )
    return _credential(
        place, "keys", "127.0.0.4", PYTHON, "-ISc", call, more='[keys.DUMMY_TOKEN]\nhosts = ["127.0.0.4"]'
    )


CHECKS: dict[str, Check] = {
    "internet": _internet,
    "local network": _local_network,
    "host services": _local_by_default,
    "API keys": _api_key,
    "git credentials": _git,
    "gh credentials": _gh,
}
