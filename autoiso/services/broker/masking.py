"""Taking credentials out of what a server sends back."""

type Masks = dict[bytes, bytes]  # Each secret has a stand-in of the same length, so no length in a reply changes.
# A shorter start of a secret says nothing of it, so it need not hold up a stream.
_TELLING_START = 8


def of_same_length(secret: bytes, stand_in: bytes) -> Masks:
    return {secret: stand_in[: len(secret)].ljust(len(secret), b"A")} if len(secret) >= _TELLING_START else {}


def masked(data: bytes, masks: Masks) -> bytes:
    for secret in sorted(masks, key=len, reverse=True):
        data = data.replace(secret, masks[secret])
    return data


class Stream:
    def __init__(self, masks: Masks) -> None:
        self.masks = masks
        self.tail = b""  # This may be the start of a secret.
        self.sent = 0  # This much of the tail has been passed on.

    def feed(self, data: bytes) -> bytes:
        if not self.masks:
            return data
        data = masked(self.tail + data, self.masks)
        start = min(_start_of_end(data, secret) for secret in self.masks)
        end = start if len(data) - start >= _TELLING_START else len(data)
        passed = data[self.sent : end]
        self.tail, self.sent = data[start:], max(max(end, self.sent) - start, 0)
        return passed

    def finish(self) -> bytes:
        return self.tail[self.sent :]


def _start_of_end(data: bytes, secret: bytes) -> int:
    """Where the longest end of `data` starts that begins the secret."""
    start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return start if start >= 0 else len(data)
