"""The original tool's markers: bash that appends bubblewrap options to `args`. From options to rules."""

import os
import re
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal, unsupported_policy
from autoiso.policy import expand, globs
from autoiso.rules import schema
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule, RuleValue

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
    named = re.findall(rf"(?:\$\{{?#?|-v\s+)({schema.VARIABLE_NAME})", script)
    arithmetic = " ".join(re.findall(r"\(\((.*?)\)\)", script))
    return sorted({*named, *re.findall(schema.VARIABLE_NAME, arithmetic)})


class _Option(NamedTuple):
    name: str
    values: list[str]
    place: Rule

    @property
    def source(self) -> str:
        return _absolute(self.values[0], self.place)

    @property
    def path(self) -> str:
        return _absolute(self.values[-1], self.place)

    @property
    def hides(self) -> bool:
        return self.name == "--tmpfs" or (self.name in _BINDS and self.source == os.devnull != self.path)

    @property
    def grants(self) -> bool:
        return self.name in _BINDS and not self.hides


def translate(words: list[str], marker: str, script: str, env: dict[str, str]) -> list[Rule]:
    """`env` holds the variables that the script was given."""
    options = _without_overridden(_parse(words, marker, script))
    return [
        option.place._replace(key=key, value=value)
        for index, option in enumerate(options)
        for key, value in _meaning(option, options, index, env)
    ]


def _parse(words: list[str], marker: str, script: str) -> list[_Option]:
    options = []
    line_of: dict[str, int] = {}
    for number, line in enumerate(script.split("\n"), 1):
        for word in re.findall(r"--[\w-]+|/[^\s\"')]+", line.partition("#")[0]):
            line_of.setdefault(word, number)
    position = 0
    while position < len(words):
        name = words[position]
        values = words[position + 1 : position + 1 + _ARITY.get(name, 0)]
        position += 1 + len(values)
        line_number = next((line_of[word] for word in [*values, name] if word in line_of), None)
        place = Rule(Key.USE, "", marker, (line_number,) if line_number else ())
        if name not in _ARITY:
            cause = f"{place.origin()}: the bubblewrap option {name[:60]} has no safe meaning here"
            raise unsupported_policy(cause, "Remove it, or write the marker as TOML.")
        if len(values) < _ARITY[name]:
            raise Refusal(f"{place.origin()}: {name} takes {_ARITY[name]} values", "Add what is missing.")
        if name in _BINDS and name.endswith("-try") and not any(values):
            continue  # bubblewrap skips this too, as a source that does not exist.
        if "" in values and name != "--setenv":
            raise Refusal(f"{place.origin()}: {name} has an empty value", "Set the variable, or test it first with -n.")
        options.append(_Option(name, values, place))
    return options


def _without_overridden(options: list[_Option]) -> list[_Option]:
    """As in bubblewrap, a later option replaces an earlier one. A restriction yields only to a bind of its own path."""
    kept = []
    variables_seen: set[str] = set()
    covered: set[str] = set()  # Later mounts lie on these paths.
    uncovered: set[str] = set()  # Later binds show the host's files at these paths.
    emptied: set[str] = set()
    shares_network = False
    for option in reversed(options):
        if option.name in ("--setenv", "--unsetenv"):
            if option.values[0] in variables_seen:
                continue
            variables_seen.add(option.values[0])
        elif option.name == "--share-net":
            shares_network = True
        elif option.name == "--unshare-all" and shares_network:
            continue
        elif option.hides or option.name == "--dev":
            if option.path in uncovered:
                continue
            emptied.add(option.path)
        elif option.grants:
            lineage = paths.lineage(option.path)
            is_protection = _BINDS[option.name] == "read" and option.source == option.path
            if not emptied.isdisjoint(lineage) or (not is_protection and not covered.isdisjoint(lineage)):
                continue
            if not option.name.endswith("-try") or os.path.exists(option.source):
                covered.add(option.path)
            if option.source == option.path:
                uncovered.add(option.path)
        kept.append(option)
    return kept[::-1]


