"""Entering a sandbox's namespaces."""

import fcntl
import os
import struct

from autoiso.linux import libc

_NS_GET_USERNS = 0xB701
_CAPABILITY_VERSION_3 = 0x20080522


def open_of(pid: int | str, kind: str) -> int:
    return os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)


def is_ours(fd: int, kind: str) -> bool:
    return os.path.samestat(os.fstat(fd), os.stat(f"/proc/self/ns/{kind}"))


def owner(fd: int) -> int:
    """The user namespace whose capabilities count in namespace `fd`."""
    return fcntl.ioctl(fd, _NS_GET_USERNS)


def enter(fd: int) -> None:
    os.setns(fd)


def enter_owner(fd: int) -> None:
    user_namespace = owner(fd)
    enter(user_namespace)
    os.close(user_namespace)


def copy_mounts() -> int:
    """Move to a copy of the current mounts, and return it. It keeps following the host's changes."""
    os.unshare(os.CLONE_NEWNS)
    return open_of("self", "mnt")


def make_own_network() -> None:
    """Move to an empty network namespace, as the same user, with every capability over it."""
    uid, gid = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def drop_capabilities() -> None:
    """This thread, and those that it starts, can then do only what the user can."""
    libc.call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
