"""The original tool's markers: bash that appends bubblewrap options to `args`. From options to rules."""

import os
import re

from autoiso.base import paths
from autoiso.base.errors import Refusal, unsupported_policy
from autoiso.policy import patterns
from autoiso.rules import schema
from autoiso.rules.rule import Rule

_BINDS = {"--ro-bind": "read", "--bind": "write", "--dev-bind": "devices"}
_BINDS |= {f"{option}-try": access for option, access in _BINDS.items()}
# Every sandbox has these already, or something as strict.
_IMPLIED = (
    "--die-with-parent --new-session --share-net --unshare-cgroup --unshare-cgroup-try --unshare-ipc --unshare-pid "
    "--unshare-user --unshare-user-try --unshare-uts"
)
_ARITY = dict.fromkeys(_IMPLIED.split(), 0) | dict.fromkeys(_BINDS, 2)
_ARITY |= {"--unshare-net": 0, "--unshare-all": 0, "--setenv": 2, "--chmod": 2}
_ARITY |= dict.fromkeys(("--unsetenv", "--tmpfs", "--dir", "--remount-ro", "--proc", "--dev", "--cap-drop"), 1)
_SCRATCH = ("/tmp", "/run", "/dev/shm")


def is_bash(content: bytes) -> bool:
    return b"args+=" in content and re.search(rb"""(?m)^(?!\s*[\w.]+\s+=)[^#\n]*\bargs\+=\(""", content) is not None


def variables(script: str) -> list[str]:
    """The variables that the script may read."""
    return sorted(set(re.findall(rf"(?:\$\{{?|-v\s+)({schema.VARIABLE_NAME})", script)))


def translate(words: list[str], marker: str, script: str, env: dict[str, str]) -> list[Rule]:
    """`env` holds the variables that the script was given."""
    rules = []
    line_of: dict[str, int] = {}
    for number, line in enumerate(script.split("\n"), 1):
        for word in re.findall(r"--[\w-]+|/[^\s\"')]+", line.partition("#")[0]):
            line_of.setdefault(word, number)
    position = 0
    while position < len(words):
        option = words[position]
        values = words[position + 1 : position + 1 + _ARITY.get(option, 0)]
        line_number = next((line_of[word] for word in [*values, option] if word in line_of), None)
        place = Rule("", None, marker, (line_number,) if line_number else ())
        if option not in _ARITY:
            cause = f"{place.origin()}: the bubblewrap option {option[:60]} has no safe meaning here"
            raise unsupported_policy(cause, "Remove it, or write the marker as TOML.")
        if len(values) < _ARITY[option]:
            raise Refusal(f"{place.origin()}: {option} takes {_ARITY[option]} values", "Add what is missing.")
        if option == "--unshare-all" and "--share-net" in words:
            option = "--share-net"
        rules += [place._replace(key=key, value=value) for key, value in _meaning(option, values, place, env)]
        position += 1 + len(values)
    return rules


def _meaning(option: str, values: list[str], place: Rule, env: dict[str, str]) -> list[tuple[str, object]]:
    if option in ("--setenv", "--unsetenv"):
        name = values[0]
        if not re.fullmatch(schema.VARIABLE_NAME, name):
            raise Refusal(f'{place.origin()}: "{name[:60]}" is not a variable name', "Use letters, digits and _.")
        if option == "--unsetenv":
            return [("env.unset", name)]
        # Passed by name, a secret stays out of what autoiso shows and stores.
        return [("env.pass", name)] if env.get(name) == values[1] else [("env.set", (name, values[1]))]
    if option in ("--unshare-net", "--unshare-all"):
        return [("network.internet", False), ("network.local", False)]
    if not values or option == "--cap-drop" or "" in values:  # An empty path comes from an unset variable.
        return []
    source, path = (_absolute(value, place) for value in (values[0], values[-1]))
    if option in _BINDS:
        return _bind(_BINDS[option], source, path, env)
    if option == "--tmpfs":  # As a way to hide something. Writes there would be lost, so they fail.
        return [] if path in _SCRATCH else [("files.deny", (_literal_pattern(path),))]
    if option == "--remount-ro":
        return [("files.protect", (_literal_pattern(path),))]
    if (option, path) in (("--proc", "/proc"), ("--dev", "/dev")):
        return []
    if option in ("--dir", "--chmod") and paths.is_within(path, paths.home()):
        return [("home.folders", path.replace("$", "$$"))]
    raise unsupported_policy(f"{place.origin()}: {option} {path} has no safe meaning here", "Remove it.")


def _absolute(value: str, place: Rule) -> str:
    return "/" + os.path.normpath(os.path.join(os.path.dirname(place.file), value)).lstrip("/")


def _literal_pattern(path: str) -> str:
    return patterns.escape(path).replace("$", "$$")


def _bind(access: str, source: str, path: str, env: dict[str, str]) -> list[tuple[str, object]]:
    if source == os.devnull and path != source:
        return [("files.deny", (_literal_pattern(path),))]
    if paths.is_within(source, "/dev") and not paths.is_within(source, "/dev/shm"):
        access = "devices"  # A plain bind of a device node cannot be opened.
    elif access == "devices":
        access = "write"
    # The original passed every variable. Pass those that name what is granted.
    names = [n for n, value in env.items() if n != "HOME" and value in (path, os.path.basename(path))]
    names += ["DISPLAY", "XAUTHORITY"] if paths.is_within(path, "/tmp/.X11-unix") else []
    return [(f"bind.{access}", (source, path)), *(("env.pass", name) for name in names)]
