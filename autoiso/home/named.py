"""The files that a setting names, and without which it would fail inside."""

import os
import re
from enum import StrEnum

from autoiso.home import formats, keyrings
from autoiso.home.secrets import syntax
from autoiso.home.secrets.syntax import Syntax


class Role(StrEnum):
    SOURCED = "sourced"
    GIT_CONFIG = "git config"
    SSH_CONFIG = "ssh config"  # It may be a pattern.
    SETTING = "setting"
    INTERPRETER = "interpreter"
    MENTIONED = "mentioned"  # It comes only if it is a program, a script or a certificate.
    WRITTEN = "written"  # Only the folder that holds it is made.


_WORD = r"""["']?((?:~|\$\{?[A-Z_]+)[^\s"';&|)]*"?[^\s"';&|)]*|/[^\s"';&|)]+)"""
_SOURCED = rf"(?m)(?:^|[;&|{{]|\b(?:then|else|and|do))[ \t]*\\?(?:source|\.|\$include|include)[ \t]+{_WORD}"
_MENTIONED = (
    r"""(?<![\w/.])((?:~|\$HOME|\$\{HOME\}|\$\{?XDG_\w+\}?|\$\{?\w+_(?:DIR|HOME)\}?|)(?:\\?")?/[\w.@+-]+/?[\w.@+/-]*)"""
)
_GIT_VALUE = r'[ \t]*=[ \t]*"?([^"#;\r\n]*[^"#;\s])'
_GIT_SETTINGS = (
    "excludesfile attributesfile template templatedir hookspath allowedsignersfile revocationfile sslcainfo sslcapath "
    "ignorerevsfile orderfile"
)
_IN_GIT_CONFIG = {
    Role.GIT_CONFIG: rf"(?mi)^[ \t]*path{_GIT_VALUE}",
    Role.SETTING: rf"(?mi)^[ \t]*(?:{'|'.join(_GIT_SETTINGS.split())}|signingkey(?=.*\.pub\b)){_GIT_VALUE}",
}
_IN_SSH_CONFIG = {
    Role.SSH_CONFIG: r"(?im)^[ \t]*include[ \t=]+(.+)",
    Role.WRITTEN: r"(?im)^[ \t]*controlpath[ \t=]+(.+)",
}


def in_file(content: bytes, path: str) -> list[tuple[str, str]]:
    """Each role with the path as it is spelled."""
    if b"\0" in content:
        return []
    text = os.fsdecode(content)
    kind = syntax.of(path, text)
    found: list[tuple[Role, str]] = []
    if kind is Syntax.PROSE:  # Agents' instructions import other files.
        found += [(Role.SETTING, word) for word in re.findall(r"(?<!\S)@([\w~./-]+\.(?:md|txt))\b", text)]
    elif kind in (Syntax.SHELL, Syntax.FISH):
        found += [(Role.WRITTEN, word) for word in re.findall(rf"\bHISTFILE={_WORD}", text)]
        # An alias or a script may mention any other project, but programs are installed in hidden folders.
        found += [(Role.MENTIONED, word) for word in _mentions(text) if "/." in word or "XDG_" in word]
    else:
        found += [(Role.MENTIONED, word) for word in _mentions(text)]
    if kind is not Syntax.PROSE:
        found += [(Role.SOURCED, word) for word in re.findall(_SOURCED, text)]
        found += [(Role.INTERPRETER, word) for word in re.findall(r"\A#! ?(/\S+)", text)]
    if formats.is_git_config(path):
        found += [(role, word) for role, pattern in _IN_GIT_CONFIG.items() for word in re.findall(pattern, text)]
    if path.endswith(keyrings.SSH_CONFIG):
        for role, pattern in _IN_SSH_CONFIG.items():
            found = [*found, *((role, word) for line in re.findall(pattern, text) for word in line.split())]
    return [(str(role), word.replace("\\", "").replace('"', "")) for role, word in dict.fromkeys(found)]


def _mentions(text: str) -> list[str]:
    code = re.sub(r"(?m)^\s*(?:#|--|//|\" ).*", "", text)
    return [word for word in re.findall(_MENTIONED, code) if not word.startswith(("/usr/", "/bin/", "/etc/", "/dev/"))]
