"""Where a shell may continue after a `cd` out of its project. The shell inside asks, and the host decides here."""

import os

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.project import resolve


def check(folder: str, project: str) -> str:
    """The real path of a folder that a shell may continue in. `folder` comes from the sandbox."""
    if not folder.startswith("/") or "\0" in folder or not os.access(f"{folder}/.", os.X_OK):
        raise Refusal(f"{paths.shorten(folder)}: no such folder")
    real = paths.real(folder)
    marked = resolve.marked_folders(real)
    if not marked and resolve.could_be_planted(real):
        raise Refusal(f"{paths.shorten(real)} is not marked, and a sandbox can write to it")
    if marked and project and paths.is_within(real, project) and resolve.locate(real, marked).is_off:
        raise Refusal(f"{paths.shorten(real)} is off, and this sandbox can write to it")
    return real


def arrive(folder: str) -> None:
    os.chdir("/")  # If this fails, a retry must not start from a folder that the sandbox chose.
    os.chdir(folder)
    if os.getcwd() != folder:
        os.chdir("/")
        raise Refusal(f"{folder} was replaced by a link", "Open a new pane where you want it.")
