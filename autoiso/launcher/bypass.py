"""A shell on the host that the person asked for. It is recorded on the host, by terminal session."""

import os

from autoiso.base import errors, files, paths
from autoiso.base.errors import Refusal
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process
from autoiso.linux.command import Command
from autoiso.project import admin
lazy from autoiso.launcher import sweeps


def _folder() -> str:
    return f"{paths.runtime_dir()}/bypassed"


def _name(leader: int | str) -> str:
    """The name has the start time, so that a later process with the same id inherits nothing."""
    try:
        return f"{leader}-{int(process.stat_fields(leader)[process.START_TIME])}"
    except OSError:
        return ""


def _file() -> str:
    return f"{_folder()}/{_name(os.getsid(0)) or 'unknown'}"


def label() -> str:
    """This terminal's state while no sandbox has its screen."""
    return (files.read(_file()) or b"").decode()


def is_bypassed() -> bool:
    return bool(label())


def forget() -> None:
    files.remove(_file())


def record(kind: str = "window", until_restart: bool = False) -> None:
    """`kind` is one of `admin.BYPASSES`."""
    if paths.is_inside():
        raise Refusal("a sandbox cannot bypass itself", "In tmux, press the prefix key and then E.")
    if os.getuid() or not _is_admin_policy_broken():  # Root must be able to open a shell to mend it.
        admin.require_allowed(kind)
    for name in files.names(_folder()):
        if name != _name(name.partition("-")[0]):
            files.remove(f"{_folder()}/{name}")
    state = labels.PAUSED if until_restart else labels.BYPASSED
    if _name(os.getsid(0)):
        files.write(_file(), state.encode(), durable=False)
    _check_folder()
    if pane := Pane.current():
        pane.label(state, paths.working_dir())
        pane.wait()


def _check_folder() -> None:
    """The sandbox chose this folder, and the prompt is about to run git in it."""
    folder = paths.working_dir()
    try:
        for notice in sweeps.sweep(folder):
            errors.say(notice)
    except Refusal as refusal:
        os.chdir(paths.home())
        errors.say(f"{paths.shorten(folder)} could not be checked, so this shell starts in your home")
        refusal.report()
        return
    if sweeps.has_unreviewed_files(folder) and os.isatty(0):
        sweeps.review_now()
    if sweeps.has_unreviewed_files(folder):
        os.chdir(paths.home())
        errors.say(
            f"{paths.shorten(folder)} has changes that wait for `autoiso review`, so this shell starts in your home"
        )


def _is_admin_policy_broken() -> bool:
    try:
        admin.required_folders()
    except Refusal:
        return True
    return False


def open_host_shell() -> int:
    try:
        record()
    except Refusal as refusal:
        refusal.report()
        if os.isatty(0) and os.getsid(0) == os.getpid():  # The window would close on the message.
            os.write(2, b"Press Enter to close. ")
            os.read(0, 1024)
        return errors.REFUSED
    return Command.of([]).exec()
