"""The record of each command and pane that has run in a project's sandboxes."""

import json
from contextlib import suppress
from typing import NamedTuple

from autoiso.base import paths
from autoiso.state import log


class Run(NamedTuple):
    command: str
    start: int
    end: int
    status: int  # It is negative if it is unknown.
    checkpoint: int | None  # It began in this state.
    added: int
    changed: int
    removed: int
    # These count for the whole sandbox while it ran, since its panes cannot be told apart.
    hosts: list[str]
    credentials: list[str]
    refusals: list[str]


class Runs:
    """They have a file of their own, so that many runs push out no refusal."""

    def __init__(self, project: str) -> None:
        self.file = f"{paths.project_dir(project)}/runs.jsonl"

    def add(self, run: Run) -> None:
        log.append(self.file, run._asdict())

    def all(self) -> list[Run]:
        found = []
        for line in log.lines(self.file):
            with suppress(ValueError, TypeError):
                found.append(Run(**json.loads(line)))
        return found
