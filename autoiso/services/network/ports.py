"""Joining the sandbox's loopback to the host's, port by port."""

import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from autoiso.base import files
from autoiso.linux import netlink, process
from autoiso.linux.loop import Loop
from autoiso.rules import hosts
from autoiso.services.transport import relay
from autoiso.state.instances import Instance

LOOPBACKS = ("127.0.0.1", "::1")
_PROTOCOLS = {socket.SOCK_STREAM: socket.IPPROTO_TCP, socket.SOCK_DGRAM: socket.IPPROTO_UDP}
_WILDCARDS = {"0.0.0.0": LOOPBACKS[:1], "::": LOOPBACKS, "::ffff:127.0.0.1": LOOPBACKS[:1], "::1": LOOPBACKS[1:]}

type Maker = Callable[..., socket.socket]  # It is socket.socket, or NetworkHelper.socket.


class Endpoint(NamedTuple):
    kind: socket.SocketKind
    address: str
    port: int

    def open(self, make: Maker) -> socket.socket:
        return make(socket.AF_INET6 if ":" in self.address else socket.AF_INET, self.kind)

    def bind(self, make: Maker) -> socket.socket:
        listener = self.open(make)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, self.kind == socket.SOCK_STREAM)
            listener.bind((self.address, self.port))
        except OSError:
            listener.close()
            raise
        return listener

    def connect(self, make: Maker) -> socket.socket:
        connection = self.open(make)
        try:
            connection.connect((self.address, self.port))
        except OSError:
            connection.close()
            raise
        return connection


def _on_loopback(bound: str) -> tuple[str, ...]:
    """The loopback addresses at which a server that is bound to this address answers."""
    return (bound,) if bound.startswith("127.") else _WILDCARDS.get(bound, ())


def endpoints(listed: Iterable[int | str]) -> set[Endpoint]:
    """A port alone is one of the loopback."""
    places = [
        *([(address, each) for address in LOOPBACKS] if isinstance(each, int) else [hosts.address_and_port(each)])
        for each in listed
    ]
    return {Endpoint(kind, *place) for place in places if place for kind in _PROTOCOLS}


def _far_end(offered: Endpoint) -> Endpoint:
    """A port that is published on the LAN leads to the sandbox's loopback."""
    return offered if _on_loopback(offered.address) == (offered.address,) else offered._replace(address=LOOPBACKS[0])


class Side:
    """One network namespace, and the other side's ports that are offered in it."""

    def __init__(self, loop: Loop, make: Maker, make_far: Maker, noted_in: Instance | None = None) -> None:
        self.loop = loop
        self.noted_in = noted_in
        self.make = make
        self.make_far = make_far
        self.offered: dict[Endpoint, tuple[socket.socket, relay.Datagrams | None]] = {}
        self.diagnostics = make(socket.AF_NETLINK, socket.SOCK_RAW, netlink.SOCK_DIAG)
        self.first_ephemeral = int((files.read_text("/proc/sys/net/ipv4/ip_local_port_range").split() or ["32768"])[0])

    def listening(self) -> set[Endpoint]:
        """What programs on this side offer on its loopback."""
        found = {
            Endpoint(kind, address, port)
            for kind, protocol in _PROTOCOLS.items()
            for bound, port, _ in netlink.listeners(self.diagnostics, protocol)
            for address in _on_loopback(bound)
            # UDP does not tell servers from clients, but a client's port is an ephemeral one.
            if kind == socket.SOCK_STREAM or port < self.first_ephemeral
        }
        return found - {each._replace(address=a) for each in self.offered for a in _on_loopback(each.address)}

    def holder_of(self, endpoint: Endpoint) -> int | None:
        # The whole answer is read, or its rest would be taken for the next one.
        listening = list(netlink.listeners(self.diagnostics, _PROTOCOLS[endpoint.kind]))
        inode = next((inode for _, port, inode in listening if port == endpoint.port), 0)
        return process.holder_of_socket(inode) if inode else None

    def offer(self, wanted: set[Endpoint]) -> set[Endpoint]:
        """Returns those that are taken."""
        for endpoint in self.offered.keys() - wanted:
            listener, datagrams = self.offered.pop(endpoint)
            self.loop.remove(listener.fileno())
            listener.close()
            if datagrams:
                datagrams.close()
            elif self.noted_in:
                self.noted_in.note_listener(endpoint.address, endpoint.port, is_open=False)
        for endpoint in wanted - self.offered.keys():
            with suppress(OSError):
                listener, datagrams = endpoint.bind(self.make), None
                if endpoint.kind == socket.SOCK_STREAM:
                    if self.noted_in:
                        self.noted_in.note_listener(endpoint.address, endpoint.port, is_open=True)
                    relay.serve(self.loop, listener, partial(self._relay, endpoint))
                else:
                    datagrams = relay.Datagrams(self.loop, listener, partial(_far_end(endpoint).connect, self.make_far))
                self.offered[endpoint] = listener, datagrams
        return wanted - self.offered.keys()

    def _relay(self, endpoint: Endpoint, connection: socket.socket) -> None:
        endpoint = _far_end(endpoint)
        # "localhost" is both addresses, and a server often listens on just one.
        others = [other for other in LOOPBACKS if endpoint.address in LOOPBACKS and other != endpoint.address]
        for address in (endpoint.address, *others):
            try:
                far = endpoint._replace(address=address).connect(self.make_far)
            except OSError:
                continue
            with far:
                return relay.join(connection, far)
        return relay.reset(connection)
