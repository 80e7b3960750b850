"""System calls that the standard library does not wrap."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

Argument = int | bytes | None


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
