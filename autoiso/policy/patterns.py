"""`deny` and `protect` lists: plain paths, and gitignore patterns."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import expand
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs

DENY, PROTECT = "deny", "protect"
MAX_WILDCARDS = 8  # in one pattern; the cost of a failed match grows with each
_WILDCARD = r"(?<!\\)(?:\\\\)*[*?\[]"


def escape(path: str) -> str:
    return re.sub(r"[*?\[\\ ]|^[!#]", r"\\\g<0>", path)


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text


class Pattern(NamedTuple):
    """`folder` is where it is anchored, or "" for a name at any depth. With no `glob`, it is `folder` itself."""

    folder: str
    glob: str
    negated: bool
    origin: str

    def describe(self) -> str:
        return "!" * self.negated + "/".join(filter(None, [self.folder and paths.shorten(self.folder), self.glob]))


def _patterns(text: str, base: str, origin: str, inputs: Inputs) -> list[Pattern]:
    negated = text.startswith("!")
    written = re.sub(r"(?<!\\) +\Z", "", text[negated:])
    try:
        text = expand.expand(written, inputs, escape)
    except expand.Unset as unset:
        hint = f"Set it, or give a default: ${{{unset}:-path}}. Write $$ for a dollar sign."
        raise Refusal(f"{origin}: ${unset} is not set, so it is unknown what {written} means", hint) from None
    if text.count("*") > MAX_WILDCARDS:
        raise Refusal(f"{origin}: a pattern may have at most {MAX_WILDCARDS} stars", "Split it into several.")
    if text.endswith("\\") and not text.endswith("\\\\"):
        raise Refusal(f"{origin}: {written} ends in a backslash", "Remove it, or double it.")
    is_name = "/" not in text.rstrip("/") and text.rstrip("/") not in ("", ".", "..")
    if is_name or text.startswith("**/"):
        return [Pattern("", text, negated, origin)]
    parts = text.split("/")
    fixed = next((i for i, part in enumerate(parts) if re.search(_WILDCARD, part)), len(parts))
    if negated and fixed == len(parts) and text.endswith("/"):
        fixed -= 2  # Matched as a pattern, the exception is for a folder only. A plain path covers any type.
    start, glob = _unescape("/".join(parts[:fixed])), "/".join(parts[fixed:])
    # In gitignore a leading slash means the marker's folder, and in a path the root. Both apply.
    folders = [f"{base}/{start}", f"/{start}"] if written.startswith("/") else [os.path.join(base, start)]
    if written.startswith("/") and ((glob and not start) or not os.path.lexists(os.path.dirname(f"/{start}"))):
        folders.pop()
    return [Pattern("/" + os.path.normpath(folder).lstrip("/"), glob, negated, origin) for folder in folders]


def _regex(glob: str) -> str:
    """For `fullmatch` on a path that ends in a slash if it is a folder."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    # pathspec has shortcuts for a final * or **, which match a prefix and not one whole entry.
    glob = re.sub(r"(?<![^/])(\*\*?)(/?)\Z", lambda end: f"{'**/' * (end[1] == '**')}?*{end[2]}", glob)
    regex = GitIgnoreBasicPattern("\\" * glob.startswith(("#", "!")) + glob).regex
    return str(regex.pattern) if regex else "(?!)"


class PatternList:
    """One list. As in gitignore, the last match decides, and nothing under a matched folder is excepted."""

    def __init__(self, rule: Rule, base: str, inputs: Inputs) -> None:
        self.action = rule.key.removeprefix("files.")
        self.patterns = [
            pattern
            for index, text in enumerate(rule.value)
            for pattern in _patterns(text, base, rule.origin(index), inputs)
        ]

    def permissions(self) -> dict[str, str]:
        """An exception is named with what it excepts from, since it reaches no other list."""
        exceptions = [pattern.describe()[1:] for pattern in self.patterns if pattern.negated]
        note = f" except {', '.join(exceptions)}" if len(exceptions) < 9 else f" with exceptions {self._digest}"
        last = max((index for index, pattern in enumerate(self.patterns) if pattern.negated), default=0)
        return {
            f"{self.action} {pattern.describe()}{note * (index < last)}": pattern.origin
            for index, pattern in enumerate(self.patterns)
            if not pattern.negated
        }

    @property
    def _digest(self) -> str:
        return paths.digest(repr([pattern[:3] for pattern in self.patterns]))[:8]

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], list[tuple[int, str, re.Pattern[str]]]]:
        """Paths and plain names are looked up, so that thousands cost no more than one."""
        exact, globs = {}, []
        for index, (folder, glob, _, _) in enumerate(self.patterns):
            if not glob:
                exact[folder] = exact[os.path.realpath(folder)] = index
            elif not folder and not re.search(_WILDCARD, glob):
                exact[_unescape(glob)] = index
            else:
                anchor = os.path.realpath(folder).rstrip("/") + "/" if folder else ""
                globs.append((index, anchor, re.compile(_regex("/" * bool(folder) + glob), re.S)))
        return exact, globs[::-1]

    def match(self, path: str, is_folder: bool, root: str) -> Pattern | None:
        """The pattern that covers this very entry. Unanchored ones see only the part below `root`."""
        exact, globs = self._lookups
        name, slash = os.path.basename(path), "/" * is_folder
        best = exact.get(path, -1)
        if root:
            best = max(best, exact.get(name, -1), exact.get(name + slash, -1))
        for index, anchor, regex in globs:
            if index < best:
                break
            start = anchor or (root and root.rstrip("/") + "/")
            if start and path.startswith(start) and regex.fullmatch(path[len(start) :] + slash):
                best = index
                break
        return self.patterns[best] if best >= 0 and not self.patterns[best].negated else None

    def plain_paths(self) -> list[str]:
        """The entries that need no search."""
        named = [pattern.folder for pattern in self.patterns if not pattern.glob and not pattern.negated]
        if not any(pattern.negated for pattern in self.patterns):
            return named
        return [path for path in named if self.match(path, os.path.isdir(path), os.path.dirname(path))]

    def searches(self) -> list[Pattern]:
        return [pattern for pattern in self.patterns if pattern.glob and not pattern.negated]


def name_filter(searches: list[Pattern]) -> Callable[[str, list[str]], list[str]]:
    """Picks from a folder's names those that could match, in one pass for all patterns."""
    endings, parents = set(), set()
    for pattern in searches:
        *_, parent, ending = ["**", *pattern.glob.rstrip("/").split("/")]
        # `folder/*` would pick every name everywhere, so there the folder's name decides.
        if ending == "*" and parent != "**":
            parents.add(parent)
        else:
            endings.add(ending)
    plain = {_unescape(ending) for ending in endings if not re.search(_WILDCARD, ending)}
    could_match = _any_of({ending for ending in endings if re.search(_WILDCARD, ending)})
    takes_all = _any_of(parents)

    def pick(folder: str, names: list[str]) -> list[str]:
        if parents and takes_all(folder.rpartition("/")[2]):
            return names
        return [*plain.intersection(names), *filter(could_match, names)]

    return pick


def _any_of(names: set[str]) -> Callable[[str], object]:
    if not names:
        return lambda _: False
    return re.compile("|".join(_regex(f"/{name.replace('**', '*')}") for name in names), re.S).fullmatch
