"""What one entry of `deny` or `protect` means, and which entries stand for a command-line argument."""

import os
import re
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import expand, globs
from autoiso.state.tickets import Inputs

HOW_TO_REMOVE = "If it has already left the marker, `autoiso trust` drops it."


class Pattern(NamedTuple):
    """`folder` is where it is anchored, or "" for a name at any depth. With no `glob`, it is `folder` itself."""

    folder: str
    glob: str
    negated: bool
    origin: str
    implied: bool = False  # A more literal reading of an entry is enforced, but is not listed as a permission.

    @property
    def target(self) -> str:
        return "/".join(filter(None, [self.folder, self.glob]))

    def describe(self) -> str:
        return f"!{self.target}" if self.negated else self.target


def read(entry: str, base: str, origin: str, inputs: Inputs) -> list[Pattern]:
    """An exception has one reading. Any other entry also matches literally, because hiding more is safe."""
    negated = entry.startswith("!")
    written = re.sub(r"(?<!\\) +\Z", "", entry.removeprefix("!"))
    try:
        text = expand.expand(written, inputs, globs.escape)
    except expand.Unset as unset:
        hint = f"Set it, or give a default: ${{{unset}:-path}}. Write $$ for a dollar sign."
        raise Refusal(f"{origin}: ${unset} is not set, so it is unknown what {written} means", hint) from None
    rooted = written.startswith("/")
    literal = expand.expand(entry, inputs)
    try:
        places = [*_places(each, base, rooted, negated) for each in globs.alternatives(text)]
    except globs.BadPattern as fault:
        path = os.path.join(base, literal)
        if negated or not os.path.lexists(path):
            hint = f"Correct it, or put a backslash before a character that is part of a name.\n{HOW_TO_REMOVE}"
            raise Refusal(f'{origin}: the pattern "{entry[:100]}" {fault}', hint) from None
        places = [(_normal(path), "")]
    found = [Pattern(folder, glob, negated, origin) for folder, glob in places]
    if not negated:
        more = [place for place in _literal_places(entry, text, literal, base) if place not in places]
        found += [Pattern(folder, glob, False, origin, implied=True) for folder, glob in more]
    return found


def _literal_places(entry: str, text: str, literal: str, base: str) -> list[tuple[str, str]]:
    readings = [text, globs.escape(literal)]
    if "*" in literal:  # In `app/[id]/*.json`, only the star is meant as a wildcard.
        readings.append("*".join(map(globs.escape, literal.split("*"))))
    if "$" in entry:
        readings.append(globs.escape(entry))
    places = []
    for reading in dict.fromkeys(readings):
        try:
            places += _places(reading, base, entry.startswith("/"), False)
        except globs.BadPattern:
            continue
    if ".." in literal.split("/"):
        places.append((_as_opened(os.path.join(base, literal)), ""))
    return list(dict.fromkeys(places))


def _places(text: str, base: str, rooted: bool, negated: bool) -> list[tuple[str, str]]:
    """The folder and the glob of each pattern that `text`, which has no more braces to expand, comes to."""
    if not text:
        raise globs.BadPattern("is empty, or has an empty alternative")
    parts = text.split("/")
    if _is_name(text) or text.startswith("**/"):
        return [("", _glob(parts))]
    fixed = next((i for i, part in enumerate(parts) if globs.has_wildcard(part)), len(parts))
    if negated and fixed == len(parts) and text.endswith("/"):
        fixed -= 2  # Matched as a pattern, the exception is for a folder only. A plain path covers any type.
    if (len(text) - len(text.rstrip("\\"))) % 2:
        raise globs.BadPattern("ends in a backslash")
    start, glob = globs.unescape("/".join(parts[:fixed])), _glob(parts[fixed:])
    if not rooted:
        return [(_normal(os.path.join(base, start)), glob)]
    # In gitignore a leading slash means the marker's folder, and in a path the root. Both apply.
    folders = [f"{base}/{start}"] if glob and not start else [f"{base}/{start}", f"/{start}"]
    return [(_normal(folder), glob) for folder in folders]


