"""Making a FUSE mount inside a user namespace, with no helper program."""

import os

from autoiso.linux import libc, mounts

DEVICE = "/dev/fuse"
_LIBRARIES = ("libfuse3.so.3", "libfuse3.so.4")


def library() -> str | None:
    return next(filter(None, map(libc.find_library, _LIBRARIES)), None)


def missing() -> str | None:
    if not os.access(DEVICE, os.R_OK | os.W_OK):
        return DEVICE
    return None if library() else "libfuse 3"


def new_mount(device: int) -> int:
    """A detached mount. Whoever touches it waits until someone reads `device`."""
    options = {"fd": device, "rootmode": 40000, "user_id": os.getuid(), "group_id": os.getgid()}
    return mounts.new_file_system("fuse", {name: str(value) for name, value in options.items()}, ["allow_other"])
