"""Entering a sandbox's namespaces."""

import fcntl
import os

from autoiso.linux import libc

_CLONE_NEWNS = 0x20000
_NS_GET_USERNS = 0xB701


def open_of(pid: int | str, kind: str) -> int:
    return os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)


def is_ours(fd: int, kind: str) -> bool:
    return os.path.samestat(os.fstat(fd), os.stat(f"/proc/self/ns/{kind}"))


def owner(fd: int) -> int:
    """The user namespace whose capabilities count in namespace `fd`."""
    return fcntl.ioctl(fd, _NS_GET_USERNS)


def enter(fd: int) -> None:
    libc.call("setns", fd, 0)


def enter_owner(fd: int) -> None:
    user_namespace = owner(fd)
    enter(user_namespace)
    os.close(user_namespace)


def copy_mounts() -> int:
    """Move to a copy of the current mounts, and return it. It keeps following the host's changes."""
    libc.call("unshare", _CLONE_NEWNS)
    return open_of("self", "mnt")
