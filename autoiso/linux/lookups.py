"""Running a program so that each path it looks up is first shown to this process, by seccomp notification.

This observes, and is no boundary: the program could change a path after it was read.
"""

import ctypes
import fcntl
import os
import select
import signal
import socket
import struct
import time
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base.errors import unsupported_platform
from autoiso.linux import helpers, process, seccomp

TEST, TEST_WRITABLE, OPEN, WRITE, RUN = "test", "test-writable", "open", "write", "run"

_PATH_FIRST = "stat lstat stat64 lstat64 access readlink chdir open execve".split()
_FOLDER_FIRST = "newfstatat fstatat64 statx faccessat faccessat2 readlinkat openat".split()
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_REQUEST = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_AT_FDCWD = -100
_PATH_MAX = 4096
_HINT = "Write the marker as TOML."


class Lookup(NamedTuple):
    action: str
    path: str  # It is absolute, as the program sees it, and not normalised.


def run(argv: list[str], env: dict[str, str], fds: list[int], answer: Callable[[Lookup], int], seconds: float) -> None:
    """`fds` become descriptors 0, 1, 2 and so on. `answer` returns an errno, or 0 to let the call go on.

    Raises TimeoutError after `seconds`.
    """
    deadline = time.monotonic() + seconds
    library = seccomp.library()
    numbers = {name: library.seccomp_syscall_resolve_name(name.encode()) for name in _PATH_FIRST + _FOLDER_FIRST}
    names = {number: name for name, number in numbers.items() if number >= 0}
    ours, theirs = socket.socketpair()

    def become_program() -> int:
        try:
            # Until the parent has the listener, a lookup would wait for ever, and `socket.send_fds` imports a module.
            listener = struct.pack("i", _load_filter(library, list(names)))
            theirs.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, listener)])
            for target, fd in enumerate([fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(fds)) for fd in fds]):
                os.dup2(fd, target)
            process.close_all_but(list(range(len(fds))))
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execve(argv[0], argv, env)
        except OSError:
            return 1  # The parent then gets no descriptor, or no output, and says so.

    pid = helpers.start(argv[0], become_program)
    opened = []
    try:
        theirs.close()
        ours.settimeout(seconds)
        opened += socket.recv_fds(ours, 1, 1)[1]
        if not opened:
            raise unsupported_platform("a bash marker needs seccomp notifications, which are unavailable here", _HINT)
        opened.append(process.open_pidfd(pid))
        _serve(opened[0], opened[1], names, answer, deadline)
    finally:
        os.kill(pid, signal.SIGKILL)
        ours.close()
        for fd in opened:
            os.close(fd)
        helpers.reap(argv[0], pid)


def _load_filter(library: ctypes.CDLL, numbers: list[int]) -> int:
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))
    library.seccomp_api_get()  # Older versions learn only here that the kernel has notifications.
    results = [library.seccomp_rule_add_array(context, _NOTIFY, number, 0, None) for number in numbers]
    if any(results) or library.seccomp_load(context):
        raise OSError("the filter was rejected")
    return int(library.seccomp_notify_fd(context))


def _serve(listener: int, pidfd: int, names: dict[int, str], answer: Callable[[Lookup], int], deadline: float) -> None:
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    poll.register(pidfd, select.POLLIN)
    while (remaining := deadline - time.monotonic()) > 0:
        ready = dict(poll.poll(remaining * 1000))
        if pidfd in ready:
            return
        if not ready.get(listener, 0) & select.POLLIN:
            continue
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, request)
            identifier, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
            lookup = _read_lookup(pid, names[number], arguments)
        except FileNotFoundError, ProcessLookupError, InterruptedError:
            continue  # A signal ended the call.
        error = answer(lookup) if lookup else 0
        try:
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(identifier, 0, -error, 0 if error else _CONTINUE))
        except FileNotFoundError:
            continue
    raise TimeoutError


def _read_lookup(pid: int, call: str, arguments: list[int]) -> Lookup | None:
    """None if the call names no path."""
    folder = _AT_FDCWD
    if call in _FOLDER_FIRST:
        folder, arguments = ctypes.c_int(arguments[0]).value, arguments[1:]
    address, flags = arguments[:2]
    if not address:
        return None
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            path = os.fsdecode(os.pread(memory.fileno(), _PATH_MAX, address).partition(b"\0")[0])
    except PermissionError:
        raise unsupported_platform("a bash marker cannot be observed where ptrace is forbidden", _HINT) from None
    if not path:
        return None
    if not path.startswith("/"):
        start = f"/proc/{pid}/cwd" if folder == _AT_FDCWD else f"/proc/{pid}/fd/{folder}"
        path = os.path.join(os.readlink(start), path)
    if call == "execve":
        return Lookup(RUN, path)
    if call.startswith("open"):
        return Lookup(WRITE if flags & os.O_ACCMODE else OPEN, path)
    return Lookup(TEST_WRITABLE if "access" in call and flags & os.W_OK else TEST, path)
