"""`autoiso homes`."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.options import Json, Yes
from autoiso.cli.terminal import confirm, require_host, show, show_json, show_table
from autoiso.host.review import known_projects
from autoiso.launcher import resting
from autoiso.linux import walk
from autoiso.state import checkpoint_places
from autoiso.state.instances import Instance, project_lock

app = typer.Typer()

# What a sandbox has written. Answers, the log and whatever was set aside stay.
_PARTS = ("home", "elsewhere", "var-tmp", "work")
_NO_PROJECT = "none"


def _folders(project: str) -> list[str]:
    return [path for part in _PARTS if os.path.isdir(path := f"{paths.project_dir(project)}/{part}")]


def _store(project: str) -> list[str]:
    place = checkpoint_places.load(project)
    return [place.store] if place and os.path.isdir(place.store) else []


def _size(tops: list[str]) -> int:
    """A file with several names counts once."""
    total = 0
    counted = set()
    for top in tops:
        for folder in walk.walk(paths.real(top), max_entries=sys.maxsize):
            for name in folder.entries:
                with suppress(OSError):
                    found = os.lstat(f"{folder.path}/{name}")
                    if found.st_ino not in counted:
                        counted.add(found.st_ino)
                        total += found.st_blocks * 512
    return total


def _readable(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


@app.command()
def homes(
    remove: Annotated[str | None, typer.Option(metavar="PROJECT", help="Delete this project's, after asking.")] = None,
    remove_checkpoints: Annotated[
        str | None, typer.Option(metavar="PROJECT", help="Delete its checkpoints instead.")
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """List the private homes and the stores of checkpoints with their sizes, or remove one."""
    require_host("homes")
    if remove is not None:
        _remove("" if remove == _NO_PROJECT else paths.real(os.path.expanduser(remove)), yes)
        return
    if remove_checkpoints is not None:
        _remove_checkpoints(paths.real(os.path.expanduser(remove_checkpoints)), yes)
        return
    projects = [project for project in sorted(set(known_projects())) if _folders(project) or _store(project)]
    sizes = {project: (_size(_folders(project)), _size(_store(project))) for project in projects}
    if as_json:
        rows = [(p or None, size, next(iter(_folders(p)), None), kept) for p, (size, kept) in sizes.items()]
        show_json([dict(zip(("project", "bytes", "home", "checkpoint_bytes"), row, strict=True)) for row in rows])
    elif sizes:
        gone = {project: "the project is gone" for project in sizes if project and not os.path.isdir(project)}
        table = [[*map(_readable, each), paths.shorten(p) or _NO_PROJECT, gone.get(p, "")] for p, each in sizes.items()]
        show_table([["HOME", "CHECKPOINTS", "PROJECT", ""], *table])
    else:
        show("There is no private home yet.")


def _remove(project: str, yes: bool) -> None:
    name = paths.shorten(project) or "panes with no project"
    if not _folders(project):
        raise Refusal(f"there is no private home for {name}", "List them with `autoiso homes`.")
    confirm(
        f"Delete the private home of {name}: {_readable(_size(_folders(project)))} of caches, history and logins?", yes
    )
    resting.end_all()
    with project_lock(project):
        if Instance.with_home_of(project) or any(instance.info() for instance in Instance.all(project)):
            raise Refusal(f"{name} has a running sandbox", "End it first with `autoiso stop`.")
        for folder in _folders(project):
            walk.remove_tree(folder)
        walk.remove_tree(paths.copies_dir(project))
        files.remove(f"{paths.project_dir(project)}/seeds.json")
    show("Deleted.")


def _remove_checkpoints(project: str, yes: bool) -> None:
    name = paths.shorten(project)
    if not (stores := _store(project)):
        raise Refusal(f"there are no checkpoints of {name}", "List them with `autoiso homes`.")
    confirm(f"Delete every checkpoint of {name} and its worktrees, pinned ones too: {_readable(_size(stores))}?", yes)
    resting.end_all()
    if any((info := instance.info()) and _store(info.project) == stores for instance in Instance.all()):
        raise Refusal(f"{name} or a worktree of it has a running sandbox", "End it first with `autoiso stop`.")
    walk.remove_tree(stores[0])
    show("Deleted.")
