"""A folder that is held open, so that renaming it changes nothing. Nothing below it is reached through a link."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autoiso.linux import mounts, process


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class HeldFolder:
    def __init__(self, fd: int) -> None:
        self.fd = fd

    @property
    def path(self) -> str:
        """Where it is now."""
        return os.readlink(f"/proc/self/fd/{self.fd}")

    @property
    def is_deleted(self) -> bool:
        path = self.path
        return path.endswith(" (deleted)") and not os.path.lexists(path)

    def open(self, path: str, flags: int, mode: int = 0) -> int:
        # A FIFO must not make the caller wait, and O_PATH takes no other flag.
        flags |= 0 if flags & os.O_PATH else os.O_NONBLOCK
        return mounts.open_beneath(self.fd, path, flags, mode if flags & os.O_CREAT else 0)

    def status(self, path: str) -> os.stat_result | None:
        try:
            if "/" not in path:
                return os.lstat(path, dir_fd=self.fd)
            fd = self.open(path, os.O_PATH)
        except OSError as failure:
            if failure.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise
        try:
            return os.fstat(fd)
        finally:
            os.close(fd)

    @contextmanager
    def entry(self, path: str) -> Iterator[str]:
        """A name for `path`, for calls that do not follow its last part."""
        parent, _, name = path.rpartition("/")
        fd = self.open(parent, os.O_PATH | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{fd}/{name}"
        finally:
            os.close(fd)

    def read(self, path: str, most: int = 1 << 20) -> bytes:
        """It is empty if there is no such file."""
        try:
            with open(self.open(path, os.O_RDONLY), "rb") as file:
                return file.read(most) or b""
        except OSError:
            return b""

    def listing(self, path: str) -> list[str]:
        try:
            fd = self.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as failure:
            if failure.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return []
            raise
        try:
            return os.listdir(fd)
        finally:
            os.close(fd)

    def mkdir(self, path: str, mode: int) -> None:
        with self.entry(path) as name:
            os.mkdir(name, mode | 0o700)

    def make_parents(self, path: str) -> None:
        parent = self.status(path.rpartition("/")[0] or ".")
        if parent and stat.S_ISDIR(parent.st_mode):
            return
        parts = path.split("/")
        for length in range(1, len(parts)):
            with suppress(FileExistsError):
                self.mkdir("/".join(parts[:length]), 0o755)

    def unlink(self, path: str) -> None:
        with self.entry(path) as name:
            os.unlink(name)

    def rmdir(self, path: str) -> None:
        with self.entry(path) as name:
            os.rmdir(name)

    def rename(self, old: str, new: str) -> None:
        with self.entry(old) as source, self.entry(new) as destination:
            os.rename(source, destination)

    @contextmanager
    def replacing(self, path: str, source: int) -> Iterator[str]:
        """Yields the name of a copy of `source` that nobody else has open. After the block, it becomes `path`."""
        draft = f"{path.rpartition('/')[0]}/.autoiso-{os.urandom(8).hex()}".lstrip("/")
        original = os.fstat(source)
        fd = self.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, original.st_mode & 0o777 | 0o400)
        try:
            copied = 0
            while copied < original.st_size and (sent := os.sendfile(fd, source, copied, original.st_size - copied)):
                copied += sent
            os.utime(fd, ns=(original.st_atime_ns, original.st_mtime_ns))
            yield draft
            self.rename(draft, path)
        except BaseException:
            self.unlink(draft)
            raise
        finally:
            os.close(fd)

    def copy(self, source: int, path: str) -> None:
        with self.replacing(path, source):
            pass


def in_memory(content: bytes, mode: int = 0o644) -> int:
    fd = process.memory_file("autoiso")
    os.pwrite(fd, content, 0)
    os.fchmod(fd, mode | 0o600)
    return fd
