"""Asking for a new worktree's folder, before `git worktree add` makes its branch."""

import os

from autoiso.base import paths
from autoiso.base.control_messages import ExitStatus, ExplainPath, RequestGrant
from autoiso.base.errors import Refusal
from autoiso.base.wire import UNTIL_CLOSED
from autoiso.inside import control

_WITH_VALUES = ("-b", "-B", "--reason", "-C", "-c", "--git-dir", "--work-tree")


def make_room(words: list[str]) -> int:
    """`words` are git's arguments."""
    folder, operands, rest = paths.working_dir(), [], iter(words)
    for word in rest:
        if word in _WITH_VALUES:
            value = next(rest, "")
            folder = os.path.join(folder, value) if word == "-C" else folder
        elif not word.startswith("-"):
            operands.append(word)
    if operands[:2] != ["worktree", "add"] or len(operands) < 3:
        return 0
    tree = paths.real(os.path.join(folder, operands[2]))
    is_writable = os.access(next(each for each in paths.lineage(tree) if os.path.isdir(each)), os.W_OK)
    # Beside a project that lies directly in the home, a folder would be made in the private home.
    is_meant_for_host = paths.is_within(tree, paths.home()) and not tree.startswith(f"{paths.home()}/.")
    if is_writable and not (is_meant_for_host and _is_private(tree)):
        return 0
    request = RequestGrant(folder, ["--write", "--create", "--once"], [tree])
    if control.ask(request, ExitStatus, seconds=UNTIL_CLOSED).status:
        raise Refusal(f"{paths.shorten(tree)} was not allowed, so no worktree and no branch were made")
    return 0


def _is_private(path: str) -> bool:
    try:
        return "kept_at" in control.report(ExplainPath(path))
    except Refusal:
        return False  # Without the keeper nothing could be granted either.
