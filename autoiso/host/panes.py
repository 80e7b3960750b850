"""What runs on a terminal, and tmux panes that no launcher holds."""

import os
from typing import NamedTuple

from autoiso.base.pane_messages import PaneMode, TmuxAddress
from autoiso.launcher import launch
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process
from autoiso.linux.command import SHELLS, Command
lazy from autoiso.host import tmux
lazy from autoiso.project import programs


class Activity(NamedTuple):
    programs: list[str]  # The shell is not among them.
    folder: str


def activity(terminal: str) -> Activity:
    device = process.terminal_device(terminal)
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = process.stat_fields(pid)
            if int(fields[process.TERMINAL]) == device and fields[process.STATE] != b"Z" and int(pid) != os.getpid():
                name = os.fsdecode(process.read_proc(pid, "comm").strip())
                found.append((int(fields[process.START_TIME]), int(pid), name, os.readlink(f"/proc/{pid}/cwd")))
        except OSError:
            continue
    running = [(name, folder) for _, _, name, folder in sorted(found) if not name.startswith("autoiso-")]
    if not running:
        return Activity([], "")
    names = [name for name, _ in running]
    return Activity(names[1:] if names[0] in SHELLS else names, running[0][1])


class TmuxPane(NamedTuple):
    pane: Pane
    terminal: str
    label: str
    anchor: str

    def respawn(self, mode: PaneMode, folder: str) -> None:
        self.pane.respawn(folder, launch.resume_argv(mode, folder, "", Command.of([]), []), self.terminal)


def tmux_panes() -> list[TmuxPane]:
    """Those of the server that this command runs in, or else of the default one."""
    if not programs.find("tmux"):
        return []
    separator = os.urandom(8).hex()
    names = ("socket_path", "pane_id", "pane_pid", "pane_tty", "@autoiso-pid", "@autoiso-state", "@autoiso-anchor")
    listed = tmux.current_server().cmd("list-panes", "-a", "-F", separator.join(f"#{{{name}}}" for name in names))
    rows = (line.split(separator) for line in listed.stdout if line.count(separator) == len(names) - 1)
    found = []
    for socket, pane_id, pid, terminal, labelled_pid, state, anchor in rows:
        pane = Pane(TmuxAddress(socket, programs.require("tmux"), pane_id, int(pid)))
        # Options outlive a respawn, so a label counts only while its pid is the pane's.
        found.append(TmuxPane(pane, terminal, state if labelled_pid == pid else "", anchor))
    return found


def is_on_host(pane: TmuxPane) -> bool:
    return pane.label not in (labels.ISOLATED, labels.STALE)
