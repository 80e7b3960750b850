"""`deny` and `protect` lists: plain paths, and gitignore patterns."""

import os
import re
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import globs, pattern_entries
from autoiso.policy.pattern_entries import Pattern as Pattern
from autoiso.project import links
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs


class Action(StrEnum):
    DENY = "deny"
    PROTECT = "protect"


DENY, PROTECT = Action.DENY, Action.PROTECT


def _entries(rule: Rule, base: str, inputs: Inputs) -> list[tuple[str, str]]:
    """Each entry with its origin. The value of a flag is read as `autoiso deny` reads its argument."""
    if rule.file != "--deny":
        return [(entry, rule.origin(index)) for index, entry in enumerate(rule.texts)]
    arguments = [value.replace("$$", "$") for value in rule.texts]
    for typed in arguments:
        inputs.stamp(os.path.join(base, typed))
    return [(entry, rule.file) for typed in arguments for entry in pattern_entries.for_argument(typed, base, base)]


def _real_folder(pattern: Pattern) -> str:
    """An exception follows no link that a sandbox could have planted, since that could point it at a secret."""
    if pattern.negated and links.follow(pattern.folder).planted_link():
        return pattern.folder
    return paths.real(pattern.folder)


class PatternList:
    """One list. As in gitignore, the last match decides, and nothing under a matched folder is excepted."""

    def __init__(self, rule: Rule, base: str, inputs: Inputs) -> None:
        self.action = Action(rule.key.word)
        self.patterns = [
            *pattern_entries.read(entry, base, origin, inputs) for entry, origin in _entries(rule, base, inputs)
        ]
        if self.patterns and all(pattern.negated for pattern in self.patterns):
            raise Refusal(
                f"{rule.origin()}: this {self.action} list has only exceptions, so it covers nothing",
                "Put what it excepts from before it in the list, or write \\! for a name that starts with !."
                f"\n{pattern_entries.HOW_TO_REMOVE}",
            )

    def identity(self) -> str:
        return repr((self.action.value, [(each.folder, each.glob, each.negated) for each in self.patterns]))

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
    return re.compile("|".join(globs.path_regex(name.replace("**", "*"), anchored=True) for name in names)).fullmatch
