"""Which keys each kind of file takes, and the shape of each key's value."""

import re
from typing import NamedTuple

from autoiso.rules import hosts, keys
from autoiso.rules.keys import Key


class Item(NamedTuple):
    """One entry of a list or a table. With no pattern, it is a whole number."""

    expected: str
    pattern: str = ""  # Editors use it too, so it must mean the same in Python and in JavaScript.
    numbers: range = range(1, 65536)

    def accepts(self, value: object) -> bool:
        if not self.pattern:
            return type(value) is int and value in self.numbers
        if self is _CORES and type(value) is int:
            return value in self.numbers
        if self is _PUBLISHED:
            return _PORT.accepts(value) or (isinstance(value, str) and hosts.address_and_port(value) is not None)
        if self in (_HOST, _EXACT_HOST) and not (isinstance(value, str) and hosts.parse(value)):
            return False
        if self is _HOST:
            return True
        return isinstance(value, str) and re.fullmatch(self.pattern, value) is not None


class Shape(NamedTuple):
    meaning: str
    expected: str
    item: Item | None = None  # It is set if the key takes a list or a table.
    words: tuple[bool | str, ...] = ()  # These are the single values that it takes.
    whole: bool = False  # The list is one rule, and not a rule for each item.
    table: bool = False
    single: bool = False  # It takes one item, and no list of them.


VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PATH = Item("a path of 1 to 4,096 characters", r"[^\x00]{1,4096}")
_PATTERN = Item("a path or gitignore pattern on one line", r"(?!!?\s*$)[^\x00\n\r]{1,4096}")
_PORT = Item("a port from 1 to 65535")
_HOST = Item('a host such as "example.com", "*.example.org" or "example.com:8443"', r"(\*\.)?[\w.:\[\]-]+")
_EXACT_HOST = Item('a host such as "api.example.com" or "localhost:8443"', r"[\w.:\[\]-]+")
_PUBLISHED = Item('a port, or an address and a port such as "0.0.0.0:3000"', r"[0-9a-f.:\[\]]+:\d+")
_VARIABLE = Item('a variable name, with at most one "*"', r"(?=.)\w*\*?\w*")
_STRING = Item("a string", r"[^\x00]{0,65536}")
_PROFILE = Item("a profile's name", r"\w[\w.-]{0,63}")
_PROGRAM = Item("a program's name", r"\w[\w.+-]*")
_FOLDER = Item('a path that starts with "/" or "~/"', r"~|~?/[^\x00]{0,4096}")
_SIZE = Item('a size such as "500MB" or "10GB"', r"[1-9]\d{0,5} ?[MGT]B")
_PROCESSES = Item("a number from 10 to 4194304", numbers=range(10, (1 << 22) + 1))
_CORES = Item('a number of cores, or a share of one such as "50%"', r"[1-9]\d{0,5}%", range(1, 4097))


def _paths(meaning: str) -> Shape:
    return Shape(meaning, 'a list of paths, such as ["~/data"]', _PATH)


def _patterns(meaning: str) -> Shape:
    return Shape(meaning, 'a list of paths or patterns, such as [".env*"]', _PATTERN, whole=True)


def _credential(what: str) -> Shape:
    return Shape(f"Whether the sandbox may use your {what}.", 'true, false or "ask"', words=(True, False, "ask"))


def _variables(meaning: str) -> Shape:
    return Shape(meaning, 'a list of names, such as ["RUST_*"]', _VARIABLE)


def _settings(meaning: str) -> Shape:
    return Shape(meaning, 'a table of strings, such as { NAME = "value" }', _STRING, table=True)


