"""A shell's wish to `cd` out of its project."""

import os

from autoiso.base import errors, paths
from autoiso.base.pane_messages import LEAVE_VARIABLE
from autoiso.base.session_messages import LeaveVerdict, WantsToLeave
from autoiso.base.wire import Channel
from autoiso.inside.monitor import leave_socket
from autoiso.linux import process

# What `ask_to_leave` tells the hook.
_EXIT, _STAY, _DECLINED = 0, 1, 2


def ask_to_leave(shell_pid: int, folder: str, has_jobs: bool) -> int:
    folder = os.path.normpath(folder)
    monitor = os.getsid(0)
    is_first_shell = int(process.stat_fields(shell_pid)[process.PARENT]) == monitor
    if LEAVE_VARIABLE not in os.environ or not is_first_shell or _is_the_sandboxs_own(paths.real(folder)):
        return _STAY
    objection = "this shell has jobs, which leaving would end" if has_jobs else _ask_host(monitor, folder)
    if not objection:
        return _EXIT
    errors.say(f"still isolated: {objection}")
    return _DECLINED


def _ask_host(monitor: int, folder: str) -> str:
    relay = Channel.connect(leave_socket(monitor))
    if relay and relay.send(WantsToLeave(folder)) and (verdict := relay.receive(LeaveVerdict)):
        return verdict.objection
    return "the host did not answer"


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
