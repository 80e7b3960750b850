"""`status`, `explain` and `log` inside. Where no socket is allowed, the keeper answers in a file."""

import os
import pickle
import time
from typing import Any

from autoiso.base import files, paths
from autoiso.base.control_messages import AskLog, AskPlan, AskStatus, ExplainHost, ExplainPath, ExplainVariable
from autoiso.base.wire import FromSandbox
from autoiso.inside import control
from autoiso.plan import describe
from autoiso.state.tickets import stamp_of

_PATIENCE_SECONDS = 10


def report(request: FromSandbox) -> Any:
    try:
        return control.report(request)
    except control.NoSockets:
        if (views := _fresh_views()) is None:
            raise
    match request:
        case ExplainPath(path):
            return describe.file(views["plan"], path)
        case ExplainHost(target):
            return describe.host(views["plan"], target, views["answers"].get, {})
        case ExplainVariable(name):
            return describe.variable(views["plan"], name)
    return views[{AskStatus: "status", AskLog: "log", AskPlan: "launch"}[type(request)]]


def _fresh_views() -> Any:
    """Only the keeper can write that file, so it is safe to unpickle."""
    earlier, deadline = stamp_of(paths.INSIDE_VIEWS), time.monotonic() + _PATIENCE_SECONDS
    os.close(os.open(f"{paths.INSIDE_VIEWS_TRIGGER}/file", os.O_RDONLY))
    while stamp_of(paths.INSIDE_VIEWS) == earlier:
        if time.monotonic() > deadline:
            return None
        time.sleep(0.01)
    return pickle.loads(files.read(paths.INSIDE_VIEWS, 1 << 28) or b"")
