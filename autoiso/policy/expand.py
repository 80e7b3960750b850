"""`~` and `$VAR` in paths."""

import os
import re
from collections.abc import Callable

from autoiso.base import paths
from autoiso.state.tickets import Inputs

_VARIABLE = r"\$(?:\$|(\w+)|\{(\w+)(?::-([^}]*))?\}|'\\x(?!00)([0-9a-f]{2})')"
_XDG_DEFAULTS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "XDG_CACHE_HOME": "~/.cache",
}


class Unset(Exception):
    """The variable named by the argument has no value."""


def expand(text: str, inputs: Inputs, escape: Callable[[str], str] = str) -> str:
    r"""`$$` is a dollar sign and `$'\x0a'` a byte. `escape` is applied to what a variable or `~` stands for."""

    def replace(match: re.Match[str]) -> str:
        if match[4]:
            return os.fsdecode(bytes.fromhex(match[4]))
        name = match[1] or match[2]
        if name is None:
            return "$"
        value = paths.home() if name == "HOME" else inputs.variable(name)
        if value:
            return escape(value)
        default = match[3] or _XDG_DEFAULTS.get(name)
        if default is None:
            raise Unset(name)
        return expand(default, inputs, escape)

    home = ""
    if text == "~" or text.startswith("~/"):
        home, text = escape(paths.home()), text[1:]
    return home + (re.sub(_VARIABLE, replace, text) if "$" in text else text)


def absolute(text: str, base: str, inputs: Inputs) -> str:
    return "/" + os.path.normpath(os.path.join(base, expand(text, inputs))).lstrip("/")


def literal(path: str) -> str:
    """How a marker spells this absolute path."""
    return quote(paths.shorten(path))


def quote(text: str) -> str:
    """The spelling that expands to `text`. A marker is UTF-8, and holds each entry on one line."""
    return re.sub("[\n\r\udc80-\udcff]", lambda char: f"$'\\x{os.fsencode(char[0]).hex()}'", text.replace("$", "$$"))
