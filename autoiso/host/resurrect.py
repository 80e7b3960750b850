"""Correcting what tmux-resurrect has saved of isolated panes. It sees only their launchers."""

import os
import shlex
from collections import Counter

from autoiso.base import files, paths
from autoiso.host import panes, sandboxes, tmux
from autoiso.linux import process
from autoiso.linux.command import SHELLS
from autoiso.project import resolve

_PANE_FIELDS, _WINDOW_FIELDS = 11, 8
_TITLE, _LINE = 6, 10
_WINDOW_NAME, _RENAMES = 3, 7


def correct(file: str) -> int:
    listed = tmux.run(tmux.current_server(), "list-panes", "-a", "-F", "#{pane_id}\t#S\t#I\t#P")
    ids = {tuple(line.split("\t")[1:]): line.split("\t")[0] for line in listed}
    isolated = {each.pane.id: each for each in panes.tmux_panes() if not panes.is_on_host(each)}
    rows = [line.split("\t") for line in os.fsdecode(files.read(file, 64 << 20) or b"").split("\n")]
    saved = Counter((row[1], row[2], row[5]) for row in rows if row[0] == "pane" and len(row) > _TITLE)
    for row in rows:
        # A folder's name with line breaks can forge a row.
        if row[0] == "pane" and len(row) > _TITLE and (saved[key := (row[1], row[2], row[5])] > 1 or key not in ids):
            row[_LINE:] = [":"]
        if row[0] == "pane" and len(row) > _TITLE and (pane := isolated.get(ids.get((row[1], row[2], row[5]), ""))):
            row[_TITLE:] = _saved(pane, row)
        elif row[0] == "window" and len(row) >= _WINDOW_FIELDS and row[_WINDOW_NAME] == ":NOT ISOLATED":
            row[_WINDOW_NAME], row[_RENAMES] = ":shell", "on"  # It comes back as its folder says.
    files.rewrite(file, os.fsencode("\n".join(map("\t".join, rows))))
    return 0


def _saved(pane: panes.TmuxPane, row: list[str]) -> list[str]:
    """The command is typed into the restored pane, so that opens in a folder which no sandbox can replace."""
    title, _, active, *_ = row[_TITLE:] if len(row) == _PANE_FIELDS else (":", "", "0")
    location = resolve.locate(pane.anchor)
    words, folder = _foreground_job(pane) if location.marked and not location.is_off else ([], "")
    if words and paths.is_within(folder, pane.anchor):
        words[1:] = [_from(pane.anchor, folder, word) for word in words[1:]]
    line = shlex.join(words)
    is_usable = words and line.isprintable() and os.path.basename(words[0]).lstrip("-") not in SHELLS
    name = os.path.basename(words[0]) if is_usable else "sh"
    return [title, ":" + pane.anchor.replace(" ", "\\ "), active, name, f":{line if is_usable else ''}"]


def _from(anchor: str, folder: str, word: str) -> str:
    path = os.path.join(folder, word)
    return os.path.relpath(path, anchor) if word and not word.startswith("/") and os.path.lexists(path) else word


def _foreground_job(pane: panes.TmuxPane) -> tuple[list[str], str]:
    joined = (*sandbox.panes for sandbox in sandboxes.running(None))
    terminal = next((each.terminal for each in joined if each.tmux and each.tmux.leader == pane.pane.leader), "")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = process.stat_fields(pid)
            if (
                int(fields[process.TERMINAL]) == process.terminal_device(terminal)
                and fields[process.FOREGROUND] == pid.encode()
            ):
                words = os.fsdecode(process.read_proc(pid, "cmdline")).rstrip("\0").split("\0")
                return words, os.readlink(f"/proc/{pid}/cwd")
        except OSError:
            continue
    return [], ""
