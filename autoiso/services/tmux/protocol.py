"""The server's side of tmux's client protocol, version 8, as far as a command needs it."""

import os
import socket
import struct

from autoiso.base.errors import Refusal

MAX_FILE = 16 << 20
_VERSION = 8
_HEADER = struct.Struct("IHHII")  # It has the type, the length, flags, the version and a process id.
_CWD, _ENVIRON, _COMMAND, _EXIT = 108, 105, 200, 203
_READ_OPEN, _READ, _WRITE_OPEN, _WRITE = 300, 301, 303, 304
_CHUNK = 8000
_MAX_GREETING = 2000
_PATIENCE_SECONDS = 60


class Client:
    """The descriptors that it sends are never taken, so the kernel closes them."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(_PATIENCE_SECONDS)
        self.connection = connection
        self.incoming = connection.makefile("rb")
        self.cwd = "/"
        self.pane = ""
        self.streams = 2

    def receive_command(self) -> list[str]:
        for _ in range(_MAX_GREETING):
            kind, body = self._receive()
            if kind == _CWD:
                self.cwd = os.fsdecode(body.partition(b"\0")[0])
            elif kind == _ENVIRON and body.startswith(b"TMUX_PANE="):
                self.pane = os.fsdecode(body.partition(b"\0")[0].partition(b"=")[2])
            elif kind == _COMMAND:
                return os.fsdecode(body[4:]).split("\0")[:-1]
        raise ConnectionError("no command came")

    def read(self, path: str) -> bytes:
        """The client opens the file, so only what the sandbox can read arrives."""
        self.streams += 1
        self._send(_READ_OPEN, struct.pack("ii", self.streams, 0 if path == "-" else -1) + self._spelled(path))
        content = bytearray()
        while (message := self._receive())[0] == _READ:
            content += message[1][4:]
            if len(content) > MAX_FILE:
                raise Refusal(f"a buffer may have {MAX_FILE >> 20} MiB")
        self._require_success(message[1], path)
        return bytes(content)

    def write(self, path: str, content: bytes, appends: bool = False) -> None:
        self.streams += 1
        stream, flags = struct.pack("i", self.streams), os.O_APPEND if appends else os.O_TRUNC
        self._send(_WRITE_OPEN, stream + struct.pack("ii", 1 if path == "-" else -1, flags) + self._spelled(path))
        self._require_success(self._receive()[1], path)
        for start in range(0, len(content), _CHUNK):
            self._send(_WRITE, stream + content[start : start + _CHUNK])
        # The stream is left open: closing would drop what the client has yet to write, and its exit waits for that.

    def exit(self, status: int, complaint: str = "") -> None:
        self._send(_EXIT, struct.pack("i", status) + (os.fsencode(complaint)[:_CHUNK] + b"\0" if complaint else b""))
        while self.incoming.read(1 << 16):  # A client that finds the socket closed reports a lost server.
            pass

    def _spelled(self, path: str) -> bytes:
        return os.fsencode(path if path == "-" else os.path.join(self.cwd, path))[:_CHUNK] + b"\0"

    @staticmethod
    def _require_success(body: bytes, path: str) -> None:
        if error := int.from_bytes(body[4:6], "little"):
            raise Refusal(f"{path}: {os.strerror(error)}")

    def _send(self, kind: int, body: bytes) -> None:
        self.connection.sendall(_HEADER.pack(kind, _HEADER.size + len(body), 0, _VERSION, 0) + body)

    def _receive(self) -> tuple[int, bytes]:
        header = self.incoming.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise ConnectionError("closed")
        kind, length, *_ = _HEADER.unpack(header)
        return kind, self.incoming.read(max(0, length - _HEADER.size))
