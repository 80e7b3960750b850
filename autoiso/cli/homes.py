"""`autoiso homes`."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.terminal import Json, Yes, confirm, require_host, show, show_json, show_table
from autoiso.host.review import known_projects
from autoiso.linux import walk
from autoiso.state.instances import Instance, project_lock

app = typer.Typer()

# What a sandbox has written. Answers, the log and whatever was set aside stay.
_PARTS = ("home", "elsewhere", "var-tmp", "work")
_NO_PROJECT = "none"


def _folders(project: str) -> list[str]:
    return [path for part in _PARTS if os.path.isdir(path := f"{paths.project_dir(project)}/{part}")]


def _size(project: str) -> int:
    """A file with several names counts once."""
    total = 0
    counted = set()
    for top in _folders(project):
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
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """List the private homes with their sizes, or remove one."""
    require_host("homes")
    if remove is not None:
        _remove("" if remove == _NO_PROJECT else paths.real(os.path.expanduser(remove)), yes)
        return
    sizes = {project: _size(project) for project in sorted(set(known_projects())) if _folders(project)}
    if as_json:
        show_json([{"project": p or None, "bytes": size, "home": _folders(p)[0]} for p, size in sizes.items()])
    elif sizes:
        gone = {project: "the project is gone" for project in sizes if project and not os.path.isdir(project)}
        show_table([[_readable(size), paths.shorten(p) or _NO_PROJECT, gone.get(p, "")] for p, size in sizes.items()])
    else:
        show("There is no private home yet.")


def _remove(project: str, yes: bool) -> None:
    name = paths.shorten(project) or "panes with no project"
    if not _folders(project):
        raise Refusal(f"there is no private home for {name}", "List them with `autoiso homes`.")
    confirm(f"Delete the private home of {name}: {_readable(_size(project))} of caches, history and logins?", yes)
    with project_lock(project):
        if Instance.with_home_of(project) or any(instance.info() for instance in Instance.all(project)):
            raise Refusal(f"{name} has a running sandbox", "End it first with `autoiso stop`.")
        for folder in _folders(project):
            walk.remove_tree(folder)
        walk.remove_tree(paths.copies_dir(project))
        files.remove(f"{paths.project_dir(project)}/seeds.json")
    show("Deleted.")
