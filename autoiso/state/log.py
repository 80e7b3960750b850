"""What was refused and what the broker did, for one project. Callers give names, never contents."""

import json
import os
import time
from typing import Any, Literal

from autoiso.base import files, paths

MAX_SIZE = 256 << 10  # There are two files, each of up to this size.
REFUSED, ALLOWED, FAILED = "refused", "allowed", "failed"
_REPEAT_SECONDS = 5
_COLUMNS = ("kind", "verdict", "subject", "detail")
_MAX_FIELD = 300
_MAX_RECENT, _MAX_NOTED = 100, 10_000
Topic = Literal["hosts", "credentials", "refusals"]


def append(path: str, row: dict[str, Any]) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
            file.write(json.dumps(row) + "\n")
            if file.tell() > MAX_SIZE:
                os.rename(path, f"{path}.1")
    except OSError:
        pass  # A full disk changes no decision.


def lines(path: str) -> list[bytes]:
    return [*(files.read(file, 64 * MAX_SIZE) or b"").splitlines() for file in (f"{path}.1", path)]


class Log:
    def __init__(self, project: str) -> None:
        self.project = project
        self._recent: dict[tuple[str, ...], float] = {}
        self._noted: dict[Topic, dict[str, float]] = {}

    @property
    def file(self) -> str:
        return f"{paths.project_dir(self.project)}/log.jsonl"

    def add(self, kind: str, verdict: str, subject: str, detail: str = "") -> None:
        now, event = time.time(), (kind, verdict, subject[:_MAX_FIELD], detail[:_MAX_FIELD])
        if verdict == REFUSED:
            self.note("refusals", f"{kind} {subject}")
        if now - self._recent.get(event, 0) < _REPEAT_SECONDS:
            return
        if len(self._recent) >= _MAX_RECENT:
            self._recent = {}
        self._recent[event] = now
        append(self.file, {"time": int(now), **dict(zip(_COLUMNS, event, strict=True))})

    def note(self, topic: Topic, subject: str) -> None:
        """Remembers when something last happened, for the record of the runs that are open."""
        noted = self._noted.setdefault(topic, {})
        if len(noted) < _MAX_NOTED or subject in noted:
            noted[subject[:_MAX_FIELD]] = time.time()

    def noted_since(self, topic: Topic, start: float) -> list[str]:
        return sorted(subject for subject, when in list(self._noted.get(topic, {}).items()) if when >= start)[
            :_MAX_RECENT
        ]

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for line in lines(self.file):
            try:
                stored = json.loads(line)
                rows.append({"time": int(stored["time"])} | {name: str(stored[name]) for name in _COLUMNS})
            except ValueError, KeyError, TypeError:
                continue  # A crash cut this line short.
        return rows
