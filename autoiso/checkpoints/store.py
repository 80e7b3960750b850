"""The database of checkpoints. A transaction makes each of them whole or absent, whatever ends its writer."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.state.checkpoint_places import Place

FORMAT = 1
CHUNK = 1 << 20
_BUSY_SECONDS = 600
_TABLES = """
create table if not exists objects (hash text not null unique, data blob not null);
create table if not exists checkpoints (id integer primary key autoincrement, tree text, time integer, root text,
    kind text, command text, name text, added integer, changed integer, removed integer);
create table if not exists marks (tree text, name text, value text, primary key (tree, name));
"""


class Kind(StrEnum):
    START = "start"  # A command or an undo began in this state.
    LATER = "later"


class Mark(StrEnum):
    HEAD = "head"  # This is the root of the newest scan, which may differ from every checkpoint in trifles.
    COMPARED = "compared"  # This root has nothing that the newest checkpoint lacks.
    RUN = "run"  # This is the checkpoint at which the last command began.
    UNDOING = "undoing"  # An undo to this checkpoint has not finished.
    THINNED = "thinned"


class Checkpoint(NamedTuple):
    id: int
    tree: str
    time: int
    root: str
    kind: str
    command: str
    name: str
    added: int
    changed: int
    removed: int


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Store:
    def __init__(self, place: Place) -> None:
        self.place = place
        files.make_private_dirs(place.store)
        with self._explained():
            self.db = sqlite3.connect(f"{place.store}/store.db", timeout=_BUSY_SECONDS, isolation_level=None)
            version = self.db.execute("pragma user_version").fetchone()[0]
            if version > FORMAT:
                raise Refusal(f"{place.store}: a later autoiso wrote these checkpoints", "Upgrade autoiso.")
            if not version:
                self.db.executescript(
                    "pragma page_size = 16384; pragma auto_vacuum = incremental; pragma journal_mode = wal"
                )
                self.db.executescript(f"begin immediate; {_TABLES} pragma user_version = {FORMAT}; commit")
            # Nothing waits for the disk until `settle` is called.
            self.db.executescript(
                "pragma synchronous = normal; pragma wal_autocheckpoint = 0; pragma journal_size_limit = 0"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            hint = "Free some space. If the file is damaged, `autoiso homes --remove-checkpoints .` starts anew."
            raise Refusal(f"{self.place.store}/store.db: {error}", hint) from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """It also keeps every other writer out."""
        with self._explained():
            self.db.execute("begin immediate")
            try:
                yield
                self.db.execute("commit")
            finally:
                if self.db.in_transaction:
                    self.db.execute("rollback")

    def settle(self) -> None:
        """From here on a power cut loses nothing."""
        with self._explained():
            self.db.execute("pragma wal_checkpoint(passive)")

    def close(self) -> None:
        self.db.close()

    def put(self, data: bytes) -> str:
        name = digest(data)
        self.db.execute("insert or ignore into objects values (?, ?)", (name, data))
        return name

    def get(self, name: str) -> bytes:
        with self._explained():
            row = self.db.execute("select data from objects where hash = ?", (name,)).fetchone()
        if row is None:
            raise Refusal("that checkpoint has just been thinned out", "Choose another from `autoiso checkpoints`.")
        data: bytes = row[0]
        return data

    def chunks(self, content: str) -> Iterator[bytes]:
        return map(self.get, content.split())

    def used(self) -> int:
        pages, free, size = (
            self.db.execute(f"pragma {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def free_on_disk(self) -> int:
        found = os.statvfs(self.place.store)
        return found.f_bavail * found.f_frsize

    def mark(self, name: Mark) -> str:
        with self._explained():
            row = self.db.execute(
                "select value from marks where tree = ? and name = ?", (self.place.tree, name)
            ).fetchone()
        return str(json.loads(row[0])) if row else ""

    def set_mark(self, name: Mark, value: object) -> None:
        if self.mark(name) != str(value):
            self.db.execute(
                "insert or replace into marks values (?, ?, ?)", (self.place.tree, name, json.dumps(str(value)))
            )

    def marks_of_all(self, *names: Mark) -> set[str]:
        return {
            json.loads(value) for name, value in self.db.execute("select name, value from marks") if name in names
        } - {""}

    def checkpoints(self, of_all_worktrees: bool = False, most: int = -1) -> list[Checkpoint]:
        """Newest first."""
        query = "select * from checkpoints where tree = ? or ? order by id desc limit ?"
        with self._explained():
            return [Checkpoint(*row) for row in self.db.execute(query, (self.place.tree, of_all_worktrees, most))]

    def add(self, root: str, command: str, counts: tuple[int, int, int]) -> Checkpoint:
        fields = (self.place.tree, int(time.time()), root, Kind.LATER, command, "", *counts)
        self.db.execute("insert into checkpoints values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?)", fields)
        return self.checkpoints(most=1)[0]

    def update(self, checkpoint: Checkpoint) -> None:
        self.db.execute(
            "update checkpoints set kind = ?, name = ? where id = ?", (checkpoint.kind, checkpoint.name, checkpoint.id)
        )

    def drop(self, unwanted: list[Checkpoint]) -> None:
        self.db.executemany("delete from checkpoints where id = ?", [(each.id,) for each in unwanted])

    def keep_only(self, wanted: set[str]) -> None:
        unwanted = [row for row in self.db.execute("select hash from objects") if row[0] not in wanted]
        self.db.executemany("delete from objects where hash = ?", unwanted)

    def shrink(self) -> None:
        with self._explained():
            self.db.executescript("pragma incremental_vacuum")
