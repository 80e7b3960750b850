"""Finding and running the host's programs, never one that a project supplied."""

import os
import sys
import time

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.linux import process
from autoiso.linux.process import signal
from autoiso.project import resolve

PYTHON_OPTIONS = "-IS"  # bin/autoiso gives the reason for each.
# Debian keeps nft in a folder that is not on a user's PATH.
_ADMIN_FOLDERS = ["/usr/sbin", "/sbin"]
_found: dict[str, str] = {}


def own(name: str) -> str:
    """One of autoiso's three programs, beside this interpreter."""
    return os.path.join(os.path.dirname(sys.executable), name)


def find(name: str) -> str | None:
    if name not in _found:
        for folder in [*os.get_exec_path(), *_ADMIN_FOLDERS]:
            path = os.path.join(folder, name)
            if folder.startswith("/") and os.path.isfile(path) and os.access(path, os.X_OK):
                spelled = os.path.join(paths.real(folder), name)
                if not any(map(resolve.could_be_planted, {spelled, paths.real(path)})):
                    _found[name] = spelled
                    break
    return _found.get(name)


def require(name: str) -> str:
    path = find(name)
    if path is None:
        raise Refusal(f"{name} is not installed, or not on PATH", "Run `autoiso doctor` for the fix.")
    return path


def output(
    argv: list[str], env: dict[str, str], stdin: bytes = b"", seconds: float = 10, passed: tuple[int, ...] = ()
) -> bytes | None:
    """What a program prints, or None if it fails or takes too long. Importing subprocess would cost a launch 5 ms."""
    deadline = time.monotonic() + seconds
    source = process.memory_file("stdin")
    os.pwrite(source, stdin, 0)
    read_end, write_end = os.pipe()
    with open(read_end, "rb", buffering=0) as pipe:
        try:
            pid = os.posix_spawn(
                argv[0],
                argv,
                env,
                setsigdef=[signal.SIGPIPE],  # Python ignores it, and pasta will not start with it ignored.
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, source, 0),
                    (os.POSIX_SPAWN_DUP2, write_end, 1),
                    (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
                    *((os.POSIX_SPAWN_DUP2, fd, fd) for fd in passed),
                ],
            )
        finally:
            os.close(source)
            os.close(write_end)
        parts = []
        while time.monotonic() < deadline and process.wait_readable(read_end, deadline - time.monotonic()):
            if not (part := pipe.read(1 << 20)):
                break
            parts.append(part)
    return b"".join(parts) if process.wait_or_kill(pid, deadline - time.monotonic()) == 0 else None
