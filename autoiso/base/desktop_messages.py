"""What the stand-ins for desktop programs ask of the desktop service."""

from autoiso.base.wire import FromSandbox

MAX_COPIED = 1 << 20


class OpenAddress(FromSandbox):
    url: str


class Notify(FromSandbox):
    summary: str
    body: str


class Copy(FromSandbox):
    max_size = 2 * MAX_COPIED + 100  # Bytes travel as hexadecimal digits.
    text: bytes
