"""Files in a folder that a sandbox can write, reached from the host through no link."""

import os
import stat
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

    def read(self) -> bytes | None:
        """None if it is missing, too large, or no regular file."""
        folder = self.open_folder()
        try:
            return files.try_read(self._through(folder), MAX_SIZE, follow=False)
        finally:
            os.close(folder)

    def write(self, content: bytes, mode: int = 0o600) -> None:
        folder = self.open_folder()
        try:
            ensure(folder, os.path.basename(self.relative), stat.S_IFREG)
            files.write(self._through(folder), content, mode, durable=False)
        finally:
            os.close(folder)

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
