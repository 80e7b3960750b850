"""The requests on one connection from a sandbox, each passed to one server over a connection that is kept."""

import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import h11

from autoiso.services.broker import masking
from autoiso.services.broker.masking import Masks
from autoiso.services.transport import exchange
from autoiso.services.transport.dialer import Refused
from autoiso.services.transport.exchange import HOP_BY_HOP, Exchange, Malformed, next_event

type Replaced = dict[bytes, bytes | None]  # By lower-case name. None removes a header.
type Connect = Callable[[str, int, ExitStack], socket.socket]
Head = h11.Response | h11.InformationalResponse
_CHUNK = 1 << 16
_HELD_SECONDS = 0.5


class Conversation(Exchange):
    def __init__(self, client: socket.socket, target: tuple[str, int] | None, connect: Connect) -> None:
        """With no target, as on gh's socket, each request's Host header names it."""
        super().__init__(client)
        self.fixed_target = target
        self.connect = connect
        self.server: socket.socket | None = None
        self.connected_to = ("", 0)
        self.closing = ExitStack()
        # A server may echo a credential in any later answer too.
        self.masks: Masks = {}

    def serve(self, respond: Callable[[Conversation], None]) -> None:
        with self.closing:
            while True:
                self.body: list[bytes] = []  # This much has been read ahead.
                self.answered = False
                exchange.handle(self, respond)
                if (self.parser.our_state, self.parser.their_state) != (h11.DONE, h11.DONE):
                    return
                self.parser.start_next_cycle()
                # A client that closes between requests must not be sent an error.
                if not self.parser.trailing_data[0]:
                    if not (more := self.client.recv(_CHUNK)):
                        return
                    self.parser.receive_data(more)

    def read_head(self) -> None:
        """A credential follows the connection, so a request must not name another site at the same address."""
        super().read_head()
        self.arrived = time.monotonic()
        default = self.fixed_target[1] if self.fixed_target and self.fixed_target[1] == 80 else 443
        self.name, self.port = exchange.authority(self.header(b"host").decode("latin-1"), default)
        if not self.target.startswith("/") or self.fixed_target not in (None, (self.name, self.port)):
            raise Malformed("the request names another host than the connection")
        self.host = self.name if self.port == default else f"{self.name}:{self.port}"
        self.path = self.target.partition("?")[0]

    def _read_body(self) -> bytes | None:
        if self.parser.they_are_waiting_for_100_continue:
            self.client.sendall(self.parser.send(h11.InformationalResponse(status_code=100, headers=[])))
        event = next_event(self.parser, self.client) if self.parser.their_state is h11.SEND_BODY else None
        return bytes(event.data) if isinstance(event, h11.Data) else None

    def read_ahead(self, most: int) -> bytes:
        """The start of the body. If that is all of it, the request can be sent twice."""
        while sum(map(len, self.body)) <= most and (data := self._read_body()) is not None:
            self.body.append(data)
        return b"".join(self.body)

    @property
    def can_repeat(self) -> bool:
        return self.parser.their_state is not h11.SEND_BODY

    def hang_up(self) -> None:
        self.closing.close()
        self.server = None

    def _server(self) -> socket.socket:
        if self.server:
            is_done = (self.sender.our_state, self.sender.their_state) == (h11.DONE, h11.DONE)
            if is_done and self.connected_to == (self.name, self.port) and not _readable([self.server], 0):
                self.sender.start_next_cycle()
                return self.server
        self.hang_up()
        self.server, self.connected_to = self.connect(self.name, self.port, self.closing), (self.name, self.port)
        self.sender: h11.Connection = h11.Connection(h11.CLIENT)
        return self.server

    def send(self, replaced: Replaced, masks: Masks) -> Head:
        """A redirect goes back to the client, whose next request is judged afresh."""
        # A client that gave up during a question has reported a failure, and may have tried again.
        if time.monotonic() - self.arrived > _HELD_SECONDS and _has_closed(self.client):
            raise ConnectionAbortedError("the client has gone")
        self.masks |= masks
        replaced = replaced | {b"host": self.host.encode()}
        if self.masks:  # An echo of a credential can then be seen.
            replaced |= {b"accept-encoding": b"identity", b"sec-websocket-extensions": None}
        if self.header(b"upgrade").lower() == b"websocket":
            replaced |= {b"upgrade": b"websocket", b"connection": b"Upgrade"}
        dropped = {*HOP_BY_HOP, *replaced, *([b"content-length"] if self.header(b"transfer-encoding") else [])}
        headers = [(name, value) for name, value in self.headers if name.lower() not in dropped]
        headers += [(name.title(), value) for name, value in replaced.items() if value is not None]
        server = self._server()
        start = [
            h11.Request(method=self.method, target=self.target, headers=headers),
            *(h11.Data(data) for data in self.body),
        ]
        server.sendall(b"".join(self.sender.send(event) or b"" for event in start))
        while (data := self._read_body()) is not None:
            server.sendall(self.sender.send(h11.Data(data)))
        server.sendall(self.sender.send(h11.EndOfMessage()))
        while (
            isinstance(head := next_event(self.sender, server), h11.InformationalResponse) and head.status_code != 101
        ):
            pass
        if not isinstance(head, h11.Response | h11.InformationalResponse):
            raise ConnectionError("the server closed the connection")
        return head

    def answer_with(self, head: Head) -> None:
        assert self.server
        if self.masks and dict(head.headers).get(b"content-encoding", b"identity") != b"identity":
            raise Refused("the server compressed its answer unasked, so it cannot be searched for the credential")
        dropped = (b"keep-alive", b"alt-svc", *([b"set-cookie"] if self.masks else []))
        headers = [
            (masking.masked(name, self.masks), masking.masked(value, self.masks))
            for name, value in head.headers.raw_items()
            if name.lower() not in dropped
        ]
        answer = type(head)(
            status_code=head.status_code, reason=masking.masked(head.reason, self.masks), headers=headers
        )
        self.answered = True
        self.client.sendall(self.parser.send(answer) or b"")
        stream = masking.Stream(self.masks)
        if head.status_code == 101:
            self._relay_both_ways(self.server, stream)
            return
        while isinstance(event := next_event(self.sender, self.server), h11.Data):
            if data := stream.feed(bytes(event.data)):
                self.client.sendall(self.parser.send(h11.Data(data)))
        if rest := stream.finish():
            self.client.sendall(self.parser.send(h11.Data(rest)))
        self.client.sendall(self.parser.send(h11.EndOfMessage()))

    def forward(self, replaced: Replaced, masks: Masks) -> int:
        self.answer_with(head := self.send(replaced, masks))
        return head.status_code

    def _relay_both_ways(self, server: socket.socket, stream: masking.Stream) -> None:
        """One thread does both, since a TLS connection must not be read and written at once."""
        self.client.sendall(stream.feed(self.sender.trailing_data[0]))
        server.sendall(self.parser.trailing_data[0])
        while True:
            for source in _readable([self.client, server], None):
                source.setblocking(False)
                with suppress(ssl.SSLWantReadError, BlockingIOError):  # TLS has records that carry no data.
                    if not (data := source.recv(_CHUNK)):
                        return
                    sink = self.client if source is server else server
                    sink.setblocking(True)
                    sink.sendall(stream.feed(data) if source is server else data)


def _has_closed(client: socket.socket) -> bool:
    poll = select.poll()
    poll.register(client, select.POLLRDHUP)
    return bool(poll.poll(0))


def _readable(sockets: list[socket.socket], milliseconds: int | None) -> list[socket.socket]:
    buffered: list[socket.socket] = [each for each in sockets if isinstance(each, ssl.SSLSocket) and each.pending()]
    if buffered:
        return buffered
    poll = select.poll()
    for each in sockets:
        poll.register(each, select.POLLIN)
    ready = dict(poll.poll(milliseconds))
    return [each for each in sockets if each.fileno() in ready]
