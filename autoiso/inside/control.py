"""Asking the keeper, from inside a sandbox."""

import json
import os
import sys
from typing import Any

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.launcher.launch import PANE_VARIABLE


def own_pane() -> str:
    return os.environ.get(PANE_VARIABLE, "")


def ask_keeper(*message: str) -> Any:
    keeper = Channel.connect(paths.INSIDE_DESK)
    if keeper and keeper.send(*message):
        while reply := keeper.receive():
            match reply:
                case ["out" | "err" as name, data]:
                    stream = (sys.stdout if name == "out" else sys.stderr).buffer
                    stream.write(bytes.fromhex(data))
                    stream.flush()
                case ["reply", value]:
                    return json.loads(value)
                case ["refused", cause, hint]:
                    raise Refusal(cause, hint)
    raise Refusal("this sandbox has lost its keeper; it is still isolated", "Open a new pane to get a new one.")


def request_instead() -> None:
    """Inside, a command that changes the policy only files a request for itself."""
    if paths.is_inside():
        words = sys.argv[1:]
        ask_keeper("command", paths.working_dir(), *words)
        hint = "Answer in the tmux popup, or run `autoiso requests` on the host."
        raise Refusal(f"a sandbox cannot do that itself, so `autoiso {words[0]}` waits as a request", hint)
