"""The one way to go through a tree. A sandbox may have made the tree, and may be changing it.

Nothing here recurses or follows a link, not even one that replaces a folder in the middle of a walk.
"""

import errno
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from autoiso.linux import mounts

MAX_ENTRIES = 3_000_000
# In a folder whose path has at most this many bytes, every name is within the kernel's limit for a path.
MAX_PATH = 4096 - 257
_LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class TooLarge(Exception):
    """The tree has more entries than the walk was allowed."""


class Folder(NamedTuple):
    path: str
    depth: int
    # Each name, and whether it is a folder. The walk enters the folders that the caller leaves here.
    entries: dict[str, bool]
    # False if it is another user's, or too deep. It then has no entries.
    is_listed: bool = True


def walk(
    top: str,
    max_entries: int = MAX_ENTRIES,
    max_depth: int = MAX_PATH,
    before_listing: Callable[[str], object] = lambda _: None,
) -> Iterator[Folder]:
    """Yields `top`, a real path, and the folders below it, parents first. One that disappears is left out."""
    root = os.open("/", os.O_PATH)
    try:
        waiting = [(top, 0)]
        while waiting:
            path, depth = waiting.pop()
            if depth > max_depth or len(os.fsencode(path)) > MAX_PATH:
                yield Folder(path, depth, {}, is_listed=False)
                continue
            before_listing(path)
            try:
                entries = _list(root, path, max_entries)
            except OSError as error:
                if error.errno not in _GONE:
                    yield Folder(path, depth, {}, is_listed=False)
                continue
            max_entries -= len(entries)
            yield Folder(path, depth, entries)
            waiting += [(f"{path}/{name}", depth + 1) for name, is_folder in entries.items() if is_folder]
    finally:
        os.close(root)


def _list(root: int, path: str, max_entries: int) -> dict[str, bool]:
    fd = mounts.open_beneath(root, path, _LIST)
    try:
        entries = {}
        with os.scandir(fd) as listed:
            for entry in listed:
                entries[entry.name] = entry.is_dir(follow_symlinks=False)
                if len(entries) > max_entries:
                    raise TooLarge
        return entries
    finally:
        os.close(fd)


def remove_tree(top: str) -> None:
    """Removes a folder of any depth, read-only parts included.

    Each folder is first moved up into `top`, so that no path grows long.
    """
    try:
        root = os.open(top, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return
    try:
        os.chmod(f"/proc/self/fd/{root}", 0o700)
        waiting = ["."]
        while waiting:
            waiting += _empty(root, waiting.pop())
        os.rmdir(top)
    except FileNotFoundError:
        pass  # Another process is removing it too.
    finally:
        os.close(root)


def _empty(root: int, name: str) -> list[str]:
    """Removes one folder of `root`, and returns the names that its own folders now have there."""
    moved = []
    folder = os.open(name, _LIST, dir_fd=root)
    try:
        with os.scandir(folder) as listed:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listed}
        for child, is_folder in entries.items():
            if is_folder:
                _make_writable(folder, child)
                moved.append(os.urandom(8).hex())
                os.rename(child, moved[-1], src_dir_fd=folder, dst_dir_fd=root)
            else:
                os.unlink(child, dir_fd=folder)
    finally:
        os.close(folder)
    if name != ".":
        os.rmdir(name, dir_fd=root)
    return moved


def _make_writable(parent: int, name: str) -> None:
    folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        os.chmod(f"/proc/self/fd/{folder}", 0o700)
    finally:
        os.close(folder)
