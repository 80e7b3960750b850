"""Starting a shell inside and outside, and naming what differs."""

import os
import re
import subprocess
from typing import NamedTuple

from autoiso.base import paths
from autoiso.home import observe, private_data, startup
from autoiso.launcher import resting
from autoiso.project import programs

_SECONDS = 60
_MOST_NAMED = 5
# After a NUL, each prints a line for every alias and function, with the file that defines it, and for every command.
_COMMANDS = (
    r"""for folder; do for file in "$folder"/*; do [ ! -x "$file" ] || echo "command ${file##*/} $folder"; done; done"""
)
_REPORTS = {
    "bash": r"""builtin printf '\0'; builtin shopt -s extdebug
        for name in $(builtin compgen -a); do builtin echo "alias $name "; done
        for name in $(builtin compgen -A function); do builtin echo "function $(builtin declare -F "$name")"; done
        IFS=:; /bin/sh -c "$1" sh $PATH""",
    "zsh": r"""builtin printf '\0'; builtin zmodload zsh/parameter
        for name in ${(k)aliases}; do builtin print -r "alias $name "; done
        for name in ${(k)functions}; do builtin print -r "function $name $functions_source[$name]"; done
        /bin/sh -c "$1" sh $path""",
    "fish": r"""builtin printf '\0'
        for name in (abbr --list); builtin echo "alias $name "; end
        for name in (functions --all --names); builtin echo "function $name "; end
        /bin/sh -c $argv[2] sh $PATH""",
}
_LACKS_A_TERMINAL = re.compile(r"job control|process group|^autoiso: |^logout$|^exit$")


class Difference(NamedTuple):
    what: str
    fix: str


class _Report(NamedTuple):
    errors: list[str]
    names: dict[tuple[str, str], str]  # By kind and name, this is where each comes from.


def _report(printed: bytes, errors: bytes) -> _Report | None:
    _, has_ended, listed = os.fsdecode(printed).rpartition("\0")
    rows = (re.fullmatch(r"(alias|function|command) (\S+) (?:\d+ )?(.*)", line) for line in listed.splitlines())
    lines = [line for line in os.fsdecode(errors).splitlines() if line.strip() and not _LACKS_A_TERMINAL.search(line)]
    return _Report(lines, {(row[1], row[2]): row[3] for row in rows if row}) if has_ended else None


def differences(program: str) -> list[Difference]:
    """The shell outside runs in a throwaway sandbox too, so that looking at it changes nothing."""
    shell = os.path.basename(program)
    argv = [program, "-lic", _REPORTS[shell], shell, _COMMANDS]
    env = startup.environment() | {"PATH": os.environ.get("PATH", os.defpath)}
    printed = observe.confined(startup.whole_host([]), argv, env, [])
    outside = printed and _report(*printed)
    if not outside:
        what = f"{shell} does not finish starting without a terminal, within {observe.SECONDS} seconds"
        return [
            Difference(what, "Guard the line that waits or replaces the shell with a test for a terminal: [ -t 0 ].")
        ]
    inside = _inside(argv)
    if inside is None:
        return [Difference(f"{shell} does not finish starting inside", f"Run `isolate {shell}` to see where it stops.")]
    return _new_errors(inside, outside) + _missing(inside, outside)


def _inside(argv: list[str]) -> _Report | None:
    try:
        ended = subprocess.run(
            [programs.own("isolate"), *argv],
            cwd=paths.home(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None
    finally:
        resting.end_all("")  # The home folder is no project, and no further pane is coming.
    return _report(ended.stdout, ended.stderr)


def _fix_for(path: str, key: str) -> str:
    if not path.startswith("/"):
        return "Find the file that defines it, and see `autoiso explain --home`."
    if private_data.is_in_store(paths.real(path)) or private_data.is_credential(os.path.basename(path), b""):
        return f'{paths.shorten(path)} stays outside, as a secret. Skip that line inside: [ -n "$ISOLATE_ENV" ] || …'
    return f'Add "{paths.shorten(path)}" to `{key}` under [home] in {paths.shorten(paths.config_dir())}/config.toml.'


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d.]+", "", text)


def _new_errors(inside: _Report, outside: _Report) -> list[Difference]:
    known, found = set(map(_without_numbers, outside.errors)), []
    for line in dict.fromkeys(line for line in inside.errors if _without_numbers(line) not in known):
        named = [path for path in re.findall(r"/[^\s:'\"‘’]+", line) if os.path.exists(path)]  # noqa: RUF001
        found.append(Difference(f"error: {line[:200]}", _fix_for(named[-1] if named else "", "dotfiles")))
    return found


def _missing(inside: _Report, outside: _Report) -> list[Difference]:
    # Some plugins put a random number in the names of their functions.
    generated = {_without_numbers(name) for kind, name in inside.names.keys() - outside.names.keys()}
    by_origin: dict[tuple[str, str], list[str]] = {}
    for (kind, name), origin in sorted(outside.names.items()):
        if (kind, name) not in inside.names and (kind != "function" or _without_numbers(name) not in generated):
            by_origin.setdefault((kind, origin), []).append(name)
    found = []
    for (kind, origin), names in by_origin.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        what = f"missing {kind}: {', '.join(names[:_MOST_NAMED])}{more}"
        found.append(Difference(what, _fix_for(origin, "commands" if kind == "command" else "dotfiles")))
    return found
