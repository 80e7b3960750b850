"""Becomes the first release's `__init__.py`. That release needs what some builds of today's Python lack."""

import array  # noqa: F401  `socket.send_fds` would import it under a filter that answers no lookup yet.
import ctypes
import os
import signal

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


os.closerange = lambda first, end: libc.syscall(436, first, end - 1, 0) if first < end else None
os.memfd_create = lambda name: checked(libc.memfd_create(name.encode(), 1))
os.pidfd_open = lambda pid, flags=0: checked(libc.syscall(434, pid, flags))
signal.pidfd_send_signal = lambda fd, number: checked(libc.syscall(424, fd, int(number), None, 0))
