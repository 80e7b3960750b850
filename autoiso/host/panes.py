"""What runs on a terminal, and tmux panes that no launcher holds."""

import os
from typing import NamedTuple

from autoiso.launcher import launch
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process
from autoiso.linux.process import Command

_TERMINAL = 4  # in process.stat_fields
_PTS_MAJOR = 136


class Activity(NamedTuple):
    programs: list[str]  # besides the shell
    folder: str


def activity(terminal: str) -> Activity:
    """From /proc, which shows a terminal by the same number on the host and inside."""
    number = os.path.basename(terminal)
    device = os.makedev(_PTS_MAJOR, int(number)) if number.isdigit() else -1
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = process.stat_fields(pid)
            if int(fields[_TERMINAL]) == device and fields[0] != b"Z" and int(pid) != os.getpid():
                name = os.fsdecode(process.read_proc(pid, "comm").strip())
                found.append((int(fields[process.START_TIME]), int(pid), name, os.readlink(f"/proc/{pid}/cwd")))
        except OSError:
            continue
    running = [(name, folder) for _, _, name, folder in sorted(found) if not name.startswith("autoiso-")]
    is_shell = bool(running) and running[0][0] in process.SHELLS
    return Activity([name for name, _ in running[is_shell:]], running[0][1] if running else "")


class TmuxPane(NamedTuple):
    pane: Pane
    terminal: str
    label: str
    anchor: str

    def respawn(self, mode: str, folder: str) -> None:
        self.pane.respawn(folder, launch.resume_argv(mode, folder, "", Command.of([]), []), self.terminal)


def tmux_panes() -> list[TmuxPane]:
    """Those of the server that this command runs in, or else of the default one."""
    from autoiso.host import tmux
    from autoiso.project import programs

    if not programs.find("tmux"):
        return []
    separator = os.urandom(8).hex()
    names = ("socket_path", "pane_id", "pane_pid", "pane_tty", "@autoiso-pid", "@autoiso-state", "@autoiso-anchor")
    listed = tmux.current_server().cmd("list-panes", "-a", "-F", separator.join(f"#{{{name}}}" for name in names))
    rows = (line.split(separator) for line in listed.stdout if line.count(separator) == len(names) - 1)
    return [
        TmuxPane(Pane(socket, programs.require("tmux"), pane_id, int(pid)), terminal, state * (labelled == pid), anchor)
        for socket, pane_id, pid, terminal, labelled, state, anchor in rows
    ]


def is_on_host(pane: TmuxPane) -> bool:
    return pane.label not in (labels.ISOLATED, labels.STALE)
