"""A shell on the host that the person asked for. It is recorded on the host, by terminal session."""

import os

from autoiso import errors, files, paths
from autoiso.errors import Refusal
from autoiso.launch import pane as labels
from autoiso.launch import process
from autoiso.launch.pane import Pane
from autoiso.launch.process import Command


def _folder() -> str:
    return f"{paths.runtime_dir()}/bypassed"


def _name(leader: int | str) -> str:
    """With the start time, so that a later process with the same id inherits nothing."""
    try:
        return f"{leader}-{int(process.stat_fields(leader)[process.START_TIME])}"
    except OSError:
        return ""


def is_bypassed() -> bool:
    name = _name(os.getsid(0))
    return bool(name) and files.exists(f"{_folder()}/{name}")


def label() -> str:
    """This pane's state while no sandbox has its screen."""
    return labels.BYPASSED if is_bypassed() else ""


def record() -> None:
    if paths.is_inside():
        raise Refusal("a sandbox cannot bypass itself", "In tmux, press the prefix key and then E.")
    for name in files.names(_folder()):
        if name != _name(name.partition("-")[0]):
            files.remove(f"{_folder()}/{name}")
    files.write(f"{_folder()}/{_name(os.getsid(0))}", b"", durable=False)
    # The sandbox chose this folder, and the prompt is about to run git in it.
    from autoiso.launch import keepers

    for notice in keepers.sweep(paths.working_dir()):
        errors.say(notice)
    if pane := Pane.current():
        pane.label(labels.BYPASSED)
        pane.wait()


def open_host_shell() -> int:
    record()
    Command.of([]).exec()
