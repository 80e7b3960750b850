"""Telling quickly that none of the files behind a result has changed."""

import os
import time

from autoiso.base import paths

# A file may change again within one tick of the clock that stamps it.
_TICK_NANOSECONDS = 10_000_000
_MISSING, _TOO_FRESH = 0, -1
type _ByFolder = dict[str, dict[str, int]]


def _stamp(name: str, folder: int | None = None) -> int:
    try:
        return os.lstat(name, dir_fd=folder).st_ctime_ns
    except OSError:
        return _MISSING


def _are_unchanged(folder: str, stamps: dict[str, int]) -> bool:
    """Looking from the folder saves the kernel most of each path."""
    try:
        fd = os.open(folder, os.O_PATH)
    except OSError:
        return not any(stamps.values())
    try:
        return [_stamp(name, fd) for name in stamps] == list(stamps.values())
    finally:
        os.close(fd)


def _names(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


class Stamps:
    def __init__(self, changed: _ByFolder | None = None, names: dict[str, set[str]] | None = None) -> None:
        self.changed = changed or {}
        self.names = names or {}

    def fields(self) -> tuple[_ByFolder, dict[str, set[str]]]:
        return self.changed, self.names

    def note(self, path: str) -> None:
        """It comes before the file is read."""
        folder, name = os.path.split(path)
        if name not in (stamps := self.changed.setdefault(folder, {})):
            stamp = _stamp(path)
            stamps[name] = _TOO_FRESH if 0 <= time.time_ns() - stamp < _TICK_NANOSECONDS else stamp

    def note_presence(self, path: str) -> None:
        """Only its appearing counts, since a folder's stamp changes with every entry."""
        if not os.path.isdir(path):
            self.note(path)

    def note_with_links(self, path: str) -> None:
        links, real = paths.follow_links(path)
        for link in links:
            self.note(link)
        self.note_presence(real)

    def note_names(self, folder: str) -> None:
        """Only a new name counts. Shells and editors replace files in the home all day."""
        if os.path.isdir(folder):
            self.names[folder] = _names(folder)

    def include(self, other: Stamps) -> None:
        for folder, stamps in other.changed.items():
            self.changed[folder] = stamps | self.changed.get(folder, {})
        self.names = other.names | self.names

    def are_current(self) -> bool:
        return all(map(_are_unchanged, self.changed, self.changed.values(), strict=True)) and all(
            _names(folder) <= known for folder, known in self.names.items()
        )
