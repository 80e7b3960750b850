"""Declared messages, and the channel that carries them between autoiso's processes.

A message is a 4-byte length, then its class's name and its fields, with NUL between them. A receiver names the
classes that it accepts. Anything else, and anything malformed, too long or too late, reads as the end of the channel.
"""

import _socket
import os
import select
import sys
import time
lazy from collections.abc import Iterator, Sequence
lazy from typing import Any

from autoiso.base.values import Value

# For a process whose whole job is to wait for the next message, or for a person's answer.
UNTIL_CLOSED = None
_PATIENCE_SECONDS = 5
_MAX_FDS = 8


class Message(Value):
    """Fields are str, int, bool, bytes or a Value, a list, dict or tuple of those, or one of those or None."""

    max_size = 0


class FromHost(Message):
    """A message whose sender is trusted."""

    max_size = 16 << 20  # This is well above the kernel's 6 MiB limit on arguments and environment.


class FromSandbox(Message):
    """A message that anything in a sandbox can send. Its fields have the declared types, and may all be lies."""

    max_size = 1 << 16


def _encode(value: object, words: list[str]) -> None:
    if isinstance(value, str):
        words.append(value.replace("\0", "\\x00"))
    elif isinstance(value, int):
        words.append(str(int(value)))
    elif isinstance(value, list | tuple | dict):
        words.append(str(len(value)))
        for item in value:
            _encode(item, words)
            if isinstance(value, dict):
                _encode(value[item], words)
    elif isinstance(value, Value):
        words.append(type(value).__name__)
        for name in value.field_types:
            _encode(getattr(value, name), words)
    else:
        words.append(value.hex() if isinstance(value, bytes) else "none")


def _decode(kind: Any, word: str, rest: Iterator[str]) -> Any:
    if kind is str:
        return word
    if kind in (int, bool):
        return kind(int(word))
    if kind is bytes:
        return bytes.fromhex(word)
    if isinstance(kind, type):
        if word != kind.__name__:
            raise ValueError("the value is of another class")
        return kind(*[_decode(field, next(rest), rest) for field in kind.field_types.values()])  # type: ignore[attr-defined]
    parts = kind.__args__
    container = getattr(kind, "__origin__", None)
    if container is list:
        return [_decode(parts[0], next(rest), rest) for _ in range(int(word))]
    if container is dict:
        return {_decode(parts[0], next(rest), rest): _decode(parts[1], next(rest), rest) for _ in range(int(word))}
    if container is tuple:
        return tuple([_decode(part, next(rest), rest) for part in parts])
    return None if word == "none" else _decode(parts[0], word, rest)


def decode[Received: Message](body: bytes, kinds: Sequence[type[Received]]) -> Received | None:
    words = iter(os.fsdecode(body).split("\0"))
    name = next(words)
    for kind in kinds:
        if kind.__name__ == name and len(body) <= kind.max_size:
            try:
                message: Received = _decode(kind, name, words)
            except ValueError, StopIteration:
                return None
            return message if next(words, None) is None else None
    return None


class Channel:
    def __init__(self, socket: _socket.socket) -> None:
        self.socket = socket

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        first, second = _socket.socketpair()
        return cls(first), cls(second)

    @classmethod
    def adopt(cls, fd: int) -> Channel:
        os.set_inheritable(fd, False)
        return cls(_socket.socket(fileno=fd))

    @classmethod
    def connect(cls, path: str) -> Channel | None:
        """Returns None if nothing listens there, or if the listener has long stopped accepting."""
        socket = _socket.socket(_socket.AF_UNIX)
        socket.setblocking(False)
        try:
            _through_folder(path, socket, bind=False)
        except FileNotFoundError, ConnectionError, BlockingIOError:
            socket.close()
            return None
        socket.setblocking(True)
        return cls(socket)

    def fileno(self) -> int:
        return self.socket.fileno()

    def close(self) -> None:
        self.socket.close()

    def peer_pid(self) -> int:
        """The kernel vouches for it. It is 0 for a process of an unrelated pid namespace."""
        return memoryview(self.socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("i")[0]

    def send(self, message: Message, fds: Sequence[int] = (), seconds: float | None = _PATIENCE_SECONDS) -> bool:
        """Returns False if the other side is gone, or has not made room in time."""
        words: list[str] = []
        _encode(message, words)
        body = os.fsencode("\0".join(words))
        unsent = memoryview(len(body).to_bytes(4) + body)
        packed = b"".join([fd.to_bytes(4, sys.byteorder) for fd in fds])
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)] if fds else []
        deadline = _deadline(seconds)
        try:
            while unsent:
                try:
                    sent = self.socket.sendmsg([unsent], rights, _socket.MSG_NOSIGNAL | _socket.MSG_DONTWAIT)
                    unsent, rights = unsent[sent:], []
                except BlockingIOError:
                    self._wait(select.POLLOUT, deadline)
        except OSError:
            return False
        return True

    def receive[Received: Message](
        self, *kinds: type[Received], seconds: float | None = _PATIENCE_SECONDS
    ) -> Received | None:
        message, fds = self.receive_with_fds(*kinds, seconds=seconds)
        for fd in fds:
            os.close(fd)
        return message

    def receive_with_fds[Received: Message](
        self, *kinds: type[Received], seconds: float | None = _PATIENCE_SECONDS
    ) -> tuple[Received | None, list[int]]:
        """The caller closes the descriptors, with or without a message."""
        fds: list[int] = []
        deadline = _deadline(seconds)
        try:
            size = int.from_bytes(self._exactly(4, deadline, fds))
            if size > FromSandbox.max_size and all(size > kind.max_size for kind in kinds):
                return None, fds
            return decode(self._exactly(size, deadline, fds), kinds), fds
        except OSError:
            return None, fds

    def _exactly(self, size: int, deadline: float | None, fds: list[int]) -> bytes:
        parts = []
        flags = _socket.MSG_CMSG_CLOEXEC | _socket.MSG_DONTWAIT
        while size:
            # The kernel drops descriptors that find no room, so a sender cannot fill this process's table.
            room = 0 if fds else _socket.CMSG_SPACE(4 * _MAX_FDS)
            try:
                data, rights, _, _ = self.socket.recvmsg(min(size, 1 << 16), room, flags)
            except BlockingIOError:
                self._wait(select.POLLIN, deadline)
                continue
            for _, _, packed in rights:
                fds += memoryview(packed).cast("i")
            if not data:
                raise ConnectionError("closed")
            parts.append(data)
            size -= len(data)
        return b"".join(parts)

    def _wait(self, event: int, deadline: float | None) -> None:
        poll = select.poll()
        poll.register(self.socket, event)
        if not poll.poll(None if deadline is None else max(0, deadline - time.monotonic()) * 1000):
            raise TimeoutError


def _deadline(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + seconds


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
        if bind:
            socket.bind(f"/proc/self/fd/{fd}/{name}")
        else:
            socket.connect(f"/proc/self/fd/{fd}/{name}")
    finally:
        os.close(fd)
