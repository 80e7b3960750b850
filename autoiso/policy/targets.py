"""What an argument of `autoiso allow` names. It looks at no file, so one that a sandbox made changes no meaning."""

import os
import re
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import locality
from autoiso.policy.model import Access
from autoiso.rules import hosts, schema
from autoiso.rules.keys import Key

OF_FILES = {Key.READ: Access.READ, Key.WRITE: Access.WRITE, Key.DEVICES: Access.DEVICE}


class Target(NamedTuple):
    key: Key
    subject: str  # It is a whole path, a host, or a variable's name.

    @property
    def typed(self) -> str:
        """This spelling means the same in every folder."""
        return f"${self.subject}" if self.key is Key.ENV_PASS else self.subject


def without_url(typed: str) -> str:
    """A web address stands for its host."""
    found = re.match(r"https?://(?:[^/@]*@)?([^/?#]+)", typed)
    return found[1] if found else typed


def read(typed: str, write: bool, cwd: str) -> Target:
    if not (typed := without_url(typed)):
        raise Refusal("an argument is empty", "Name a path or a host; is a variable unset?")
    if re.fullmatch(rf"\${schema.VARIABLE_NAME}", typed):
        return Target(Key.ENV_PASS, typed[1:])
    if ("." in typed.strip(".") or ":" in typed) and not write and (parsed := hosts.parse(typed)):
        is_local = parsed[1] and locality.presumed_place(parsed[0]) is not locality.Place.INTERNET
        return Target(Key.LOCAL if is_local else Key.INTERNET, typed.lower())
    path = "/" + os.path.normpath(os.path.join(cwd, os.path.expanduser(typed))).lstrip("/")
    if paths.is_within(path, "/dev"):
        return Target(Key.DEVICES, path)
    return Target(Key.WRITE if write else Key.READ, path)
