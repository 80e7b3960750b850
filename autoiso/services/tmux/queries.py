"""Listings, which have only the sandbox's own panes, and options and variables, which stay with the sandbox."""

import re

from autoiso.base.errors import Refusal
from autoiso.services.tmux.call import Call, Row, make_room

_READABLE = (
    "base-index pane-base-index default-terminal escape-time focus-events history-limit mode-keys mouse prefix "
    "set-clipboard status status-position automatic-rename remain-on-exit synchronize-panes"
).split()
# tmux gets these, for a window of the sandbox's.
_SETTABLE = ("automatic-rename", "main-pane-height", "main-pane-width", "monitor-activity", "pane-border-status")
# These are accepted and not passed on, so that programs which dress their panes go on.
_KEPT_INSIDE = r"@.*|.*-(?:style|format)|remain-on-exit|synchronize-panes|allow-\w+|aggressive-resize|mouse|status.*"


def _list(call: Call, rows: list[Row], variable: str, default_format: str) -> None:
    active_last = sorted(rows, key=lambda row: (row.values["window_active"], row.values["pane_active"]))
    chosen = {row.values[variable]: row for row in [*rows, *active_last]}
    for row in chosen.values():
        if call.expand(call.flags.get("f", "1"), row) not in ("", "0"):
            call.print(call.expand(call.flags.get("F", default_format), row))


def _beside_target(call: Call, variable: str) -> list[Row]:
    if "a" in call.flags:
        return call.own
    wanted = call.target(names_window=True).values[variable]
    return [row for row in call.own if row.values[variable] == wanted]


def list_panes(call: Call) -> None:
    rows = _beside_target(call, "session_id" if "s" in call.flags else "window_id")
    _list(call, rows, "pane_id", "#P: [#{pane_width}x#{pane_height}] #D#{?pane_active, (active),}")


def list_windows(call: Call) -> None:
    _list(call, _beside_target(call, "session_id"), "window_id", "#I: #W#F (#{window_panes} panes) #{window_id}")


def list_sessions(call: Call) -> None:
    _list(call, call.own, "session_id", "#S: #{session_windows} windows#{?session_attached, (attached),}")


def has_session(call: Call) -> None:
    call.target(names_window=True)


def set_option(call: Call) -> None:
    name, value = [*call.words, "", ""][:2]
    if name in _SETTABLE and re.fullmatch(r"[a-z0-9]{1,8}%?", value):
        call.tmux(["set-option", "-w", "-t", call.target(names_window=True).window, name, value])
    elif re.fullmatch(_KEPT_INSIDE, name) or name in _SETTABLE:
        make_room(call.memory.options)
        call.memory.options[name] = value
    else:
        raise Refusal(f"a sandbox cannot set {name}")


def show_options(call: Call) -> None:
    for name in call.words[:1] or _READABLE:
        value = call.memory.options.get(name)
        if value is None and name in _READABLE:
            value = call.tmux(["show-options", "-Aqv", "-t", call.target(names_window=True).id, name]).strip()
        if value is not None:
            call.print(value if "v" in call.flags else f"{name} {value}")


def set_environment(call: Call) -> None:
    name, value = [*call.words, "", ""][:2]
    call.memory.variables.pop(name, None)
    if name and "=" not in name and not call.passed("ru"):
        make_room(call.memory.variables)
        call.memory.variables[name] = value


def show_environment(call: Call) -> None:
    for name, value in list(call.memory.variables.items()):
        if call.words[:1] in ([], [name]):
            call.print(f"{name}={value}")


def do_nothing(_: Call) -> None:
    """neovim asks for the terminal's clipboard before a paste. It gets the sandbox's own buffer instead."""
