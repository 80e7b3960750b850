"""The sandbox's resolver. With the internet off, it lets no name out."""

import socket
import struct
from collections.abc import Callable
from functools import partial

from autoiso.linux.loop import Loop
from autoiso.policy import locality
from autoiso.rules import hosts
from autoiso.services.network.ports import Endpoint, Maker
from autoiso.services.transport import relay

PORT = 53
ADDRESSES = ("127.53.0.1", "127.53.0.2", "127.53.0.3")  # There is one for each of the host's servers.
_TYPE_A = b"\0\1"
_NO_SUCH_NAME = 3
_HEADER_SIZE = 12


def resolv_conf(forwards_all: bool) -> bytes:
    search = [name for name in locality.resolver_settings("search") if forwards_all or locality.has_local_suffix(name)]
    lines = [f"nameserver {address}" for address in ADDRESSES[: 3 if forwards_all else 1]]
    lines += [f"search {' '.join(search) or '.'}", f"options {' '.join(locality.resolver_settings('options'))}"]
    return "".join(f"{line}\n" for line in lines).encode()


def question(query: bytes) -> tuple[str, bytes] | None:
    """The name of a query's one question, and that question's bytes."""
    if query[4:6] != b"\0\1":
        return None
    labels, offset = [], _HEADER_SIZE
    while offset < len(query) and 0 < query[offset] < 64:
        labels.append(query[offset + 1 : offset + 1 + query[offset]].decode("latin-1"))
        offset += 1 + query[offset]
    if query[offset : offset + 1] != b"\0" or len(query) < offset + 5 or any("." in label for label in labels):
        return None
    name = ".".join(labels).lower()
    is_plain = hosts.parse(name) == (name, None)
    return name if is_plain else "", query[_HEADER_SIZE : offset + 5]


def _host_server(index: int, kind: socket.SocketKind) -> Endpoint:
    """It is read each time, since it changes with the host's network."""
    servers = locality.resolver_settings("nameserver") or ["127.0.0.1"]
    return Endpoint(kind, servers[index % len(servers)], PORT)


def forward_all(loop: Loop, make: Maker) -> None:
    def relay_stream(index: int, connection: socket.socket) -> None:
        with _host_server(index, socket.SOCK_STREAM).connect(socket.socket) as server:
            relay.join(connection, server)

    for index, address in enumerate(ADDRESSES):
        relay.serve(loop, Endpoint(socket.SOCK_STREAM, address, PORT).bind(make), partial(relay_stream, index))
        relay.Datagrams(loop, Endpoint(socket.SOCK_DGRAM, address, PORT).bind(make), partial(_connect, index))


def _connect(index: int) -> socket.socket:
    return _host_server(index, socket.SOCK_DGRAM).connect(socket.socket)


class Filtering(relay.Datagrams):
    """Answers by itself. Only local names are passed on, and only to a local server."""

    def __init__(self, loop: Loop, make: Maker, local_names: bool, stand_in: Callable[[str], str | None]) -> None:
        super().__init__(loop, Endpoint(socket.SOCK_DGRAM, ADDRESSES[0], PORT).bind(make), partial(_connect, 0))
        self.local_names = local_names
        self.stand_in = stand_in

    def handle(self, data: bytes, sender: tuple[str, int]) -> None:
        if (parsed := question(data)) is None:
            return None
        name, asked = parsed
        if self.local_names and locality.has_local_suffix(name) and self._server_is_local():
            # The query is rebuilt, so that nothing else in the packet travels.
            return super().handle(data[:2] + struct.pack(">5H", 0x100, 1, 0, 0, 0) + asked, sender)
        address = self.stand_in(name) if name else None
        answer = b""
        if address and asked[-4:-2] == _TYPE_A:
            answer = b"\xc0\x0c" + _TYPE_A + struct.pack(">HIH", 1, 60, 4) + socket.inet_aton(address)
        flags = 0x8580 | (0 if address else _NO_SUCH_NAME)
        self.listener.sendto(data[:2] + struct.pack(">5H", flags, 1, bool(answer), 0, 0) + asked + answer, sender)
        return None

    def _server_is_local(self) -> bool:
        return locality.is_local(_host_server(0, socket.SOCK_DGRAM).address, locality.networks())
