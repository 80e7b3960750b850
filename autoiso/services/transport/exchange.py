"""One HTTP request from a sandbox, parsed by h11, and its way to a server and back."""

import base64
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import SplitResult, unquote

import h11

from autoiso.base.errors import printable
from autoiso.rules import hosts
from autoiso.services.transport import relay
from autoiso.services.transport.dialer import Dialer, Refused

type Headers = list[tuple[bytes, bytes]]

_CHUNK = 1 << 16
_HEAD_SECONDS = 120
HOP_BY_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"expect", b"upgrade")


class Malformed(ValueError):
    pass


def authority(text: str, default_port: int | None) -> tuple[str, int]:
    """Checked before anything is looked up."""
    parsed = hosts.parse(text)
    if parsed is None or parsed[0].startswith("*") or not (parsed[1] or default_port):
        raise Malformed("that is not a host name and port")
    return parsed[0], parsed[1] or default_port or 0


def next_event(parser: h11.Connection, source: socket.socket) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(source.recv(_CHUNK))
    return event


class Exchange:
    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.parser = h11.Connection(h11.SERVER)
        self.answered = False

    def read_head(self) -> None:
        self.client.settimeout(_HEAD_SECONDS)
        request = next_event(self.parser, self.client)
        if not isinstance(request, h11.Request):
            raise ConnectionError("closed without a request")
        self.client.settimeout(None)
        self.method, self.target = request.method.decode(), request.target.decode("latin-1")
        self.headers: Headers = list(request.headers.raw_items())

    def header(self, name: bytes) -> bytes:
        return next((value for key, value in self.headers if key.lower() == name), b"")

    @property
    def has_body(self) -> bool:
        return bool(self.header(b"transfer-encoding") or int(self.header(b"content-length") or 0))

    def absolute_url(self) -> tuple[str, int, str]:
        """Host, port and path of a request made to a proxy."""
        scheme, _, rest = self.target.partition("://")
        end = min((index for index in map(rest.find, "/?") if index >= 0), default=len(rest))
        if scheme.lower() != "http":
            raise Malformed("this is a proxy: use CONNECT, or an http:// address")
        return *authority(rest[:end], 80), "/" + rest[end:].removeprefix("/")

    def reply(self, status: int, text: str, headers: str = "") -> None:
        """The text is the reason phrase too, since many clients show nothing else."""
        line = f"autoiso: {printable(text)}".encode("ascii", "replace").decode()
        head = f"HTTP/1.1 {status} {line}\r\nContent-Type: text/plain\r\nContent-Length: {len(line) + 1}\r\n{headers}"
        self.client.sendall(f"{head}Connection: close\r\n\r\n{line}\n".encode())
        self.client.shutdown(socket.SHUT_WR)
        self.client.settimeout(1)
        for _ in range(64):  # Closing on unread data would reset the connection, and lose the reply.
            if not self.client.recv(_CHUNK):
                break

    def send_to(self, server: socket.socket, target: str, replaced: dict[bytes, bytes | None]) -> Response:
        """Exactly this request, re-serialized. `replaced` has lower-case names; None removes a header."""
        dropped = {*HOP_BY_HOP, *replaced, *([b"content-length"] if self.header(b"transfer-encoding") else [])}
        headers = [(name, value) for name, value in self.headers if name.lower() not in dropped]
        headers += [(name.title(), value) for name, value in replaced.items() if value is not None]
        sender = h11.Connection(h11.CLIENT)
        server.settimeout(None)
        server.sendall(sender.send(h11.Request(method=self.method, target=target, headers=[*headers, _CLOSE])))
        if self.parser.they_are_waiting_for_100_continue:
            self.client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        while self.parser.their_state is h11.SEND_BODY:
            if isinstance(event := next_event(self.parser, self.client), h11.Data):
                server.sendall(sender.send(h11.Data(data=event.data)))
        server.sendall(sender.send(h11.EndOfMessage()))
        return Response(sender, server)

    def pass_back(self, response: Response) -> None:
        headers = [
            each for each in response.head.headers.raw_items() if each[0].lower() not in (b"connection", b"keep-alive")
        ]
        lines = [b"HTTP/1.1 %d %b" % (response.status, response.head.reason), *map(b": ".join, [*headers, _CLOSE])]
        self.answered = True
        self.client.sendall(b"\r\n".join([*lines, b"", response.parser.trailing_data[0]]))
        relay.pump(response.server, self.client)


_CLOSE = (b"Connection", b"close")


class Response:
    def __init__(self, parser: h11.Connection, server: socket.socket) -> None:
        self.parser = parser
        self.server = server
        while isinstance(head := next_event(parser, server), h11.InformationalResponse):
            pass
        if not isinstance(head, h11.Response):
            raise ConnectionError("the server closed the connection")
        self.head = head
        self.status = head.status_code


def handle[Kind: Exchange](exchange: Kind, respond: Callable[[Kind], None]) -> None:
    try:
        exchange.read_head()
        respond(exchange)
    except (Malformed, h11.ProtocolError, OSError) as error:
        if exchange.answered:
            relay.reset(exchange.client)
        elif isinstance(error, OSError):
            exchange.reply(403 if isinstance(error, Refused) else 502, str(error))
        else:  # h11 quotes what it could not parse, and that may be a header that we added.
            exchange.reply(400, str(error) if isinstance(error, Malformed) else "that is not valid HTTP")


def basic(user: str, password: str) -> bytes:
    return b"Basic " + base64.b64encode(f"{user}:{password}".encode())


def proxy_login(proxy: SplitResult) -> bytes | None:
    return basic(unquote(proxy.username), unquote(proxy.password or "")) if proxy.username else None


@contextmanager
def tunnel(dialer: Dialer, name: str, port: int) -> Iterator[socket.socket]:
    """A byte stream to the host, through the company proxy if there is one."""
    connection, proxy = dialer.connect(name, port)
    with connection:
        if proxy:
            target, login = f"{name}:{port}", proxy_login(proxy)
            parser = h11.Connection(h11.CLIENT)
            headers = [(b"Host", target.encode()), *([(b"Proxy-Authorization", login)] if login else [])]
            connection.sendall(parser.send(h11.Request(method="CONNECT", target=target, headers=headers)))
            while (event := parser.next_event()) is h11.NEED_DATA:
                parser.receive_data(connection.recv(1))  # What follows the head is the server's.
            if not isinstance(event, h11.Response) or event.status_code != 200:
                raise ConnectionError(f"the company proxy refused {target}")
        yield connection