def _glob(parts: list[str]) -> str:
    glob = "/".join(part for part in parts if part not in ("", "."))
    globs.check(glob)
    return f"{glob}/" if glob and parts[-1] in ("", ".") else glob


def _is_name(text: str) -> bool:
    name = text.rstrip("/")
    return "/" not in name and name not in ("", ".", "..")


def _normal(path: str) -> str:
    return "/" + os.path.normpath(path).lstrip("/")


def _as_opened(path: str) -> str:
    """The normal path of what the kernel would open: `link/..` is the parent of the link's target."""
    before, dots, after = f"{path}/".rpartition("/../")
    return _normal(f"{paths.real(before + dots)}/{after}" if dots else path)


def for_path(path: str, base: str = "") -> str:
    """The entry that names an absolute path and nothing else, in a marker whose folder is `base`."""
    if base and paths.is_within(path, base):
        return "." + expand.quote(globs.escape(path[len(base.rstrip("/")) :]))
    if paths.shorten(path) != path:
        return "~" + expand.quote(globs.escape(paths.shorten(path)[1:]))
    return expand.quote(globs.escape(path))


def existing_paths(typed: str, cwd: str) -> list[str]:
    """The paths that an argument names if it is taken literally."""
    spellings = dict.fromkeys([typed, os.path.expanduser(typed)])
    named = [_as_opened(os.path.join(cwd, spelling)) for spelling in spellings if spelling]
    return [path for path in named if os.path.lexists(path)]


def for_argument(typed: str, cwd: str, base: str, project: str = "") -> list[str]:
    """The entries for an argument of `autoiso deny` or `--deny`. Names are searched for in `project`."""
    existing = existing_paths(typed, cwd)
    pattern = _as_pattern(typed, cwd, base)
    if not existing:
        return [pattern]
    entries = []
    name = typed.rstrip("/")
    if not any(map(os.path.isdir, existing)):
        typed = name  # With its slash, the name would match only a folder.
    if _is_name(typed) and name not in (".git", "~"):
        entries.append(expand.quote(globs.escape(typed)))
    for path in existing:
        is_searched = bool(project) and paths.is_within(cwd, project) and ".git" not in path.split("/")
        if not entries or not is_searched or os.path.islink(path):
            entries += [for_path(path, base), for_path(paths.real(path), base)]
    # A sandbox can create a file named `*.pem`, so a name that is also a pattern keeps both meanings.
    # A lone star is left out, since as a pattern it would hide the whole project.
    if not typed.startswith("!") and name.strip("*") and _is_valid_pattern(typed):
        entries.append(pattern)
    return list(dict.fromkeys(entries))


def _is_valid_pattern(typed: str) -> bool:
    try:
        choices = globs.alternatives(typed)
        for choice in choices:
            _places(choice, "/", False, False)
    except globs.BadPattern:
        return False
    return len(choices) > 1 or globs.has_wildcard(typed)


def _as_pattern(typed: str, cwd: str, base: str) -> str:
    """A name applies at any depth. Anything else starts at the working directory."""
    text = typed.removeprefix("!")
    sign = "!" if text != typed else ""
    if not text or (_is_name(text) and text.rstrip("/") != "~") or text.startswith("**/"):
        return sign + expand.quote(text)
    parts = os.path.expanduser(text).split("/")
    fixed = next((i for i, part in enumerate(parts) if re.search(r"[*?\[{\\]", part)), len(parts))
    start = "".join(f"{part}/" for part in parts[:fixed])
    folder = for_path(_as_opened(os.path.join(cwd, start)), base)
    if fixed == len(parts):
        return sign + folder
    return f"{sign}{folder.rstrip('/')}/{expand.quote('/'.join(parts[fixed:]))}"
