"""Telling a step that has lost work from one that has only rearranged it."""

from collections import Counter
from contextlib import suppress

from autoiso.base import errors
from autoiso.checkpoints import snapshot
from autoiso.checkpoints.difference import Difference, RefChange, refs_in, verb_of
from autoiso.guard.git import tool

_MANY_FILES = 10
_MOST_BRANCHES = 20
_MOST_OTHER_TIPS = 1000
_BRANCHES = "refs/heads/"


def warning(found: Difference) -> str:
    """What to say of a run that has deleted much or rewound a branch, or ""."""
    losses = []
    removed = _deleted_files(found)
    is_emptied = removed and _has_visible_files(found.old) and not _has_visible_files(found.new)
    if removed >= _MANY_FILES or is_emptied:
        losses.append(f"deleted {errors.counted(removed, 'file')}")
    if found.remade:
        losses.append("deleted a repository")
    for ref in [ref for ref in found.refs if ref.name.startswith(_BRANCHES) and ref.before][:_MOST_BRANCHES]:
        with suppress(OSError):
            if _drops_commits(ref, found):
                losses.append(f"{'rewound' if ref.after else 'deleted'} the branch {ref.name.removeprefix(_BRANCHES)}")
                break
    return " and ".join(losses)


def _has_visible_files(state: snapshot.Snapshot) -> bool:
    top = state.find(snapshot.TREE)
    return any(name[0] != "." for name in state.listing(top.content if top else None))


def _deleted_files(found: Difference) -> int:
    """A file whose content has appeared elsewhere was moved."""
    gone = Counter(each.before.content for each in found.files if each.before and verb_of(each) == "removed")
    new = Counter(each.after.content for each in found.files if each.after and verb_of(each) == "added")
    return (gone - new).total()


def _drops_commits(ref: RefChange, found: Difference) -> bool:
    """An amended or rebased commit keeps its author and date, and a squash keeps the tree."""
    git_dir = snapshot.on_host(found.place, ref.git_dir)
    if not ref.after:
        tips = {tip for name, tip in refs_in(found.new, ref.git_dir).items() if name.startswith(_BRANCHES)}
        return tool.commits(ref.before, sorted(tips)[:_MOST_OTHER_TIPS], git_dir, found.scratch) != []
    gone = tool.commits(ref.before, [ref.after], git_dir, found.scratch)
    if not gone:
        return gone is None
    new = tool.commits(ref.after, [ref.before], git_dir, found.scratch) or []
    if new and new[0].tree == gone[0].tree:
        return False
    return bool(Counter(each.authorship for each in gone) - Counter(each.authorship for each in new))
