"""Keeping the store within its budget. What a sandbox churns out goes before any state at which a command began."""

import time

from autoiso.checkpoints import snapshot
from autoiso.checkpoints.store import Checkpoint, Kind, Mark, Store
from autoiso.policy.model import CheckpointBudget

_HOUR, _DAY = 3600, 86400
# Up to each age, one checkpoint is kept for each period of this length.
_PERIODS = ((600, 1), (_HOUR, 120), (_DAY, 1800), (7 * _DAY, 6 * _HOUR))
# The rest of the budget is kept for the state before the next command.
_SHARE_OF_LATER = 0.75
_SPARE_DISK = 500_000_000


def room(store: Store, budget: CheckpointBudget, kind: Kind) -> int:
    limit = budget.size * (1 if kind is Kind.START else _SHARE_OF_LATER)
    free = store.free_on_disk()
    # Everything is written twice, first to the log.
    return int(min(limit - store.used(), max(free - _SPARE_DISK, free / 10) / 2))


def _removable(store: Store) -> list[Checkpoint]:
    """Oldest first."""
    every = store.checkpoints(of_all_worktrees=True)[::-1]
    newest = {each.tree: str(each.id) for each in every}
    kept = {*newest.values(), *store.marks_of_all(Mark.RUN, Mark.UNDOING)}
    return [each for each in every if not each.name and str(each.id) not in kept]


def is_due(store: Store) -> bool:
    return time.time() - float(store.mark(Mark.THINNED) or 0) > 600


def by_age(store: Store, budget: CheckpointBudget) -> None:
    now, seen, unwanted = time.time(), set(), []
    for each in _removable(store):
        age = now - each.time
        period = next((length for most, length in _PERIODS if age < most), _DAY)
        slot = (each.tree, each.kind, period, each.time // period)
        is_spared = period == 1 or (each.kind == Kind.START and age < _DAY)
        if age > budget.seconds or (slot in seen and not is_spared):
            unwanted.append(each)
        seen.add(slot)
    store.set_mark(Mark.THINNED, now)
    if unwanted:
        _drop(store, unwanted)


def make_room(store: Store, budget: CheckpointBudget, kind: Kind) -> bool:
    """Returns whether it has dropped anything. A full disk is no reason to."""
    if room(store, budget, kind) >= room(store, budget._replace(size=1 << 62), kind):
        return False
    removable = _removable(store)
    candidates = [each for each in removable if each.kind == Kind.LATER] or (removable if kind is Kind.START else [])
    if candidates:
        _drop(store, candidates[: len(candidates) // 2 + 1])
    return bool(candidates)


def _drop(store: Store, unwanted: list[Checkpoint]) -> None:
    store.drop(unwanted)
    wanted: set[str] = set()
    tables = set()
    nodes = {each.root for each in store.checkpoints(of_all_worktrees=True)} | store.marks_of_all(Mark.HEAD)
    waiting = list(nodes)
    while waiting:
        node = snapshot.get_node(store, waiting.pop())
        tables.add(node.files)
        below = {entry.content for entry in node.folders.values() if entry.content} - nodes
        nodes |= below
        waiting += below
    for table in tables:
        for entry in snapshot.get_files(store, table).values():
            wanted.update(entry.content.split() if entry.content and not entry.is_link else ())
    store.keep_only(wanted | tables | nodes)
