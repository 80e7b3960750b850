"""An event loop. With nothing to do, it never wakes."""

import select
import time
from collections.abc import Callable


class Loop:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], object]] = {}
        self._timers: dict[Callable[[], object], float] = {}
        self.running = True

    def add(self, fd: int, handler: Callable[[], object]) -> None:
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN)

    def remove(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def later(self, seconds: float, handler: Callable[[], object]) -> None:
        """A handler that is already due keeps its time."""
        self._timers.setdefault(handler, time.monotonic() + seconds)

    def stop(self) -> None:
        self.running = False

    def run(self) -> None:
        while self.running:
            for due in [handler for handler, when in self._timers.items() if when <= time.monotonic()]:
                del self._timers[due]
                due()
            if not self.running:
                return
            wait = max(0, min(self._timers.values()) - time.monotonic()) * 1000 if self._timers else None
            # Handlers are looked up first, since one may close a descriptor, and another then reuse its number.
            for fd, handler in [(fd, self._handlers[fd]) for fd, _ in self._poll.poll(wait)]:
                if self.running and self._handlers.get(fd) is handler:
                    handler()
