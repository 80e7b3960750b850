"""The sweep of everything that a sandbox could write: when it ends, or after a crash."""

import os
import sys
from collections.abc import Iterator

from autoiso.base import files, paths
from autoiso.guard import host_run
from autoiso.guard.git.sweep import Sweep
from autoiso.guard.host_run import HostRun
from autoiso.linux import walk
from autoiso.project import remotes
from autoiso.state.answers import Answers
from autoiso.state.instances import Instance
from autoiso.state.journal import Journal

_SIGNS = frozenset({".git", "HEAD"})
_FOLDERS_PER_STEP = 300


def _places_file(project: str) -> str:
    return f"{paths.project_dir(project)}/places"


def remembered_places(project: str) -> list[str]:
    """Deep folders where an earlier sweep found a repository or a file that the host runs."""
    return [path for path in os.fsdecode(files.read(_places_file(project), 1 << 30) or b"").split("\0") if path]


def steps(journal: Journal, scratch: str) -> Iterator[None]:
    """What is known comes in the first step, with as much of the tree as is quick to walk."""
    sweep, changes = Sweep(journal, scratch), HostRun(journal)
    known = journal.roots | journal.places
    for root in sorted(journal.roots):
        sweep.folder(root)
    changes.compare(journal.places)
    places = set()
    # The sandbox has ended and nobody waits, so the walk is limited only by what it wrote.
    folders = (*walk.walk(top, max_entries=sys.maxsize) for top in journal.writable)
    for walked, (folder, _, names, _) in enumerate(folders, 1):
        if not _SIGNS.isdisjoint(names) and folder not in journal.roots:
            sweep.folder(folder)
        if folder in journal.roots or (not host_run.NAMES.keys().isdisjoint(names) and not _is_dependency(folder)):
            places.add(folder)
            if folder not in known and not _is_dependency(folder):
                changes.compare({folder}, known=False)
        names.pop(".git", None)
        if walked % _FOLDERS_PER_STEP == 0:
            yield
    content = os.fsencode("\0".join(sorted(places - set(journal.writable))))
    if content != (files.read(_places_file(journal.project), 1 << 30) or b""):
        files.write(_places_file(journal.project), content, durable=False)


def _is_dependency(folder: str) -> bool:
    """Packages ship editor settings that nobody opens."""
    return "/node_modules/" in folder or "/site-packages/" in folder


def after_crashes(project: str, scratch: str) -> None:
    for journal in Journal.all(project):
        if (lock := journal.lock()) is None:
            continue
        if journal.load():
            for _ in steps(journal, scratch):
                pass
            Answers(project).note_remotes((remote.url for remote in remotes.of_project(project)), persons_own=False)
        if Instance(journal.name).info():
            journal.save()  # Its panes are still open, so it needs another sweep later.
        else:
            journal.remove()
        os.close(lock)
