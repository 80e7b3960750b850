"""What a shell hook runs after a command has failed."""

import os

from autoiso.base import errors, paths
from autoiso.base.control_messages import CommandFailed
from autoiso.base.pane_messages import PANE_VARIABLE, Done
from autoiso.base.wire import Channel

_PATIENCE_SECONDS = 2
_MAX_LINE = 4096


def explain_last_line() -> int:
    """A prompt waits for this, so it fails in silence."""
    pane, line = os.environ.get(PANE_VARIABLE, ""), os.environ.get("AUTOISO_LINE", "")
    keeper = Channel.connect(paths.INSIDE_WALLS) if pane.isdecimal() else None
    if keeper and keeper.send(CommandFailed(int(pane), os.environ.get("PWD", "/"), line[:_MAX_LINE])):
        for notice in (keeper.receive(Done, seconds=_PATIENCE_SECONDS) or Done([])).notices:
            errors.say(notice)
    return 0
