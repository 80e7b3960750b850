"""Reading files that may be hostile, and writing files that must never be seen half-written."""

import os
import stat
import time

from autoiso.base import paths
from autoiso.base.errors import Refusal

MAX_SIZE = 1 << 20
# The start of a sandbox is the longest that any lock is held.
_LOCK_SECONDS = 150


def exists(path: str) -> bool:
    """Like `lexists`, but not being allowed to look is an error rather than a no."""
    try:
        os.lstat(path)
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def read(path: str, limit: int = MAX_SIZE, follow: bool = True) -> bytes | None:
    """The content of a regular file, or None if nothing has that name."""
    hint = "Replace it with a readable regular file, or remove it."
    try:
        # O_NONBLOCK: opening a FIFO would wait for a writer.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow else os.O_NOFOLLOW))
    except FileNotFoundError, NotADirectoryError:
        if os.path.islink(path):
            raise Refusal(f"{path}: is a link to nothing", hint) from None
        return None
    except OSError as error:
        raise Refusal(f"{path}: cannot be read: {error.strerror}", hint) from None
    try:
        info = os.fstat(fd)
        if not stat.S_ISREG(info.st_mode):
            raise Refusal(f"{path}: is not a regular file", hint)
        if info.st_size > limit:
            raise Refusal(f"{path}: is larger than the limit of {limit / MAX_SIZE:g} MiB", "Shorten it.")
        return os.read(fd, info.st_size + 1)
    finally:
        os.close(fd)


def try_read(path: str, limit: int = MAX_SIZE, follow: bool = True) -> bytes | None:
    """Like `read`, but None too if the file is unreadable, too large or not regular."""
    try:
        return read(path, limit, follow)
    except Refusal:
        return None


def read_text(path: str) -> str:
    """The text of one of the system's files, or "" if it cannot be read."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def make_private_dirs(path: str, mode: int = 0o700) -> None:
    missing = []
    while path and not os.path.isdir(path):
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        try:
            os.mkdir(folder, mode)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise


def write(path: str, data: bytes, mode: int = 0o600, durable: bool = True) -> None:
    """Replace `path` in one step. A durable file also survives a power cut."""
    folder, name = os.path.split(path)
    make_private_dirs(folder)
    draft = f"{folder}/.{name[:100]}.{os.urandom(4).hex()}.tmp"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.rename(draft, path)
    except OSError as error:
        remove(draft)
        raise OSError(error.errno, error.strerror, path) from None


def rewrite(path: str, data: bytes) -> None:
    """Replace a user's file, keeping its mode and any link that leads to it."""
    real = paths.real(path)
    write(real, data, stat.S_IMODE(os.stat(real).st_mode) if os.path.exists(real) else 0o644)


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError, NotADirectoryError:
        pass


def names(folder: str) -> list[str]:
    """The sorted entries of one of autoiso's folders, without drafts."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.endswith(".tmp"))
    except FileNotFoundError, NotADirectoryError:
        return []


class Lock:
    """A named lock between processes. The kernel frees it on exit, and a child does not inherit it."""

    def __init__(self, folder: str, name: str) -> None:
        make_private_dirs(folder)
        self.path = f"{folder}/{name}.lock"

    def __enter__(self) -> None:
        self.fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        started = time.monotonic()
        while not self._try():
            waited = time.monotonic() - started
            if waited > _LOCK_SECONDS or (waited > 1 and self._holder_is_stopped()):
                os.close(self.fd)
                hint = f"Continue or end that process; `lslocks` names it, beside {self.path}."
                raise Refusal("another autoiso process holds a lock and does not go on", hint)
            time.sleep(min(0.02, 0.001 + waited / 10))

    def _try(self) -> bool:
        try:
            os.lockf(self.fd, os.F_TLOCK, 0)
        except BlockingIOError, PermissionError:
            return False
        return True

    def _holder_is_stopped(self) -> bool:
        inode = f":{os.fstat(self.fd).st_ino}"
        rows = (line.split() for line in read_text("/proc/locks").splitlines())
        holders = [row[4] for row in rows if row[5].endswith(inode)]
        return any("\nState:\tT" in read_text(f"/proc/{pid}/status") for pid in holders)

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