MARKER = {
    Key.USE: Shape("Profiles to apply.", 'a list of profiles, such as ["gui"]', _PROFILE),
    Key.PROJECT: Shape("This folder is one project, whatever repositories it holds.", '"marker"', words=("marker",)),
    Key.READ: _paths("Paths that the sandbox may read."),
    Key.WRITE: _paths("Paths that the sandbox may read and write."),
    Key.DEVICES: _paths("Devices that the sandbox may use."),
    Key.PROTECT: _patterns("What is read-only, even in the project."),
    Key.DENY: _patterns("What is hidden, even in the project."),
    Key.INTERNET: Shape(
        "All of the internet, none, or these hosts.", "true, false or a list of hosts", _HOST, (True, False), whole=True
    ),
    Key.LOCAL: Shape(
        "This machine and its LAN: open, closed, asked for port by port, or these loopback ports.",
        'true, false, "ask" or a list of ports',
        _PORT,
        (True, False, "ask"),
        whole=True,
    ),
    Key.PUBLISH: Shape("Ports inside that the host can reach.", "a list of ports, such as [3000]", _PUBLISHED),
    Key.GIT: _credential("git login for this project's remotes"),
    Key.GH: _credential("gh login"),
    Key.SSH_AGENT: _credential("ssh agent"),
    Key.GPG_AGENT: _credential("gpg agent"),
    Key.ALL_KEYS: _credential("API keys, and logins for package indexes"),
    Key.ENV_PASS: _variables("Variables that keep the host's value."),
    Key.ENV_SET: _settings("Variables to set."),
    Key.MEMORY: Shape("The most memory that the whole sandbox uses.", _SIZE.expected, _SIZE, single=True),
    Key.PROCESSES: Shape(
        "The most processes and threads in the sandbox.", _PROCESSES.expected, _PROCESSES, single=True
    ),
    Key.CPU: Shape("The most processor time that the sandbox uses.", _CORES.expected, _CORES, single=True),
}

MARKER[Key.API_KEY] = Shape("Keys that the broker adds to requests, by variable.", "a table, such as [keys.MY_API_KEY]")
# These are the fields of one of those. Only the person's config can name a command.
KEY_FIELDS = {
    "hosts": Shape("The hosts that get it.", 'a list of hosts, such as ["api.example.com"]', _EXACT_HOST),
    "allow": _credential("key"),
}
KEY_COMMAND = {
    "command": Shape("What prints it on the host.", 'a list of words, such as ["pass", "show", "x"]', _STRING)
}

# The user's config takes these too.
PROFILE = MARKER | {
    **dict.fromkeys(keys.HOME_LISTS, _paths("What comes into the private home.")),
    Key.ONLY_PROJECT: Shape("Nothing but the project is writable.", "true", words=(True,)),
    Key.HOME_LOGINS: _paths("An agent's login files."),
    Key.HOME_PROGRAMS: Shape("Programs that come along.", "a list of programs", _PROGRAM),
    Key.HOME_SET: _settings("Variables that name a path in the private home."),
    Key.HOME_ENV: _variables("Variables that pass, without any password in a URL."),
}

_AGE = Item('an age such as "12h" or "30d"', r"[1-9]\d{0,4} ?[hd]")
# No profile takes these, since a marker can name one.
CONFIG = PROFILE | {
    Key.CHECKPOINT_SIZE: Shape("The most that a repository's checkpoints take.", _SIZE.expected, _SIZE, single=True),
    Key.CHECKPOINT_AGE: Shape("How long a checkpoint is kept.", _AGE.expected, _AGE, single=True),
    Key.CHECKPOINTS_OFF: Shape("Projects in these folders get no checkpoints.", "a list of folders", _FOLDER),
}

# In the administrator's file, these list what may be granted. An empty list allows nothing, so each is one rule.
LIMITS = (Key.READ, Key.WRITE, Key.DEVICES, Key.PUBLISH, Key.ENV_PASS)

ADMIN = {
    **{key: MARKER[key] for key in (Key.DENY, Key.PROTECT, *keys.SWITCHES, *keys.LIMITS)},
    **{key: MARKER[key]._replace(whole=True) for key in LIMITS},
    **{
        key: Shape("Whether it is allowed.", "true or false", words=(True, False))
        for key in Key
        if key.section == "bypass"
    },
    Key.REQUIRE: Shape("Folders that are isolated with or without a marker.", "a list of folders", _FOLDER),
}
