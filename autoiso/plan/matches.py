"""What the patterns of `deny` and `protect` match at this moment, for the commands that report on them."""

import os
from collections.abc import Iterator

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.linux import walk
from autoiso.plan.plan import Plan
from autoiso.policy.patterns import DENY, PatternList, name_filter


def candidates(plan: Plan, lists: list[PatternList]) -> Iterator[tuple[str, bool]]:
    """Each path that the sandbox sees and whose name could match, and whether it is a folder."""
    searches = [*each.searches() for each in lists]
    pick = name_filter(searches)
    for top in plan.search_tops(searches):
        yield top, os.path.isdir(top)
        try:
            for folder in walk.walk(top):
                folder.entries.pop(".git", None)
                for name in pick(folder.path, list(folder.entries)):
                    yield f"{folder.path}/{name}", folder.entries[name]
        except walk.TooLarge:
            cause = f"the patterns would have to search more than {walk.MAX_ENTRIES:,} entries under {top}"
            raise Refusal(cause, 'Name paths instead ("./.env"), or deny the large folders.') from None


def with_link_targets(plan: Plan) -> Plan:
    """A pattern that matches a link covers its target, which only a search can show."""
    hidden, frozen, roots = dict(plan.hidden), dict(plan.frozen), plan.granted_roots
    for path, _ in candidates(plan, list(plan.policy.pattern_lists)):
        if os.path.islink(path):
            for action, pattern in plan.rules_at(path, False, roots.root_for(path)).items():
                covered = hidden if action is DENY else frozen
                covered[paths.real(path)] = f"{pattern.origin}, through the link {paths.shorten(path)}"
    return plan._replace(hidden=hidden, frozen=frozen)
