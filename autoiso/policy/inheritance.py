"""The restrictions that a linked worktree has from its main checkout's markers."""

from autoiso.base import paths
from autoiso.rules import keys
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule


def for_worktree(rules: list[Rule], marker_folder: str, main: str) -> list[Rule]:
    """The lists of a marker above the main checkout, as far as they name paths in it, spelled from its top."""
    if not paths.is_within(main, marker_folder):
        return []
    way = f"{main[len(marker_folder) :].lstrip('/')}/"
    starts = (way, f"./{way}", f"/{way}", f"{main}/", f"{paths.shorten(main)}/")
    found = []
    for rule in rules:
        if rule.key in (Key.DENY, Key.PROTECT):
            inner = [f"./{text[len(start) :]}" for text in rule.texts for start in starts if text.startswith(start)]
            found += [rule._replace(value=tuple(inner), lines=rule.lines[:1] * len(inner))] if inner else []
    return found


def without_overridden(granted: list[Rule], inner: list[Rule]) -> list[Rule]:
    """An approved switch of an inner marker replaces an outer one's, here as in the main checkout."""
    overridden = {rule.key for rule in inner if rule.key in keys.SWITCHES}
    return [rule for rule in granted if rule.key not in overridden]
