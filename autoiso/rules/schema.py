"""The keys of a marker, and the values that each takes."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from autoiso.rules import hosts


class Item(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]


class Key(NamedTuple):
    expected: str
    item: Item | None = None  # if it takes a list or a table
    words: tuple[Any, ...] = ()  # single values that it takes
    whole: bool = False  # the list is one rule, not a rule per item
    table: bool = False


def _text(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PATH = Item("a path of 1 to 4,096 characters", _text(r"[^\0]{1,4096}"))
_PATTERN = Item("a path or gitignore pattern on one line", _text(r"(?!!?\s*\Z)[^\0\n\r]{1,4096}"))
_PORT = Item("a port from 1 to 65535", lambda value: type(value) is int and 0 < value < 65536)
_HOST = Item(
    'a host such as "example.com", "*.example.org" or "example.com:8443"',
    lambda value: isinstance(value, str) and hosts.parse(value) is not None,
)
_VARIABLE = Item('a variable name, with at most one "*"', _text(r"(?=.)\w*\*?\w*"))
_STRING = Item("a string", _text(r"[^\0]{0,65536}"))

_PATHS = Key('a list of paths, such as ["~/data"]', _PATH)
_PATTERNS = Key('a list of paths or patterns, such as [".env*"]', _PATTERN, whole=True)
_CREDENTIAL = Key('true, false or "ask"', words=(True, False, "ask"))
_VARIABLES = Key('a list of names, such as ["RUST_*"]', _VARIABLE)
_SETTINGS = Key('a table of strings, such as { NAME = "value" }', _STRING, table=True)

CREDENTIALS = ("git", "gh", "ssh_agent", "gpg_agent")

KEYS = {
    "use": Key('a list of profiles, such as ["gui"]', Item("a profile's name", _text(r"\w[\w.-]{0,63}"))),
    "project": Key('"marker"', words=("marker",)),
    "files.read": _PATHS,
    "files.write": _PATHS,
    "files.devices": _PATHS,
    "files.protect": _PATTERNS,
    "files.deny": _PATTERNS,
    "network.internet": Key("true, false or a list of hosts", _HOST, (True, False), whole=True),
    "network.local": Key("true, false or a list of ports", _PORT, (True, False), whole=True),
    "network.publish": Key("a list of ports, such as [3000]", _PORT),
    **{f"credentials.{name}": _CREDENTIAL for name in CREDENTIALS},
    "env.pass": _VARIABLES,
    "env.set": _SETTINGS,
}

HOME_LISTS = ("dotfiles", "tools", "commands", "seed", "approvals", "folders", "path")

# Only in profiles and the user's config.
PROFILE_KEYS = KEYS | {
    **{f"home.{name}": _PATHS for name in HOME_LISTS},
    "files.only_project": Key("true", words=(True,)),
    "home.logins": _PATHS,
    "home.programs": Key("a list of programs", Item("a program's name", _text(r"\w[\w.+-]*"))),
    "home.set": _SETTINGS,
    "home.env": _VARIABLES,
}
