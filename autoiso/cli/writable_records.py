"""Dropping the records of folders that sandboxes could once write, so that links and programs there count again."""

import os

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.terminal import confirm, show
from autoiso.launcher import resting
from autoiso.linux import walk
from autoiso.policy import expand
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.rules.keys import Key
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
    resting.end_all()
    for instance in Instance.all():
        info = instance.info()
        if info is None:
            if not files.exists(f"{instance.folder}/info.json") and os.path.isdir(instance.folder):
                return True  # The sandbox is still starting.
        elif info.can_write(folder):
            return True
    return False


def _still_granted(cwd: str) -> set[str]:
    """Every known project, and what its policy lets it write."""
    store = f"{paths.state_dir()}/projects"
    projects = {os.fsdecode(files.try_read(f"{store}/{name}/project") or b"") for name in files.names(store)} - {""}
    granted = set(projects)
    for folder in filter(os.path.isdir, {cwd, *projects, *_marked_folders()}):
        location = resolve.locate(folder)
        if location.common_git_dir:
            granted.add(location.common_git_dir)
        try:
            granted.update(Evaluation(location, []).policy.writable_folders())
        except Refusal:
            granted.update(path for marker in location.markers for path in _approved_writes(marker))
    return granted | set(map(paths.real, granted))


def _marked_folders() -> list[str]:
    store = paths.real(path_sets.MARKED.folder)
    return [folder.path[len(store) :] or "/" for folder in walk.walk(store) if paths.MARKER in folder.entries]


def _approved_writes(marker: str) -> list[str]:
    """A marker that is broken today writes these again once it is mended."""
    try:
        approved = approvals.load(marker).approved
    except approvals.Damaged:
        return []  # Its grants need a new approval.
    found = []
    for rule in approved:
        if rule.key == Key.WRITE:
            try:
                found.append(expand.absolute(rule.text, os.path.dirname(marker), Inputs()))
            except expand.Unset:
                continue
    return found


def _show_links(top: str, recorded: set[str]) -> None:
    """The shallowest links come first, because dotfiles lie near the top."""
    found: list[tuple[int, str]] = []
    is_complete = True
    try:
        for folder in walk.walk(top, _MAX_ENTRIES):
            is_complete &= folder.is_listed
            for name, is_folder in list(folder.entries.items()):
                path = f"{folder.path}/{name}"
                if path in recorded or path == paths.state_dir():
                    del folder.entries[name]
                elif not is_folder and os.path.islink(path):
                    found.append((folder.depth, path))
    except walk.TooLarge:
        is_complete = False
    for _, link in sorted(found)[:_MAX_LINKS_SHOWN]:
        show(f"  {paths.shorten(link)} -> {paths.shorten(paths.real(link))}")
    if not is_complete or len(found) > _MAX_LINKS_SHOWN:
        show(f"  There may be more: `find {paths.shorten(top)} -type l` lists them all.")
