"""A name inside for a user whom only a directory service knows, as with systemd-homed or SSSD."""

import grp
import os
import pwd
from contextlib import suppress

from autoiso.base import files


def additions() -> dict[str, str]:
    """The whole content of each of the system's files that lacks the user or their group."""
    found = {}
    for file, number, entry in (("/etc/passwd", os.getuid(), _user), ("/etc/group", os.getgid(), _group)):
        text = files.read_text(file)
        if text and not any(line.split(":")[2:3] == [str(number)] for line in text.splitlines()):
            with suppress(KeyError):
                found[file] = f"{text.rstrip()}\n{entry(number)}\n"
    return found


def _user(uid: int) -> str:
    user = pwd.getpwuid(uid)
    return f"{user.pw_name}:x:{uid}:{user.pw_gid}:{user.pw_gecos}:{user.pw_dir}:{user.pw_shell}"


def _group(gid: int) -> str:
    return f"{grp.getgrgid(gid).gr_name}:x:{gid}:"
