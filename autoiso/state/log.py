"""What was refused and what the broker did, for one project. Callers give names, never contents."""

import json
import os
import time
from typing import Any

from autoiso.base import files, paths

MAX_SIZE = 256 << 10  # There are two files, each of up to this size.
REFUSED, ALLOWED, FAILED = "refused", "allowed", "failed"
_REPEAT_SECONDS = 5
_COLUMNS = ("kind", "verdict", "subject", "detail")
_MAX_FIELD = 300
_MAX_RECENT = 100


class Log:
    def __init__(self, project: str) -> None:
        self.file = f"{paths.project_dir(project)}/log.jsonl"
        self._recent: dict[tuple[str, ...], float] = {}

    def add(self, kind: str, verdict: str, subject: str, detail: str = "") -> None:
        now, event = time.time(), (kind, verdict, subject[:_MAX_FIELD], detail[:_MAX_FIELD])
        if now - self._recent.get(event, 0) < _REPEAT_SECONDS:
            return
        if len(self._recent) >= _MAX_RECENT:
            self._recent = {}
        self._recent[event] = now
        row = dict(zip(_COLUMNS, event, strict=True))
        try:
            with open(os.open(self.file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
                file.write(json.dumps({"time": int(now), **row}) + "\n")
                if file.tell() > MAX_SIZE:
                    os.rename(self.file, f"{self.file}.1")
        except OSError:
            pass  # A full disk changes no decision.

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for file in (f"{self.file}.1", self.file):
            for line in (files.read(file, 64 * MAX_SIZE) or b"").splitlines():
                try:
                    stored = json.loads(line)
                    rows.append({"time": int(stored["time"])} | {name: str(stored[name]) for name in _COLUMNS})
                except (ValueError, KeyError, TypeError):
                    continue  # A crash cut this line short.
        return rows
