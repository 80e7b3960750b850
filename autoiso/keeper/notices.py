"""Limiting how often a sandbox can put a notice on the person's screen."""

from autoiso.services.rate_limit import RateLimit


class NoticeLimit:
    """A flood is thinned to one notice a second, and the next that is shown says how many were not."""

    def __init__(self) -> None:
        self._limit = RateLimit()
        self._left_out = 0

    def admit(self, text: str) -> str | None:
        """Returns what to show."""
        if not self._limit.admits():
            self._left_out += 1
            return None
        left_out, self._left_out = self._left_out, 0
        return f"{text} (and {left_out} earlier; see `autoiso log`)" if left_out else text
