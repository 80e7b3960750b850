"""A shell's wish to `cd` out of its project, or to exit."""

import os

from autoiso.base import errors, files, paths
from autoiso.base.pane_messages import CAME_FROM_VARIABLE, HOLDS_PROJECTS_VARIABLE, LEAVE_VARIABLE
from autoiso.base.session_messages import LeaveVerdict, WantsToLeave
from autoiso.base.wire import Channel
from autoiso.inside.monitor import leave_socket
from autoiso.linux import background_jobs, process
lazy from autoiso.base import command_lines

# What `ask_to_leave` tells the hook.
_EXIT, _STAY, _DECLINED = 0, 1, 2


def ask_to_leave(shell_pid: int, has_jobs: bool, verb: str, words: list[str]) -> int:
    """`verb` is `exit`, `z` with its keywords, `cd` with a folder, or `back` to the place that this shell came from."""
    monitor = os.getsid(0)
    if int(process.stat_fields(shell_pid)[process.PARENT]) != monitor:
        return _STAY  # Only a pane's first shell can leave.
    if verb == "exit":
        return _decline("" if has_jobs else _warning(monitor, verb))
    is_query = verb == "z" and not (len(words) == 1 and words[0].startswith(("/", "..")))
    folder = os.path.normpath(os.path.join(os.environ.get("PWD", "/"), words[-1])) if words else ""
    if verb == "back":
        folder = "-"
    elif not folder or (not is_query and _is_the_sandboxs_own(paths.real(folder))):
        return _STAY
    if LEAVE_VARIABLE not in os.environ:
        return _STAY
    line = os.environ.get("AUTOISO_LINE", "")
    rest = None if command_lines.is_loop(line) else command_lines.after_the_cd(line, folder)
    reason = "this shell has jobs, which leaving would end" if has_jobs else _warning(monitor, verb)
    origin = os.environ.get(CAME_FROM_VARIABLE, "")
    verdict = _ask_host(
        monitor, WantsToLeave(folder, origin, words if is_query else [], (rest or "").replace("\n", "; "), reason)
    )
    if rest is None and line and not verdict.is_same_sandbox and not verdict.objection:
        advice = [f"On the host, use: {command_lines.with_auto_isolate(line, folder)}"] * command_lines.is_loop(line)
        errors.say("anything else on that line is not run", *advice)
    return _STAY if verdict.is_same_sandbox else _decline(verdict.objection)


def _decline(objection: str) -> int:
    if objection:
        errors.say(f"still isolated: {objection}")
    return _DECLINED if objection else _EXIT


def _warning(monitor: int, verb: str) -> str:
    """It is given once for the same jobs, and only to the sandbox's last pane."""
    others = [name for name in files.names("/run") if name.startswith("autoiso-pane.")]
    jobs = ", ".join(background_jobs.names("/proc", ignored=(os.getpid(),))) if len(others) <= 1 else ""
    warned = f"/run/autoiso-warned.{monitor}.{verb}"
    if not jobs or files.try_read(warned) == os.fsencode(jobs):
        return ""
    files.write(warned, os.fsencode(jobs), durable=False)
    return f"leaving would end {jobs}; do it again to go on"


def _ask_host(monitor: int, wish: WantsToLeave) -> LeaveVerdict:
    relay = Channel.connect(leave_socket(monitor))
    if relay and relay.send(wish) and (verdict := relay.receive(LeaveVerdict)):
        return verdict
    return LeaveVerdict("the host did not answer")


def _is_the_sandboxs_own(folder: str) -> bool:
    """Most of the project, scratch folders, writable grants, and the private home's dot-folders."""
    home, project = paths.home(), os.environ.get("ISOLATE_ENV", "/")
    if project != home and paths.is_within(folder, project):
        below = [each for each in paths.lineage(folder) if len(each) > len(project)]
        has_marker = any(os.path.lexists(f"{each}/{paths.MARKER}") for each in below)
        return not (os.path.isdir(folder) and below and (has_marker or HOLDS_PROJECTS_VARIABLE in os.environ))
    if not os.path.isdir(folder) or folder == home:
        return False
    if folder.startswith(("/proc/", "/dev/", f"{home}/.")):
        return True
    leads_to_project = paths.is_within(home, folder) and folder != "/tmp"
    return os.access(folder, os.W_OK) and not leads_to_project
