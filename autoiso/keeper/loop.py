"""Waiting for descriptors. With nothing to do, it never wakes."""

import select
from collections.abc import Callable


class Loop:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], object]] = {}
        self.running = True

    def add(self, fd: int, handler: Callable[[], object]) -> None:
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN)

    def remove(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def stop(self) -> None:
        self.running = False

    def run(self) -> None:
        while self.running:
            # Looked up first: a handler may close a descriptor, and another then reuse its number.
            for fd, handler in [(fd, self._handlers[fd]) for fd, _ in self._poll.poll()]:
                if self.running and self._handlers.get(fd) is handler:
                    handler()
