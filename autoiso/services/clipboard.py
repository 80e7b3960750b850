"""Text that a sandbox offers for pasting."""

import re

from autoiso.base.errors import Refusal
from autoiso.services.rate_limit import RateLimit

_limit = RateLimit()


def pasteable(text: bytes) -> bytes:
    """With an escape in it, a paste could end its own brackets, and run in a shell unseen."""
    if not _limit.admits():
        raise Refusal("this sandbox copies too often", "Try again in a second.")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text.decode(errors="replace")).encode()
