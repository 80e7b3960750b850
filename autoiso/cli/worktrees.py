"""`worktree`: parallel work, each piece in a sandbox of its own."""

import os
import re
import subprocess
from typing import Annotated

import typer

from autoiso.base import paths
from autoiso.base.control_messages import ExitStatus, RequestWorktree
from autoiso.base.errors import Refusal
from autoiso.base.wire import UNTIL_CLOSED
from autoiso.cli.terminal import ANSWERING, can_ask, show
from autoiso.inside import control
from autoiso.launcher import sweeps
from autoiso.linux.command import Command
from autoiso.project import programs, repository, resolve
lazy from autoiso.host import tmux

app = typer.Typer()


@app.command()
def worktree(name: Annotated[str, typer.Argument(help="The branch, which is made if it is new.")]) -> None:
    """Open a window on a new worktree beside this repository, in a sandbox of its own."""
    if not re.fullmatch(r"\w[\w./-]{0,99}", name):
        raise Refusal(f'"{name}" cannot name a worktree', "Use letters, digits and . / - _")
    if paths.is_inside():
        if control.ask(RequestWorktree(name), ExitStatus, seconds=UNTIL_CLOSED).status:
            raise Refusal("that was not approved, so no worktree was made")
        return
    location = resolve.locate(paths.working_dir())
    if not location.project or not repository.is_root(location.project):
        raise Refusal(f"{paths.shorten(location.cwd)} is in no repository", "Run this in one.")
    main = repository.main_checkout(location.project) if location.common_git_dir else location.project
    tree = f"{main}-{name.replace('/', '-')}"
    if not os.path.lexists(tree):
        _add(location.project, name, tree)
    elif repository.main_checkout(tree) != main:
        raise Refusal(f"{paths.shorten(tree)} exists, and is no worktree of this repository", "Choose another name.")
    show(f"The worktree is {paths.shorten(tree)}.")
    _open(tree, name)


def _add(project: str, name: str, tree: str) -> None:
    """The files are checked out inside, since a hook or a filter may run the project's code."""
    sweeps.sweep(project)
    git = [programs.require("git"), "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-C", project]
    is_known = subprocess.run([*git, "show-ref", "--quiet", name]).returncode == 0
    place = [tree, name] if is_known else ["-b", name, tree]
    if subprocess.run([*git, "worktree", "add", "--quiet", "--no-checkout", *place]).returncode:
        raise Refusal("git could not make the worktree", "Its reason is above.")
    if subprocess.run([programs.own("isolate"), "git", "checkout", "--quiet", "--force"], cwd=tree).returncode:
        raise Refusal(f"the files of {paths.shorten(tree)} were not checked out", "Run `git checkout -f` there.")


def _open(tree: str, name: str) -> None:
    launcher = programs.own("auto-isolate" if resolve.marked_folders(tree) else "isolate")
    if os.environ.get("TMUX"):
        tmux.run(tmux.current_server(), "new-window", "-c", tree.replace("#", "##"), "-n", name, launcher, "--")
    elif can_ask() and ANSWERING not in os.environ:
        os.chdir(tree)
        Command.of([launcher]).exec()
