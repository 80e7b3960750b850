"""Checking what new `deny` entries hide, so that none hides nothing in silence."""

import os
import tempfile

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.cli.terminal import show
from autoiso.guard.git import tool
from autoiso.plan.matches import candidates, with_link_targets
from autoiso.plan.plan import Plan
from autoiso.policy import pattern_entries
from autoiso.policy.evaluate import Marker
from autoiso.policy.patterns import DENY, PatternList
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs


def require_hidden(plan: Plan, marker: str, arguments: list[str]) -> None:
    """Refuses unless each existing path among the arguments is hidden, and the project is not."""
    project = plan.location.project
    for typed in arguments:
        for path in map(paths.real, pattern_entries.existing_paths(typed, plan.location.cwd)):
            if project and paths.is_within(project, path):
                raise Refusal(f"denying {typed} would hide the whole project", "Name the files or folders to hide.")
            if not plan.rule_for(DENY, path):
                cause = f"{paths.shorten(marker)}: an exception there keeps {typed} visible"
                raise Refusal(cause, "Remove it with `autoiso edit`.")


def report(plan: Plan, base: str, entries: dict[str, list[str]]) -> None:
    """`entries` holds what was written for each argument of `autoiso deny`."""
    matches = _matches(plan, base, entries)
    linked = with_link_targets(plan).hidden.keys() - plan.hidden.keys()
    hidden = {path for found in matches.values() for path in found if path in linked or plan.rule_for(DENY, path)}
    for typed, written in entries.items():
        named = [paths.real(path) for path in pattern_entries.existing_paths(typed, plan.location.cwd)]
        if typed not in matches:
            show(f"! {typed} is an exception. Where it uncovers a file, it waits for `autoiso trust`.", "yellow")
        elif not matches[typed]:
            show(_matches_nothing(typed), "yellow")
        elif not any(plan.view.showings(path) for path in matches[typed]):
            show(f"! {typed} is outside what the sandbox sees; the rule applies if that is ever granted", "yellow")
        elif hidden.isdisjoint(matches[typed]):
            show(f"! {typed} hides nothing now, because of an exception; see `autoiso edit`", "yellow")
        elif named and len(written) > 1 and matches[typed] - set(named):
            show(f"! {typed} also matches {paths.shorten(min(matches[typed] - set(named)))}", "yellow")
    with tempfile.TemporaryDirectory(prefix="autoiso-") as scratch:
        tracked = tool.tracked_among(plan.location.project, hidden, scratch)
    if tracked:
        show(tool.describe_tracked_denial(tracked), "yellow")


def report_new_entries(plan: Plan, markers: list[Marker]) -> None:
    """Names each entry that `autoiso trust` sees for the first time, if it matches nothing."""
    for marker in markers:
        known = {*rule.texts for rule in marker.stored.approved if rule.key == Key.DENY}
        new = [entry for rule in marker.rules if rule.key == Key.DENY for entry in rule.texts if entry not in known]
        for entry, found in _matches(plan, marker.folder, {entry: [entry] for entry in new}).items():
            if not found:
                show(_matches_nothing(entry), "yellow")


def _matches_nothing(text: str) -> str:
    return f"! {text} matches nothing that exists now; it will hide what matches later"


def _matches(plan: Plan, base: str, entries: dict[str, list[str]]) -> dict[str, set[str]]:
    """The real paths that each group of entries matches now. Exceptions are left out."""
    lists = {
        key: PatternList(Rule(Key.DENY, tuple(written), key), base, Inputs())
        for key, written in entries.items()
        if not written[0].startswith("!")
    }
    found = {
        key: {paths.real(path) for path in each.plain_paths() if os.path.lexists(path)} for key, each in lists.items()
    }
    searching = {key: each for key, each in lists.items() if each.searches()}
    roots = plan.granted_roots
    for path, is_folder in candidates(plan, list(searching.values())):
        for key, each in searching.items():
            if each.match(path, is_folder, roots.root_for(path)):
                found[key].add(paths.real(path))
    return found
