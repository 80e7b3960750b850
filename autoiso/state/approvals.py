"""What the person approved of each marker, and the ratchet that keeps its restrictions."""

import json
import os
import time
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.policy import switches
from autoiso.policy.merge import RESTRICTING
from autoiso.rules.rule import Rule
from autoiso.state import path_sets

FORMAT = 1
_MAX_RECORD = 64 << 20


class Record(NamedTuple):
    approved: tuple[Rule, ...] = ()  # apply in full
    held: tuple[Rule, ...] = ()  # were seen or once approved; they only take away
    digest: str = ""  # of an approved bash marker
    approved_at: int = 0

    def after_seeing(self, current: list[Rule]) -> "Record":
        """The ratchet. A grant that leaves the marker needs approval to return; a restriction stays."""
        approved = {rule.statement for rule in self.approved}
        present = {rule.statement for rule in current}
        # An edited switch keeps its approved value, and the new one caps that.
        edited = {rule.key for rule in current if rule.key in switches.KEYS and rule.statement not in approved}
        withdrawn = [rule for rule in self.approved if rule.statement not in present and rule.key not in edited]
        unapproved = [rule for rule in current if rule.statement not in approved]
        held = {r.statement: r for r in [*self.held, *withdrawn, *unapproved] if r.key.startswith(RESTRICTING)}
        # A list that has only grown makes its earlier self redundant.
        for rule in current:
            if rule.key in ("files.deny", "files.protect"):
                held = {s: r for s, r in held.items() if r is rule or r.key != rule.key or not _implies(rule, r)}
        kept = [rule for rule in current if rule.statement in approved]
        kept += [rule for rule in self.approved if rule.key in edited]
        return self._replace(approved=tuple(kept), held=tuple(held.values()))


def _implies(longer: Rule, shorter: Rule) -> bool:
    start, rest = longer.value[: len(shorter.value)], longer.value[len(shorter.value) :]
    return start == shorter.value and not any(text.startswith("!") for text in rest)


def approval(rules: list[Rule], script_digest: str = "") -> Record:
    return Record(tuple(rules), (), script_digest, time.time_ns())


def record_file(marker: str) -> str:
    return f"{paths.state_dir()}/approvals/{paths.digest(marker)}.json"


def lock() -> files.Lock:
    return files.Lock(paths.state_dir(), "approvals")


def load(marker: str) -> Record:
    file = record_file(marker)
    content = files.read(file, _MAX_RECORD)
    if content is None:
        return Record()
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise Refusal(f"{file}: was written by a newer autoiso", "Upgrade autoiso.")
        approved, held = (tuple(map(Rule.from_json, stored[name])) for name in ("approved", "held"))
        return Record(approved, held, str(stored["digest"]), int(stored["approved_at"]))
    except (ValueError, KeyError, TypeError):
        hint = f"Run `autoiso trust` in {os.path.dirname(marker)} to approve the marker afresh."
        raise Damaged(f"{file}: the approval of {marker} is damaged", hint) from None


class Damaged(Refusal):
    """It may have held restrictions, so it cannot be read as empty."""


def save(marker: str, record: Record) -> None:
    """For a marker that marks its folder."""
    folder = os.path.dirname(marker)
    path_sets.MARKED.add(folder)
    whole = any(rule.key == "project" for rule in record.approved)
    if not whole:
        path_sets.WHOLE.discard(folder)
    share(marker, record)
    if whole:
        path_sets.WHOLE.add(folder)


def share(marker: str, record: Record) -> None:
    """Store a record without marking the marker's folder."""
    stored = {"format": FORMAT, "marker": marker, **record._asdict()}
    files.write(record_file(marker), json.dumps(stored).encode())


def forget(marker: str) -> None:
    folder = os.path.dirname(marker)
    path_sets.WHOLE.discard(folder)
    files.remove(record_file(marker))
    path_sets.COLLECTIONS.discard(folder)
    path_sets.MARKED.discard(folder)
