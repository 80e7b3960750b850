"""Files in a folder that a sandbox can write, reached from the host through no link."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from autoiso.base import files
from autoiso.linux import mounts

MAX_SIZE = 64 << 20


class PrivateFile(NamedTuple):
    root: str  # This is a host folder that no sandbox can replace.
    relative: str

    @property
    def path(self) -> str:
        return f"{self.root}/{self.relative}"

    def open_folder(self) -> int:
        """Makes it if need be."""
        files.make_private_dirs(self.root)
        folder = os.open(self.root, os.O_PATH | os.O_DIRECTORY)
        with suppress(OSError):
            inner = mounts.open_beneath(folder, self.relative.rpartition("/")[0], os.O_PATH | os.O_DIRECTORY)
            if os.fstat(inner).st_mode & 0o700 == 0o700:
                os.close(folder)
                return inner
            os.close(inner)
        for name in self.relative.split("/")[:-1]:
            try:
                ensure(folder, name, stat.S_IFDIR)
                inner = mounts.open_beneath(folder, name, os.O_PATH | os.O_DIRECTORY)
            finally:
                os.close(folder)
            folder = inner
            if (mode := os.fstat(folder).st_mode) & 0o700 != 0o700:
                os.chmod(f"/proc/self/fd/{folder}", stat.S_IMODE(mode) | 0o700)
        return folder

    def make_folder(self) -> None:
        os.close(self.open_folder())

    def _through(self, folder: int) -> str:
        return f"/proc/self/fd/{folder}/{os.path.basename(self.relative)}"

    @contextmanager
    def _reached(self) -> Iterator[str]:
        folder = self.open_folder()
        try:
            yield self._through(folder)
        finally:
            os.close(folder)

    def read(self) -> bytes | None:
        """None if it is missing, too large, or no regular file."""
        with self._reached() as name:
            return files.try_read(name, MAX_SIZE, follow=False)

    def read_or_link_text(self) -> bytes | None:
        with self._reached() as name, suppress(OSError):
            return os.fsencode(os.readlink(name))
        return self.read()

    def is_regular(self) -> bool:
        return os.path.isfile(self.path) and not os.path.islink(self.path)

    def write(self, content: bytes, mode: int = 0o600, over_mount_point: bool = False) -> None:
        """Replacing a file that another sandbox has a mount on would end that mount, so it is written in place."""
        with self._reached() as name:
            with suppress(OSError):
                flags = (
                    os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK | (0 if over_mount_point else os.O_CREAT | os.O_EXCL)
                )
                with open(os.open(name, flags, mode), "wb") as file:
                    os.fchmod(file.fileno(), mode)
                    file.write(content)
                return
            self.make(stat.S_IFREG)
            files.write(name, content, mode, durable=False)

    def set_mode(self, mode: int) -> None:
        flags = os.O_NOFOLLOW | os.O_NONBLOCK
        with self._reached() as name, suppress(OSError), open(os.open(name, flags), "rb") as file:
            os.fchmod(file.fileno(), mode)

    def remove(self) -> None:
        with self._reached() as name, suppress(OSError):
            os.unlink(name)

    def link(self, text: str) -> None:
        self.make(stat.S_IFLNK, text)

    def make(self, kind: int, link_text: str = "") -> None:
        folder = self.open_folder()
        try:
            ensure(folder, os.path.basename(self.relative), kind, link_text)
        finally:
            os.close(folder)


def ensure(folder: int, name: str, kind: int, link_text: str = "") -> None:
    """Have something of that type at `name`. What is in the way is moved aside."""
    try:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        pass
    else:
        found_kind = stat.S_IFMT(found.st_mode)
        if found_kind == kind and (kind != stat.S_IFLNK or os.readlink(name, dir_fd=folder) == link_text):
            return
        if found_kind == stat.S_IFLNK or (found_kind == stat.S_IFREG and not found.st_size):
            os.unlink(name, dir_fd=folder)
        else:  # It may be someone's work.
            os.rename(name, f"{name[:200]}.moved-{os.urandom(3).hex()}", src_dir_fd=folder, dst_dir_fd=folder)
    if kind == stat.S_IFDIR:
        os.mkdir(name, 0o700, dir_fd=folder)
    elif kind == stat.S_IFLNK:
        os.symlink(link_text, name, dir_fd=folder)
    else:
        os.mknod(name, stat.S_IFREG | 0o600, dir_fd=folder)
