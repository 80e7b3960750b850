"""Dropping the records of folders that sandboxes could once write, so that links and programs there count again."""

import os
from collections import deque

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.terminal import confirm, show
from autoiso.policy import expand
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.state import approvals, path_sets
from autoiso.state.instances import Instance
from autoiso.state.tickets import Inputs

_MAX_ENTRIES = 200_000
_MAX_LINKS_SHOWN = 100


def offer_to_forget(cwd: str, yes: bool) -> bool:
    """Returns whether any record was dropped."""
    recorded = set(path_sets.WRITABLE.members())
    kept = _still_granted(cwd)
    unused = sorted(folder for folder in recorded if kept.isdisjoint(paths.lineage(folder)))
    for folder in [folder for folder in unused if _is_in_use(folder)]:
        show(
            f"! {paths.shorten(folder)} stays distrusted while a sandbox may write there; see `autoiso stop`", "yellow"
        )
        unused.remove(folder)
    if not unused:
        return False
    for folder in unused:
        show(f"A sandbox could once write {paths.shorten(folder)}, and may have left links or programs there.")
        _show_links(folder, recorded)
    confirm("Trust the links and programs in these folders again?", yes)
    for folder in unused:
        # The record goes before the second look, so a sandbox that starts meanwhile is seen or writes it anew.
        path_sets.WRITABLE.discard(folder)
        if _is_in_use(folder):
            path_sets.WRITABLE.add(folder)
            raise Refusal(f"a sandbox that may write to {folder} has started", "End it with `autoiso stop`, and retry.")
    show("New sandboxes follow those links again.")
    return True


def _is_in_use(folder: str) -> bool:
    for instance in Instance.all():
        info = instance.info()
        if info is None:
            if not files.exists(f"{instance.folder}/info.json") and os.path.isdir(instance.folder):
                return True  # The sandbox is still starting.
        # A sandbox that does not say what it writes may write anywhere.
        elif "writable" not in info or not {info["project"], *info["writable"]}.isdisjoint(paths.lineage(folder)):
            return True
    return False


def _still_granted(cwd: str) -> set[str]:
    """Every known project, and what its policy lets it write."""
    store = f"{paths.state_dir()}/projects"
    projects = {os.fsdecode(files.try_read(f"{store}/{name}/project") or b"") for name in files.names(store)} - {""}
    granted = set(projects)
    for folder in filter(os.path.isdir, {cwd, *projects, *path_sets.MARKED.members()}):
        location = resolve.locate(folder)
        if location.common_git_dir:
            granted.add(location.common_git_dir)
        try:
            granted.update(Evaluation(location, []).policy.writable_folders())
        except Refusal:
            granted.update(path for marker in location.markers for path in _approved_writes(marker))
    return granted | set(map(os.path.realpath, granted))


def _approved_writes(marker: str) -> list[str]:
    """A marker that is broken today writes these again once it is mended."""
    try:
        approved = approvals.load(marker).approved
    except approvals.Damaged:
        return []  # Its grants need a new approval.
    found = []
    for rule in approved:
        if rule.key == "files.write":
            try:
                found.append(expand.absolute(rule.value, os.path.dirname(marker), Inputs()))
            except expand.Unset:
                continue
    return found


def _show_links(top: str, recorded: set[str]) -> None:
    """The shallowest links come first, because dotfiles lie near the top."""
    waiting, seen, shown = deque([top]), 0, 0
    while waiting:
        try:
            with os.scandir(waiting.popleft()) as listed:
                entries = sorted(listed, key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if seen == _MAX_ENTRIES or shown == _MAX_LINKS_SHOWN:
                show(f"  There may be more: `find {paths.shorten(top)} -type l` lists them all.")
                return
            seen += 1
            if entry.is_symlink():
                show(f"  {paths.shorten(entry.path)} -> {paths.shorten(os.path.realpath(entry.path))}")
                shown += 1
            elif entry.is_dir() and entry.path not in recorded and entry.path != paths.state_dir():
                waiting.append(entry.path)
