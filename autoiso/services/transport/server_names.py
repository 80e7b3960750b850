"""Reading which host a TLS client wants, without taking anything from its connection."""

import socket
import ssl
from contextlib import suppress

from autoiso.linux import process

_SECONDS = 5


def wanted_by(client: socket.socket) -> str:
    """It is "" if the client names none, or speaks no TLS."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    with suppress(OSError):
        if process.wait_readable(client.fileno(), _SECONDS):
            incoming.write(client.recv(1 << 15, socket.MSG_PEEK))
            context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return (names[0] or "").lower() if names else ""
