"""A `cd` out of a project. The shell inside asks; the host decides."""

import os

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import LEAVE_VARIABLE, door_path
from autoiso.base.wire import Channel
from autoiso.linux import process
from autoiso.project import resolve

# What `ask_to_leave` tells the hook.
_EXIT, _STAY, _DECLINED = 0, 1, 2


def ask_to_leave(shell_pid: int, folder: str, has_jobs: bool) -> int:
    """Runs inside."""
    folder = os.path.normpath(folder)
    monitor = os.getsid(0)
    is_first_shell = int(process.stat_fields(shell_pid)[process.PARENT]) == monitor
    if LEAVE_VARIABLE not in os.environ or not is_first_shell or _is_the_sandboxs_own(os.path.realpath(folder)):
        return _STAY
    door = Channel.connect(door_path(monitor))
    if has_jobs:
        objection = "this shell has jobs, which leaving would end"
    else:
        objection = "".join(door.receive() or ["no answer"]) if door and door.send(folder) else "no answer"
    if not objection:
        return _EXIT
    errors.say(f"still isolated: {objection}")
    return _DECLINED


def _is_the_sandboxs_own(folder: str) -> bool:
    """The project, scratch folders, writable grants, and the private home's dot-folders."""
    home, project = paths.home(), os.environ.get("ISOLATE_ENV", "/")
    if project != home and paths.is_within(folder, project):
        return True
    if not os.path.isdir(folder) or folder == home:
        return False
    if folder.startswith(("/proc/", "/dev/", f"{home}/.")):
        return True
    leads_to_project = paths.is_within(home, folder) and folder != "/tmp"
    return os.access(folder, os.W_OK) and not leads_to_project


def check(folder: str, project: str) -> str:
    """The real path of a folder that a shell may continue in. `folder` comes from the sandbox."""
    if not folder.startswith("/") or "\0" in folder or not os.access(f"{folder}/.", os.X_OK):
        raise Refusal(f"{paths.shorten(folder)}: no such folder")
    real = os.path.realpath(folder)
    marked = resolve.marked_folders(real)
    if not marked and resolve.could_be_planted(real):
        raise Refusal(f"{paths.shorten(real)} is not marked, and a sandbox can write to it")
    if marked and project and paths.is_within(real, project) and resolve.locate(real, marked).is_off:
        raise Refusal(f"{paths.shorten(real)} is off, and this sandbox can write to it")
    return real


def arrive(folder: str) -> None:
    os.chdir("/")  # If this fails, a retry must not start from a folder that the sandbox chose.
    os.chdir(folder)
    if os.getcwd() != folder:
        os.chdir("/")
        raise Refusal(f"{folder} was replaced by a link", "Open a new pane where you want it.")
