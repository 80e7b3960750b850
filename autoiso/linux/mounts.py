"""Mounting by descriptor (Linux 5.12), so that no path can change between a check and its use."""

import errno
import os
import struct

from autoiso.linux import libc

_OPEN_TREE, _MOVE_MOUNT, _OPENAT2, _MOUNT_SETATTR = 428, 429, 437, 442
_FSOPEN, _FSCONFIG, _FSMOUNT, _FSPICK = 430, 431, 432, 433
_SET_FLAG, _SET_STRING, _CREATE, _RECONFIGURE = 0, 1, 6, 7
_CLOEXEC, _FSPICK_EMPTY_PATH = 1, 8
_NO_SETUID, _NO_SETUID_OR_DEVICES = 0x2, 0x2 | 0x4
_DETACH, _NO_FOLLOW = 2, 8
_OPEN_TREE_CLONE = 1
_AT_EMPTY_PATH, _AT_RECURSIVE = 0x1000, 0x8000
_MOVE_MOUNT_BOTH_EMPTY_PATHS = 0x44
_MOUNT_ATTR_RDONLY = 1
_RESOLVE_NO_SYMLINKS, _RESOLVE_BENEATH = 0x04, 0x08


def open_beneath(root: int, path: str, flags: int = os.O_PATH, mode: int = 0) -> int:
    """Open `path` under `root` through no link. With O_PATH, a final link is itself opened."""
    how = struct.pack("QQQ", flags | os.O_NOFOLLOW | os.O_CLOEXEC, mode, _RESOLVE_NO_SYMLINKS | _RESOLVE_BENEATH)
    try:
        return libc.syscall(_OPENAT2, root, os.fsencode(path.lstrip("/") or "."), how, len(how))
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def new_file_system(kind: str, options: dict[str, str], flags: list[str]) -> int:
    """A detached mount."""
    context = libc.syscall(_FSOPEN, kind.encode(), _CLOEXEC)
    try:
        for name, value in options.items():
            libc.syscall(_FSCONFIG, context, _SET_STRING, name.encode(), value.encode(), 0)
        for name in flags:
            libc.syscall(_FSCONFIG, context, _SET_FLAG, name.encode(), None, 0)
        libc.syscall(_FSCONFIG, context, _CREATE, None, None, 0)
        return libc.syscall(_FSMOUNT, context, _CLOEXEC, _NO_SETUID_OR_DEVICES)
    finally:
        os.close(context)


def pick(mount: int) -> int:
    """A handle on a mount's file system, which also works from another mount namespace."""
    return libc.syscall(_FSPICK, mount, b"", _CLOEXEC | _FSPICK_EMPTY_PATH)


def forget_names(picked: int) -> None:
    """Mounting again with the same options drops the names that the kernel remembers."""
    libc.syscall(_FSCONFIG, picked, _RECONFIGURE, None, None, 0)


def clone(fd: int, recursive: bool = False) -> int:
    """A detached bind mount of `fd`, with the mounts below it if asked or if they are locked to it."""
    flags = _OPEN_TREE_CLONE | os.O_CLOEXEC | _AT_EMPTY_PATH | (_AT_RECURSIVE if recursive else 0)
    try:
        return libc.syscall(_OPEN_TREE, fd, b"", flags)
    except OSError as error:
        if recursive or error.errno != errno.EINVAL:
            raise
    return clone(fd, recursive=True)


def set_read_only(fd: int, read_only: bool = True) -> None:
    """Change the mount at `fd`. Read-only also reaches the mounts below it."""
    on, off = (_MOUNT_ATTR_RDONLY, 0) if read_only else (0, _MOUNT_ATTR_RDONLY)
    attributes = struct.pack("QQQQ", on, off, 0, 0)
    flags = _AT_EMPTY_PATH | (_AT_RECURSIVE if read_only else 0)
    libc.syscall(_MOUNT_SETATTR, fd, b"", flags, attributes, len(attributes))


def attach(tree: int, target: int) -> None:
    libc.syscall(_MOVE_MOUNT, tree, b"", target, b"", _MOVE_MOUNT_BOTH_EMPTY_PATHS)


def bind(source: int, target: int, read_only: bool, recursive: bool = False) -> None:
    tree = clone(source, recursive)
    try:
        if read_only:
            set_read_only(tree)
        attach(tree, target)
    finally:
        os.close(tree)


def restrict(fd: int, allows_devices: bool) -> None:
    """As bubblewrap does for each bind."""
    attributes = struct.pack("QQQQ", _NO_SETUID if allows_devices else _NO_SETUID_OR_DEVICES, 0, 0, 0)
    libc.syscall(_MOUNT_SETATTR, fd, b"", _AT_EMPTY_PATH | _AT_RECURSIVE, attributes, len(attributes))


def detach(folder: int, name: str) -> None:
    """The kernel takes only a path for this, so the caller's working directory changes."""
    os.fchdir(folder)
    try:
        libc.call("umount2", os.fsencode(name), _DETACH | _NO_FOLLOW)
    finally:
        os.chdir("/")


def resize(mount: int, size: int) -> None:
    """Sets the most bytes that a tmpfs holds."""
    context = pick(mount)
    try:
        libc.syscall(_FSCONFIG, context, _SET_STRING, b"size", str(size).encode(), 0)
        libc.syscall(_FSCONFIG, context, _RECONFIGURE, None, None, 0)
    finally:
        os.close(context)
