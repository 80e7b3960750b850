"""Messages between launcher, keeper and spawner: a list of strings, and some descriptors.

On the wire: a 4-byte length, then the fields with NUL between them. Anything may come from a
sandbox, so sizes are bounded and a malformed message reads as the end of the connection.
"""

import _socket
import os

MAX_MESSAGE = 8 << 20  # above the kernel's 6 MiB limit on arguments and environment
MAX_FDS = 8


class Channel:
    def __init__(self, socket: _socket.socket) -> None:
        self.socket = socket

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        first, second = _socket.socketpair()
        return cls(first), cls(second)

    @classmethod
    def adopt(cls, fd: int) -> "Channel":
        os.set_inheritable(fd, False)
        return cls(_socket.socket(fileno=fd))

    @classmethod
    def connect(cls, path: str) -> "Channel | None":
        """None if nothing listens there."""
        socket = _socket.socket(_socket.AF_UNIX)
        try:
            _through_folder(path, socket, bind=False)
        except (FileNotFoundError, ConnectionError):
            socket.close()
            return None
        return cls(socket)

    def fileno(self) -> int:
        return self.socket.fileno()

    def close(self) -> None:
        self.socket.close()

    def send(self, *fields: str, fds: tuple[int, ...] | list[int] = ()) -> bool:
        """False if the other side is gone."""
        body = os.fsencode("\0".join([field.replace("\0", "\\x00") for field in fields]))
        data = len(body).to_bytes(4) + body
        packed = memoryview(bytearray(4 * len(fds))).cast("i")
        for index, fd in enumerate(fds):
            packed[index] = fd
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)] if fds else []
        try:
            sent = self.socket.sendmsg([data], rights, _socket.MSG_NOSIGNAL)
            if sent < len(data):
                self.socket.sendall(data[sent:], _socket.MSG_NOSIGNAL)
        except OSError:
            return False
        return True

    def receive(self, limit: int = MAX_MESSAGE) -> list[str]:
        """The next message, or [] at the end. The kernel drops any descriptors sent with it."""
        try:
            return self._fields(b"", limit)
        except OSError:
            return []

    def receive_with_fds(self, limit: int = MAX_MESSAGE) -> tuple[list[str], list[int]]:
        fds: list[int] = []
        try:
            start, rights, _, _ = self.socket.recvmsg(4, _socket.CMSG_SPACE(4 * MAX_FDS), _socket.MSG_CMSG_CLOEXEC)
            for _, _, data in rights:
                fds += memoryview(data).cast("i")
            return self._fields(start, limit), fds
        except OSError:
            for fd in fds:
                os.close(fd)
            return [], []

    def _fields(self, start: bytes, limit: int) -> list[str]:
        size = int.from_bytes(start + self._exactly(4 - len(start)))
        if size > limit:
            raise ConnectionError("message too long")
        return os.fsdecode(self._exactly(size)).split("\0")

    def _exactly(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(self.socket.recv(min(size, 1 << 16)))
            if not parts[-1]:
                raise ConnectionError("closed")
            size -= len(parts[-1])
        return b"".join(parts)


def listen(path: str) -> _socket.socket:
    socket = _socket.socket(_socket.AF_UNIX)
    _through_folder(path, socket, bind=True)
    socket.listen(1024)
    return socket


def accept(listener: _socket.socket) -> Channel:
    return Channel.adopt(listener._accept()[0])  # type: ignore[attr-defined]


def _through_folder(path: str, socket: _socket.socket, bind: bool) -> None:
    # A socket address holds 107 bytes, and a home folder's path can be longer.
    folder, name = os.path.split(path)
    fd = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        (socket.bind if bind else socket.connect)(f"/proc/self/fd/{fd}/{name}")
    finally:
        os.close(fd)
