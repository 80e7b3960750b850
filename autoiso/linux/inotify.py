"""Notice changes in folders."""

import os
import struct
from typing import NamedTuple

from autoiso.linux import libc

CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x8, 0x40, 0x80, 0x100, 0x200
MODIFY, ATTRIB, OPEN, MOVE_SELF = 0x2, 0x4, 0x20, 0x800
OVERFLOW, IGNORED, IS_DIR = 0x4000, 0x8000, 0x40000000
APPEARED = CREATE | MOVED_TO
_ONLY_DIR, _DONT_FOLLOW, _MASK_ADD = 0x1000000, 0x2000000, 0x20000000
_HEADER = struct.Struct("iIII")


class Event(NamedTuple):
    folder: str  # "" with OVERFLOW
    name: str
    mask: int

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)


class Inotify:
    def __init__(self) -> None:
        self.fd = libc.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self.folders: dict[int, str] = {}

    def fileno(self) -> int:
        return self.fd

    def watch(self, folder: str, mask: int) -> None:
        """Add to what is reported for a folder, if it is still there. ENOSPC means no watches are left."""
        try:
            mask |= _ONLY_DIR | _DONT_FOLLOW | _MASK_ADD
            self.folders[libc.call("inotify_add_watch", self.fd, os.fsencode(folder), mask)] = folder
        except FileNotFoundError, NotADirectoryError, PermissionError:
            pass

    def read(self) -> list[Event]:
        """What is queued now."""
        try:
            data = os.read(self.fd, 1 << 18)
        except BlockingIOError:
            return []
        events = []
        offset = 0
        while offset < len(data):
            watch, mask, _, size = _HEADER.unpack_from(data, offset)
            offset += _HEADER.size + size
            if mask & IGNORED:
                self.folders.pop(watch, None)
            elif mask & OVERFLOW or watch in self.folders:
                name = os.fsdecode(data[offset - size : offset].rstrip(b"\0"))
                events.append(Event(self.folders.get(watch, ""), name, mask))
        return events
