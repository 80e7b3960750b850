"""Limiting how often a sandbox can interrupt the person."""

import threading
import time


class RateLimit:
    """After a burst, one is admitted for each interval."""

    def __init__(self, burst: int = 20, seconds_for_each: float = 1) -> None:
        self._burst = burst
        self._seconds_for_each = seconds_for_each
        self._lock = threading.Lock()
        self._allowance = float(burst)
        self._measured_at = time.monotonic()

    def admits(self) -> bool:
        with self._lock:
            now = time.monotonic()
            self._allowance = min(self._burst, self._allowance + (now - self._measured_at) / self._seconds_for_each)
            self._measured_at = now
            if self._allowance < 1:
                return False
            self._allowance -= 1
            return True
