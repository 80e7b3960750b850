"""The client of the control service: how autoiso's commands reach the keeper from inside."""

import json
import os
import sys
from typing import Any

from autoiso.base import paths
from autoiso.base.control_messages import Output, Report, RequestCommand
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import PANE_VARIABLE, Done, Refused
from autoiso.base.wire import Channel, FromHost, FromSandbox

_PATIENCE_SECONDS = 20


class NoSockets(Refusal):
    """An agent has a sandbox of its own, in which no connection can be made."""


def own_pane() -> int:
    spelled = os.environ.get(PANE_VARIABLE, "")
    return int(spelled) if spelled.isdecimal() else 0


def ask[Reply: FromHost](
    request: FromSandbox,
    reply: type[Reply],
    seconds: float | None = _PATIENCE_SECONDS,
    socket: str = paths.INSIDE_CONTROL,
) -> Reply:
    try:
        keeper = Channel.connect(socket)
    except PermissionError:
        hint = "Run that command outside the agent's own sandbox; autoiso's stays around it."
        raise NoSockets("a sandbox within this one forbids the socket to autoiso", hint) from None
    if keeper and keeper.send(request):
        while message := keeper.receive(reply, Output, Refused, seconds=seconds):
            if isinstance(message, reply):
                return message
            if isinstance(message, Refused):
                raise message.as_refusal()
            assert isinstance(message, Output)
            stream = sys.stderr.buffer if message.is_error else sys.stdout.buffer
            stream.write(message.data)
            stream.flush()
    hint = "Open a new pane, or run `autoiso ps` on the host."
    raise Refusal("this sandbox's keeper is gone or does not answer; it is still isolated", hint)


def report(request: FromSandbox) -> Any:
    return json.loads(ask(request, Report).json)


def request_instead() -> None:
    """Inside, a command that changes the policy only files a request for itself."""
    if paths.is_inside():
        words = sys.argv[1:]
        ask(RequestCommand(paths.working_dir(), words), Done)
        hint = "Answer in the tmux popup, or run `autoiso requests` on the host."
        raise Refusal(f"a sandbox cannot do that itself, so `autoiso {words[0]}` waits as a request", hint)
