"""What the person approved of each marker, and the restrictions that it once had."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.rules.keys import RESTRICTING, Key
from autoiso.rules.rule import Rule
from autoiso.state import path_sets

FORMAT = 1
_MAX_RECORD = 64 << 20


class Record(NamedTuple):
    approved: tuple[Rule, ...] = ()  # These apply in full.
    held: tuple[Rule, ...] = ()  # These were seen or once approved, and only take away.
    digest: str = ""  # An approved bash marker has one.
    approved_at: int = 0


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
        known = {key.value for key in Key}
        if stored["format"] > FORMAT or any(rule[0] not in known for rule in stored["approved"] + stored["held"]):
            raise Refusal(f"{file}: was written by a newer autoiso", "Upgrade autoiso.")
        approved, held = (tuple(map(Rule.from_plain, stored[name])) for name in ("approved", "held"))
        return Record(approved, held, str(stored["digest"]), int(stored["approved_at"]))
    except ValueError, LookupError, TypeError:
        hint = f"Run `autoiso trust` in {os.path.dirname(marker)} to approve the marker afresh."
        raise Damaged(f"{file}: the approval of {marker} is damaged", hint) from None


class Damaged(Refusal):
    """It may have held restrictions, so it cannot be read as empty."""


def save(marker: str, record: Record) -> None:
    """Stores the record of a marker that marks its folder."""
    folder = os.path.dirname(marker)
    path_sets.MARKED.add(folder)
    whole = any(rule.key is Key.PROJECT for rule in record.approved)
    if not whole:
        path_sets.WHOLE.discard(folder)
    share(marker, record)
    if whole:
        path_sets.WHOLE.add(folder)


def share(marker: str, record: Record) -> None:
    """Store a record without marking the marker's folder."""
    stored = {"format": FORMAT, "marker": marker, **record._asdict()}
    files.write(record_file(marker), json.dumps(stored).encode())


def follow(move: Move) -> None:
    """Restrictions go along with a marker. Grants need approval again, since a relative path now leads elsewhere."""
    folder = f"{paths.state_dir()}/approvals"
    with lock():
        for name in files.names(folder):
            with suppress(ValueError, LookupError, TypeError, Refusal):  # A launch at its own marker reports damage.
                marker = json.loads(files.read(f"{folder}/{name}", _MAX_RECORD) or b"")["marker"]
                if move(marker) != marker:
                    earlier, own = load(marker), load(move(marker))
                    rules = (*earlier.approved, *earlier.held, *own.held)
                    held = {rule.statement: rule for rule in rules if rule.key in RESTRICTING}
                    store = save if os.path.dirname(marker) in path_sets.MARKED else share
                    store(move(marker), own._replace(held=tuple(held.values())))


def forget(marker: str) -> None:
    folder = os.path.dirname(marker)
    path_sets.WHOLE.discard(folder)
    files.remove(record_file(marker))
    path_sets.COLLECTIONS.discard(folder)
    path_sets.MARKED.discard(folder)
    if files.exists(note := f"{folder}/{paths.MARKER_NOTE}"):
        files.remove(note)
