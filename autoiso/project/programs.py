"""Finding and running the host's programs, never one that a project supplied."""

import os
import select
import sys

from autoiso.base.errors import Refusal
from autoiso.project import resolve

PYTHON_OPTIONS = "-ISXutf8"  # as in bin/autoiso
# Debian keeps nft in a folder that is not on a user's PATH.
_ADMIN_FOLDERS = ["/usr/sbin", "/sbin"]
_SIGKILL, _SIGPIPE = 9, 13
_found: dict[str, str] = {}


def own(name: str) -> str:
    """One of autoiso's three programs, beside this interpreter."""
    return os.path.join(os.path.dirname(sys.executable), name)


def find(name: str) -> str | None:
    if name not in _found:
        for folder in [*os.get_exec_path(), *_ADMIN_FOLDERS]:
            path = os.path.join(folder, name)
            if folder.startswith("/") and os.path.isfile(path) and os.access(path, os.X_OK):
                spelled = os.path.join(os.path.realpath(folder), name)
                if not any(map(resolve.could_be_planted, {spelled, os.path.realpath(path)})):
                    _found[name] = spelled
                    break
    return _found.get(name)


def require(name: str) -> str:
    path = find(name)
    if path is None:
        raise Refusal(f"{name} is not installed, or not on PATH", "Run `autoiso doctor` for the fix.")
    return path


def output(argv: list[str], env: dict[str, str], stdin: bytes = b"", patience: float | None = 10) -> bytes | None:
    """What a program prints, or None if it fails. Importing subprocess would cost a launch 5 ms."""
    source = os.memfd_create("stdin")
    os.pwrite(source, stdin, 0)
    read_end, write_end = os.pipe()
    with open(read_end, "rb", buffering=0) as pipe:
        try:
            pid = os.posix_spawn(
                argv[0],
                argv,
                env,
                setsigdef=[_SIGPIPE],  # Python ignores it, and pasta will not start with it ignored.
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, source, 0),
                    (os.POSIX_SPAWN_DUP2, write_end, 1),
                    (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
                ],
            )
        finally:
            os.close(source)
            os.close(write_end)
        parts, poll = [b"?"], select.poll()
        poll.register(pipe, select.POLLIN)
        while parts[-1]:
            if not poll.poll(patience and patience * 1000):
                os.kill(pid, _SIGKILL)  # It may have been led to a FIFO.
                break
            parts.append(pipe.read(1 << 20))
    return b"".join(parts[1:]) if os.waitpid(pid, 0)[1] == 0 else None
