"""Landlock scoping: the host's abstract Unix sockets have no path that a mount could hide."""

import os
import struct

from autoiso.linux import libc

_CREATE_RULESET, _RESTRICT_SELF = 444, 446
_ASK_VERSION = 1
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_PR_SET_NO_NEW_PRIVS = 38
SCOPING_ABI = 6


def abi() -> int:
    try:
        return libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def scope_abstract_sockets() -> None:
    # No file rights: a domain that handles any forbids the mounts that bubblewrap makes.
    attributes = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    libc.call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
