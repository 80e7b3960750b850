"""The sandbox's resolver. With the internet off, it lets no name out."""

import socket
import struct
from collections.abc import Callable
from functools import partial
from typing import Literal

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
_EDNS = struct.pack(">xHHIH", 41, 1232, 0, 0)  # It says only that larger answers are welcome.
_SERVER_SECONDS = 30
Forwards = Literal["all", "local", "none"]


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


def _answer(query: bytes, asked: bytes, address: str | None) -> bytes:
    answer = b""
    if address and asked[-4:-2] == _TYPE_A:
        answer = b"\xc0\x0c" + _TYPE_A + struct.pack(">HIH", 1, 60, 4) + socket.inet_aton(address)
    flags = 0x8580 | (0 if address else _NO_SUCH_NAME)
    return query[:2] + struct.pack(">5H", flags, 1, bool(answer), 0, 0) + asked + answer


def _connect(index: int) -> socket.socket:
    return _host_server(index, socket.SOCK_DGRAM).connect(socket.socket)


class Resolver:
    """It answers for names that have a stand-in address. Unless it forwards all, only local names go on."""

    def __init__(self, loop: Loop, make: Maker, forwards: Forwards, stand_in: Callable[[str], str | None]) -> None:
        self.forwards = forwards
        self.stand_in = stand_in
        for index, address in enumerate(ADDRESSES[: 3 if forwards == "all" else 1]):
            relay.serve(
                loop, Endpoint(socket.SOCK_STREAM, address, PORT).bind(make), partial(self._serve_stream, index)
            )
            _Datagrams(loop, Endpoint(socket.SOCK_DGRAM, address, PORT).bind(make), index, self)

    def judge(self, query: bytes) -> tuple[bytes, bytes]:
        """The answer, or else the query to pass on. Both are empty for one that is dropped."""
        name, asked = question(query) or ("", b"")
        if self.forwards == "all":
            address = self.stand_in(name) if name else None
            return (_answer(query, asked, address), b"") if address else (b"", query)
        if not asked:
            return b"", b""
        if self.forwards == "local" and locality.has_local_suffix(name) and _server_is_local():
            # The query is rebuilt, so that nothing else in the packet travels.
            edns = _EDNS if any(query[10:12]) else b""
            return b"", query[:2] + struct.pack(">5H", 0x100, 1, 0, 0, bool(edns)) + asked + edns
        return _answer(query, asked, self.stand_in(name) if name else None), b""

    def _serve_stream(self, index: int, client: socket.socket) -> None:
        with client.makefile("rb") as queries:
            while query := queries.read(int.from_bytes(queries.read(2))):
                answer, onward = self.judge(query)
                if onward:
                    with _host_server(index, socket.SOCK_STREAM).connect(socket.socket) as server:
                        server.settimeout(_SERVER_SECONDS)
                        server.sendall(len(onward).to_bytes(2) + onward)
                        with server.makefile("rb") as answers:
                            answer = answers.read(int.from_bytes(answers.read(2)))
                client.sendall(len(answer).to_bytes(2) + answer)


class _Datagrams(relay.Datagrams):
    def __init__(self, loop: Loop, listener: socket.socket, index: int, resolver: Resolver) -> None:
        super().__init__(loop, listener, partial(_connect, index))
        self.resolver = resolver

    def handle(self, data: bytes, sender: tuple[str, int]) -> None:
        answer, onward = self.resolver.judge(data)
        if onward:
            super().handle(onward, sender)
        elif answer:
            self.listener.sendto(answer, sender)


def _server_is_local() -> bool:
    return locality.is_local(_host_server(0, socket.SOCK_DGRAM).address, locality.networks())
