"""Moving bytes between sockets, inside the kernel. One thread and one pipe serve every connection.

A pipe for each would use up the quota that all of a user's pipes share, and then be too small to be fast.
"""

import fcntl
import os
import select
import socket
import threading
from contextlib import ExitStack, suppress

from autoiso.linux import helpers

_PIPE_SIZE = 1 << 20


class _Flow:
    """One direction of a connection."""

    def __init__(self, source: socket.socket, sink: socket.socket) -> None:
        self.source = source
        self.sink = sink
        self.unsent = memoryview(b"")
        self.ended = threading.Event()

    def awaits(self) -> tuple[int, int]:
        return (self.sink.fileno(), select.EPOLLOUT) if self.unsent else (self.source.fileno(), select.EPOLLIN)


class Splicer:
    def __init__(self) -> None:
        self._flows: dict[int, _Flow] = {}
        self._starting = threading.Lock()
        self._is_running = False

    def carry(self, *directions: tuple[socket.socket, socket.socket]) -> None:
        """From each source to its sink, until all have ended. The sockets are left non-blocking."""
        self._start()
        with ExitStack() as copies:
            # epoll takes a descriptor once, and the opposite flow may be reading from this sink.
            flows = [_Flow(source, copies.enter_context(sink.dup())) for source, sink in directions]
            for flow in flows:
                flow.source.setblocking(False)
                flow.sink.setblocking(False)
            for flow in flows:
                self._watch(flow)
            for flow in flows:
                flow.ended.wait()

    def _start(self) -> None:
        with self._starting:
            if not self._is_running:
                self._epoll = select.epoll()
                self._read_end, self._write_end = os.pipe()
                with suppress(OSError):
                    fcntl.fcntl(self._write_end, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
                helpers.start_thread("autoiso-keeper's relay", self._run)
                self._is_running = True

    def _watch(self, flow: _Flow) -> None:
        fd, event = flow.awaits()
        self._flows[fd] = flow
        try:
            self._epoll.register(fd, event)
        except OSError:
            del self._flows[fd]
            _abort(flow)
            flow.ended.set()

    def _run(self) -> None:
        while True:
            for fd, _ in self._epoll.poll():
                flow = self._flows[fd]
                goes_on = self._advance(flow)
                if goes_on and flow.awaits()[0] == fd:
                    continue
                self._epoll.unregister(fd)
                del self._flows[fd]
                if goes_on:
                    self._watch(flow)
                else:
                    flow.ended.set()

    def _advance(self, flow: _Flow) -> bool:
        """False once the flow has ended."""
        try:
            if flow.unsent:
                flow.unsent = flow.unsent[flow.sink.send(flow.unsent) :]
            elif not self._splice(flow):
                # splice also gives nothing at TCP's urgent mark, which only a read gets past.
                flow.unsent = memoryview(flow.source.recv(1 << 16))
                if not flow.unsent:
                    flow.sink.shutdown(socket.SHUT_WR)
                    return False
        except BlockingIOError:
            pass
        except OSError:
            _abort(flow)
            return False
        return True

    def _splice(self, flow: _Flow) -> bool:
        """Whether the source gave anything."""
        taken = sent = 0
        try:
            with suppress(BlockingIOError):
                taken = os.splice(flow.source.fileno(), self._write_end, _PIPE_SIZE)
                while sent < taken:
                    sent += os.splice(self._read_end, flow.sink.fileno(), taken - sent)
        finally:
            if sent < taken:  # The next flow must find the pipe empty.
                flow.unsent = memoryview(os.read(self._read_end, taken - sent))
        return taken > 0


def _abort(flow: _Flow) -> None:
    """This ends the opposite flow too."""
    for side in (flow.source, flow.sink):
        with suppress(OSError):
            side.shutdown(socket.SHUT_RDWR)
