"""Copying between sockets."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.linux import helpers
from autoiso.linux.loop import Loop
from autoiso.services.transport.splicer import Splicer

MAX_CONNECTIONS = 2000
_MAX_FLOWS = 256
_slots = threading.BoundedSemaphore(MAX_CONNECTIONS)
_splicer = Splicer()

type Handler = Callable[[socket.socket], None]


def serve(loop: Loop, listener: socket.socket, handler: Handler) -> None:
    """Give each connection a thread. Whatever fails there ends only that connection."""

    def run(connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError, Refusal):
                handler(connection)
        finally:
            _slots.release()

    def accept() -> None:
        with suppress(OSError):
            connection = listener.accept()[0]
            if _slots.acquire(blocking=False):
                helpers.start_thread("autoiso-keeper's connection", partial(run, connection))
            else:
                connection.close()

    listener.listen(socket.SOMAXCONN)
    listener.setblocking(False)
    loop.add(listener.fileno(), accept)


def connect_unix(path: str) -> socket.socket:
    channel = Channel.connect(path) if path.startswith("/") else None
    if channel is None:
        raise ConnectionError(f"nothing listens at {path}")
    return socket.socket(fileno=channel.socket.detach())


def reset(connection: socket.socket) -> None:
    """On closing, the other side sees a failure rather than an empty answer."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def pump(source: socket.socket, sink: socket.socket) -> None:
    """Carries one direction, until its end."""
    _tune(sink)
    _splicer.carry((source, sink))


def join(first: socket.socket, second: socket.socket) -> None:
    _tune(first)
    _tune(second)
    _splicer.carry((first, second), (second, first))


def _tune(side: socket.socket) -> None:
    if side.family == socket.AF_UNIX:
        return
    side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if side.getsockname()[0].startswith(("127.", "::1")):
        # A loopback has no congestion, and BBR's pacing timers would cost a third of the throughput.
        with suppress(OSError):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


class Datagrams:
    """Relays UDP on the keeper's loop. Each sender gets a socket of its own on the far side."""

    def __init__(self, loop: Loop, listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
        self.loop = loop
        self.listener = listener
        self.connect = connect
        self.flows: dict[object, socket.socket] = {}
        listener.setblocking(False)
        loop.add(listener.fileno(), self._receive)

    def _receive(self) -> None:
        with suppress(OSError):
            self.handle(*self.listener.recvfrom(1 << 16))

    def handle(self, data: bytes, sender: tuple[str, int]) -> None:
        flow = self.flows.pop(sender, None)
        if flow is None:
            if len(self.flows) >= _MAX_FLOWS:
                self._drop(next(iter(self.flows)))
            flow = self.connect()
            flow.setblocking(False)
            self.loop.add(flow.fileno(), partial(self._reply, flow, sender))
        self.flows[sender] = flow
        flow.send(data)

    def _reply(self, flow: socket.socket, sender: tuple[str, int]) -> None:
        with suppress(OSError):
            self.listener.sendto(flow.recv(1 << 16), sender)

    def _drop(self, sender: object) -> None:
        flow = self.flows.pop(sender)
        self.loop.remove(flow.fileno())
        flow.close()

    def close(self) -> None:
        for sender in list(self.flows):
            self._drop(sender)