def _meaning(option: _Option, options: list[_Option], index: int, env: dict[str, str]) -> list[tuple[Key, RuleValue]]:
    name, values, origin = option.name, option.values, option.place.origin()
    if name in ("--setenv", "--unsetenv"):
        variable = values[0]
        if not re.fullmatch(schema.VARIABLE_NAME, variable):
            raise Refusal(f'{origin}: "{variable[:60]}" is not a variable name', "Use letters, digits and _.")
        if name == "--unsetenv":
            return [(Key.ENV_UNSET, variable)]
        # A secret that is passed by name stays out of what autoiso shows and stores.
        return [(Key.ENV_PASS, variable)] if env.get(variable) == values[1] else [(Key.ENV_SET, (variable, values[1]))]
    if name in ("--unshare-net", "--unshare-all"):
        return [(Key.INTERNET, False), (Key.LOCAL, False)]
    if not values or name == "--cap-drop":  # Every sandbox drops all capabilities.
        return []
    path = option.path
    if option.grants:
        return _bind(_BINDS[name], option.source, path, env)
    if name == "--tmpfs" and path != "/":
        return _tmpfs(option, options[index + 1 :])
    if name in _BINDS:
        return [(Key.DENY, (literal_entry(path),))]
    if name == "--remount-ro":
        return _remount(option, options)
    if (name, path) in (("--proc", "/proc"), ("--dev", "/dev")):
        return []
    if name == "--chmod" and not re.fullmatch("0*7[0-7][0-7]", values[0]):
        cause = f"{origin}: --chmod {values[0][:60]} would take rights from the owner, which is not enforced here"
        raise unsupported_policy(cause, "Use --tmpfs to hide the path, or --remount-ro to protect it.")
    if name in ("--dir", "--chmod") and paths.is_within(path, paths.home()):
        return [(Key.HOME_FOLDERS, expand.quote(path))]
    raise unsupported_policy(f"{origin}: {name} {path} has no safe meaning here", "Remove it.")


def _tmpfs(option: _Option, later: list[_Option]) -> list[tuple[Key, RuleValue]]:
    """A tmpfs is taken as a way to hide something. Writes there would be lost, so they fail."""
    path, folder = option.path, os.path.dirname(option.place.file)
    if path in _SCRATCH:
        return []  # Every sandbox has its own.
    shown = [each.path for each in later if each.grants and each.source == each.path]
    shown = [each for each in shown if paths.is_within(each, path)]
    if paths.is_within(paths.home(), paths.real(path)):
        is_shown = any(paths.is_within(folder, each) or paths.is_within(each, folder) for each in shown)
        if paths.is_within(folder, path) and not is_shown:
            cause = f"{option.place.origin()}: --tmpfs {path} would hide the project"
            raise Refusal(cause, 'Add --bind "$PWD" "$PWD" after it, or remove it: the home inside is private anyway.')
        return []  # The private home takes its place.
    if not shown:
        return [(Key.DENY, (literal_entry(path),))]
    entries = [f"{literal_entry(path)}/**"]
    for each in shown:
        entries += [f"!{literal_entry(step)}" for step in paths.lineage(each) if len(step) > len(path)]
        entries.append(f"!{literal_entry(each)}/**")
    return [(Key.DENY, tuple(entries))]


def _remount(option: _Option, options: list[_Option]) -> list[tuple[Key, RuleValue]]:
    """bubblewrap leaves the mounts below the path writable, while `protect` covers them all."""
    path = option.path
    writable = [each.path for each in options if each.grants and _BINDS[each.name] != "read"]
    if below := [each for each in writable if each != path and paths.is_within(each, path)]:
        cause = f"{option.place.origin()}: --remount-ro {path} would also make {below[0]} read-only"
        raise unsupported_policy(cause, "Remove it, or bind the folder with --ro-bind first.")
    return [(Key.PROTECT, (literal_entry(path),))]


def _absolute(value: str, place: Rule) -> str:
    return "/" + os.path.normpath(os.path.join(os.path.dirname(place.file), value)).lstrip("/")


def literal_entry(path: str) -> str:
    return expand.quote(globs.escape(path))


def _bind(access: str, source: str, path: str, env: dict[str, str]) -> list[tuple[Key, RuleValue]]:
    if paths.is_within(source, "/dev") and not paths.is_within(source, "/dev/shm"):
        access = "devices"  # A plain bind of a device node cannot be opened.
    elif access == "devices":
        access = "write"
    # The original tool passed every variable, so a script relies on those that name what it grants.
    names = [name for name, value in env.items() if name != "HOME" and value in (path, os.path.basename(path))]
    if paths.is_within(path, "/tmp/.X11-unix"):
        names += ["DISPLAY", "XAUTHORITY"]
    return [(Key(f"bind.{access}"), (source, path)), *((Key.ENV_PASS, name) for name in names)]
