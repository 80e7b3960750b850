"""Which of a project's remotes the person has added."""

from autoiso.base import paths
from autoiso.project import remotes
from autoiso.state import path_sets
from autoiso.state.answers import Answers
from autoiso.state.journal import Journal


def note_remotes(project: str) -> None:
    """A new remote is the person's own unless a sandbox of this project, or of one above it, may have added it."""

    above = paths.lineage(project or "/")[1:]
    persons_own = not Journal.all(project) and not any(folder in path_sets.WRITABLE for folder in above)
    Answers(project).note_remotes((remote.url for remote in remotes.of_project(project)), persons_own)
