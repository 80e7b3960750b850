"""Limiting how often a sandbox can put a notice on the person's screen."""

import threading
import time

_BURST = 20
_SECONDS_FOR_EACH = 1


class NoticeLimit:
    """A flood is thinned to one notice a second, and the next that is shown says how many were not."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._allowance = float(_BURST)
        self._measured_at = time.monotonic()
        self._left_out = 0

    def admit(self, text: str) -> str | None:
        """Returns what to show."""
        with self._lock:
            now = time.monotonic()
            self._allowance = min(_BURST, self._allowance + (now - self._measured_at) / _SECONDS_FOR_EACH)
            self._measured_at = now
            if self._allowance < 1:
                self._left_out += 1
                return None
            self._allowance -= 1
            left_out, self._left_out = self._left_out, 0
        return f"{text} (and {left_out} earlier; see `autoiso log`)" if left_out else text
