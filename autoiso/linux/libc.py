"""System calls that the standard library does not wrap."""

import ctypes
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

_PR_SET_DUMPABLE = 4
_AT_FDCWD, _STATX_BTIME = -100, 0x800

type Argument = int | bytes | None


def call(name: str, *arguments: Argument) -> int:
    """Call a C function. Integers go as longs, since a variadic callee reads whole registers."""
    result: int = getattr(_libc, name)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def syscall(number: int, *arguments: Argument) -> int:
    """Only for numbers from 424 up, which are the same on every architecture."""
    return call("syscall", number, *arguments)


def find_library(name: str) -> str | None:
    """NixOS has no library on the loader's path."""
    for folder in (
        "",
        "/run/current-system/sw/lib/",
        f"/etc/profiles/per-user/{os.environ.get('USER')}/lib/",
        os.path.expanduser("~/.nix-profile/lib/"),
    ):
        try:
            ctypes.CDLL(folder + name)
        except OSError:
            continue
        return folder + name
    return None


def forbid_tracing() -> None:
    """No process without capabilities can then read or change this one."""
    call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def birth_time(path: str) -> int:
    """In nanoseconds, or 0 if the file system does not keep it."""
    status = ctypes.create_string_buffer(256)
    if _libc.statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, status) != 0:
        return 0
    [mask], (seconds, nanoseconds) = struct.unpack_from("I", status), struct.unpack_from("qI", status, 80)
    return seconds * 10**9 + nanoseconds if mask & _STATX_BTIME else 0
