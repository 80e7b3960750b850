"""Making a FUSE mount inside a user namespace, with no helper program."""

import os

from autoiso.linux import libc

DEVICE = "/dev/fuse"
_LIBRARIES = ("libfuse3.so.3", "libfuse3.so.4")
_FSOPEN, _FSCONFIG, _FSMOUNT = 430, 431, 432
_SET_FLAG, _SET_STRING, _CREATE = 0, 1, 6
_CLOEXEC = 1
_NO_SETUID_OR_DEVICES = 0x2 | 0x4


def library() -> str | None:
    return next((name for name in _LIBRARIES if libc.can_load(name)), None)


def missing() -> str | None:
    if not os.access(DEVICE, os.R_OK | os.W_OK):
        return DEVICE
    return None if library() else "libfuse 3"


def new_mount(device: int) -> int:
    """A detached mount. Whoever touches it waits until someone reads `device`."""
    context = libc.syscall(_FSOPEN, b"fuse", _CLOEXEC)
    try:
        options = {"fd": device, "rootmode": 40000, "user_id": os.getuid(), "group_id": os.getgid()}
        for name, value in options.items():
            libc.syscall(_FSCONFIG, context, _SET_STRING, name.encode(), str(value).encode(), 0)
        libc.syscall(_FSCONFIG, context, _SET_FLAG, b"allow_other", None, 0)
        libc.syscall(_FSCONFIG, context, _CREATE, None, None, 0)
        return libc.syscall(_FSMOUNT, context, _CLOEXEC, _NO_SETUID_OR_DEVICES)
    finally:
        os.close(context)
