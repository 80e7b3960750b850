"""Reading files that may be hostile, and writing files that must never be seen half-written."""

import os
import stat

from autoiso.base.errors import Refusal

MAX_SIZE = 1 << 20


def exists(path: str) -> bool:
    """Like `lexists`, but not being allowed to look is an error rather than a no."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def read(path: str, limit: int = MAX_SIZE, follow: bool = True) -> bytes | None:
    """The content of a regular file, or None if nothing has that name."""
    hint = "Replace it with a readable regular file, or remove it."
    try:
        # O_NONBLOCK: opening a FIFO would wait for a writer.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow else os.O_NOFOLLOW))
    except (FileNotFoundError, NotADirectoryError):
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


def make_private_dirs(path: str) -> None:
    if not os.path.isdir(path):
        make_private_dirs(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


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
    real = os.path.realpath(path)
    write(real, data, stat.S_IMODE(os.stat(real).st_mode) if os.path.exists(real) else 0o644)


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def names(folder: str) -> list[str]:
    """The sorted entries of one of autoiso's folders, without drafts."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.endswith(".tmp"))
    except (FileNotFoundError, NotADirectoryError):
        return []


class Lock:
    """A named lock between processes. The kernel frees it on exit, and a child does not inherit it."""

    def __init__(self, folder: str, name: str) -> None:
        make_private_dirs(folder)
        self.path = f"{folder}/{name}.lock"

    def __enter__(self) -> None:
        self.fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        os.lockf(self.fd, os.F_LOCK, 0)

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
