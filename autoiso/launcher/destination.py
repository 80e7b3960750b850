"""Where a shell may continue after a `cd` out of its project. The shell inside asks, and the host decides here."""

import os

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.project import programs, resolve
from autoiso.project.resolve import Location


def check(folder: str, project: str) -> str:
    """The real path of a folder that a shell may continue in. `folder` comes from the sandbox."""
    if not folder.startswith("/") or "\0" in folder or not os.access(f"{folder}/.", os.X_OK):
        raise Refusal(f"{paths.shorten(folder)}: no such folder")
    real = paths.real(folder)
    marked = resolve.marked_folders(real)
    if not marked and resolve.could_be_planted(real):
        way_back = "if none does any more, see `autoiso forget --writable`"
        raise Refusal(f"{paths.shorten(real)} is not marked, and a sandbox can write to it; {way_back}")
    if marked and project and paths.is_within(real, project) and resolve.locate(real, marked).is_off:
        raise Refusal(f"{paths.shorten(real)} is off, and this sandbox can write to it")
    return real


def has_same_sandbox(folder: str, location: Location) -> bool:
    """A repository or a marker in the project may start a sandbox of its own. In a repository, only a marker does."""
    real = paths.real(folder) if folder.startswith("/") and "\0" not in folder else ""
    if not location.project or not paths.is_within(real, location.project) or not os.path.isdir(real):
        return False
    resolve.note_collections(resolve.locate(real))
    there = resolve.locate(real)
    is_same_project = there.project == location.project or os.path.lexists(f"{location.project}/.git")
    return is_same_project and set(there.marked) <= set(location.marked)


def known_to_zoxide(keywords: list[str]) -> str:
    """The sandbox's own zoxide knows no other project, and is told of none."""
    argv = [programs.require("zoxide"), "query", "--", *keywords]
    return os.fsdecode(programs.output(argv, dict(os.environ)) or b"").removesuffix("\n")


def tell_zoxide(folder: str) -> None:
    """The host's shell never stays in a project, so its zoxide would not learn of one."""
    data = os.environ.get("_ZO_DATA_DIR") or f"{os.path.dirname(os.path.dirname(paths.shims_dir()))}/zoxide"
    if os.path.isdir(data) and (zoxide := programs.find("zoxide")):
        programs.output([zoxide, "add", "--", folder], dict(os.environ), seconds=1)


def arrive(folder: str) -> None:
    os.chdir("/")  # If this fails, a retry must not start from a folder that the sandbox chose.
    os.chdir(folder)
    if os.getcwd() != folder:
        os.chdir("/")
        raise Refusal(f"{folder} was replaced by a link", "Open a new pane where you want it.")
