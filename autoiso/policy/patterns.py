"""`deny` and `protect` lists: plain paths, and gitignore patterns."""

import os
import re
from collections.abc import Callable
from functools import cached_property

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import globs, pattern_entries
from autoiso.policy.pattern_entries import Pattern as Pattern
from autoiso.project import links
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs

DENY, PROTECT = "deny", "protect"


def _entries(rule: Rule, base: str, inputs: Inputs) -> list[tuple[str, str]]:
    """Each entry with its origin. The value of a flag is read as `autoiso deny` reads its argument."""
    if rule.file != "--deny":
        return [(entry, rule.origin(index)) for index, entry in enumerate(rule.value)]
    arguments = [value.replace("$$", "$") for value in rule.value]
    for typed in arguments:
        inputs.stamp(os.path.join(base, typed))
    return [(entry, rule.file) for typed in arguments for entry in pattern_entries.for_argument(typed, base, base)]


def _real_folder(pattern: Pattern) -> str:
    """An exception follows no link that a sandbox could have planted, since that could point it at a secret."""
    if pattern.negated and links.follow(pattern.folder).planted_link():
        return pattern.folder
    return os.path.realpath(pattern.folder)


class PatternList:
    """One list. As in gitignore, the last match decides, and nothing under a matched folder is excepted."""

    def __init__(self, rule: Rule, base: str, inputs: Inputs) -> None:
        self.action = rule.key.removeprefix("files.")
        self.patterns = [
            pattern
            for entry, origin in _entries(rule, base, inputs)
            for pattern in pattern_entries.read(entry, base, origin, inputs)
        ]
        if self.patterns and all(pattern.negated for pattern in self.patterns):
            raise Refusal(
                f"{rule.origin()}: this {self.action} list has only exceptions, so it covers nothing",
                "Put what it excepts from before it in the list, or write \\! for a name that starts with !."
                f"\n{pattern_entries.HOW_TO_REMOVE}",
            )

    def permissions(self) -> dict[str, str]:
        """An exception is named with what it excepts from, since it reaches no other list."""
        exceptions = [pattern.target for pattern in self.patterns if pattern.negated]
        note = f" except {', '.join(exceptions)}" if len(exceptions) < 9 else f" with exceptions {self._digest}"
        last = max((index for index, pattern in enumerate(self.patterns) if pattern.negated), default=0)
        return {
            f"{self.action} {pattern.target}{note if index < last else ''}": pattern.origin
            for index, pattern in enumerate(self.patterns)
            if not pattern.negated and not pattern.implied
        }

    @property
    def _digest(self) -> str:
        return paths.digest(repr([pattern[:3] for pattern in self.patterns]))[:8]

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], list[tuple[int, str, re.Pattern[str]]]]:
        """Paths and plain names are looked up, so that thousands cost no more than one."""
        exact, regexes = {}, []
        for index, pattern in enumerate(self.patterns):
            folder, glob = pattern.folder, pattern.glob
            if not glob:
                exact[folder] = exact[_real_folder(pattern)] = index
            elif not folder and not globs.has_wildcard(glob):
                exact[globs.unescape(glob)] = index
            else:
                anchor = _real_folder(pattern).rstrip("/") + "/" if folder else ""
                regexes.append((index, anchor, re.compile(globs.path_regex(glob, anchored=bool(folder)))))
        return exact, regexes[::-1]

    def match(self, path: str, is_folder: bool, root: str) -> Pattern | None:
        """The pattern that covers this very entry. Unanchored ones see only the part below `root`."""
        exact, regexes = self._lookups
        name, slash = os.path.basename(path), "/" if is_folder else ""
        best = exact.get(path, -1)
        if root:
            best = max(best, exact.get(name, -1), exact.get(name + slash, -1))
        for index, anchor, regex in regexes:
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
    plain = {globs.unescape(ending) for ending in endings if not globs.has_wildcard(ending)}
    could_match = _any_of({ending for ending in endings if globs.has_wildcard(ending)})
    takes_all = _any_of(parents)

    def pick(folder: str, names: list[str]) -> list[str]:
        if parents and takes_all(folder.rpartition("/")[2]):
            return names
        return [*plain.intersection(names), *filter(could_match, names)]

    return pick


def _any_of(names: set[str]) -> Callable[[str], object]:
    if not names:
        return lambda _: False
    return re.compile("|".join(map(globs.name_regex, names))).fullmatch
