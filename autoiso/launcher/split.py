"""A split of an isolated pane.

tmux starts it in that pane's anchor, which the host chose. The pane's current path is the
sandbox's to choose, so it is used only as a folder to enter once inside.
"""

import os

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.launcher.tmux_pane import Pane

ORIGIN_VARIABLE = "AUTOISO_SPLIT"


def origin_folder(pane: Pane, cwd: str) -> str | None:
    """Where the origin pane stands, or None if that pane is not isolated."""
    origin = os.environ.get(ORIGIN_VARIABLE, "")
    if not origin.startswith("%") or pane.leader != os.getpid():
        return None
    separator = os.urandom(8).hex()
    answer = pane.ask(
        separator.join(["#{E:@autoiso-is-isolated}", "#{@autoiso-anchor}", "#{pane_current_path}"]), origin
    )
    if not answer.startswith(f"1{separator}"):
        return None
    _, anchor, current = answer.split(separator)
    # tmux prints odd characters in its own way, so only a plain name can be compared.
    if cwd != anchor and (os.path.lexists(anchor) or (anchor.isprintable() and "\\" not in anchor)):
        raise Refusal(f"{anchor} was moved or replaced by a link", "Open a new pane in the project.")
    return current if paths.is_within(current, cwd) else cwd
