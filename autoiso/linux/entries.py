"""Host files in a tree that a sandbox can write. They are reached through no link, and read with a bound."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
lazy import shutil

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.linux import mounts, walk

FILE, PROGRAM, LINK, FOLDER, OTHER = "file", "program", "link", "folder", "other"
MAX_CONTENT = 8 << 20
MAX_LISTED = 2000
_MAX_DEPTH = 32


class Entry(NamedTuple):
    kind: str
    content: str = ""  # a link's text; for OTHER, something that changes when it does

    @property
    def data(self) -> bytes:
        return os.fsencode(self.content)

    @property
    def is_regular(self) -> bool:
        return self.kind in (FILE, PROGRAM)


@contextmanager
def reach(path: str) -> Iterator[str]:
    """A name for `path` that stays in the same folder, whatever is renamed meanwhile."""
    root = os.open("/", os.O_PATH)
    try:
        folder = mounts.open_beneath(root, os.path.dirname(path), os.O_PATH | os.O_DIRECTORY)
    finally:
        os.close(root)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


def read(path: str) -> Entry | None:
    """None if nothing is there, or only through a link."""
    try:
        found = os.lstat(path)
        if stat.S_ISDIR(found.st_mode):
            return Entry(FOLDER)
        with reach(path) as name:
            if stat.S_ISLNK(found.st_mode):
                return Entry(LINK, os.readlink(name))
            content = files.read(name, MAX_CONTENT, follow=False)
    except OSError:
        return None
    except Refusal:
        return Entry(OTHER, f"{found.st_ino}:{found.st_size}:{found.st_ctime_ns}")
    return None if content is None else Entry(PROGRAM if found.st_mode & 0o111 else FILE, os.fsdecode(content))


def listing(top: str) -> list[str]:
    """Everything below `top` but folders, and each folder that cannot be looked into.

    One more than MAX_LISTED means that there are too many.
    """
    found: list[str] = []
    try:
        for folder in walk.walk(top, max_depth=_MAX_DEPTH):
            if not folder.is_listed:
                found.append(folder.path)
            found += [f"{folder.path}/{name}" for name, is_folder in folder.entries.items() if not is_folder]
            if len(found) > MAX_LISTED:
                break
    except walk.TooLarge:
        found.append(top)
    return sorted(found)[: MAX_LISTED + 1]


def overwrite(path: str, content: bytes) -> None:
    """In place: replacing the file would take the mount off it in every sandbox."""
    with reach(path) as name, open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as file:
        file.write(content)
        file.truncate()


def put(path: str, entry: Entry) -> None:
    with reach(path) as name:
        if entry.kind == LINK:
            files.remove(name)
            os.symlink(entry.content, name)
        elif entry.is_regular:
            files.write(name, entry.data, 0o755 if entry.kind == PROGRAM else 0o644)


def move(path: str, destination: str) -> None:
    """Moves it to a place of autoiso's own."""
    files.make_private_dirs(os.path.dirname(destination))
    with reach(path) as name:
        found = os.lstat(name)
        if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_CONTENT:
            # A copy, so that a descriptor still open inside cannot change what the person reviews.
            files.write(destination, files.read(name, MAX_CONTENT, follow=False) or b"", found.st_mode & 0o700 | 0o600)
            os.unlink(name)
        elif stat.S_ISDIR(found.st_mode):
            _move_folder(name, path, destination)
        elif stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK):
            shutil.move(name, destination)
        else:
            os.unlink(name)  # A FIFO or a socket holds nothing.


def _move_folder(name: str, path: str, destination: str) -> None:
    try:
        os.rename(name, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A copy to another disk could fail half way, so the folder only gets a name that nothing looks for.
        suffix = f".set-aside-{os.urandom(3).hex()}"
        os.rename(name, name + suffix)
        os.symlink(path + suffix, destination)
