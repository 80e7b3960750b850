"""Moving between panes, and sizing, naming and closing them."""

import re

from autoiso.base.errors import Refusal
from autoiso.services.tmux.call import Call, Row, plain_name

_LAYOUT = r"(?:even|main)-(?:horizontal|vertical)(?:-mirrored)?|tiled|[0-9a-f]{4},[0-9x,{}\[\]]+"


def select_pane(call: Call) -> None:
    row = call.target()
    if "T" in call.flags:
        call.tmux(["select-pane", "-t", row.id, "-T", plain_name(call.flags["T"])])
    elif "P" not in call.flags and call.may_take_focus(row):
        call.tmux(["select-pane", *call.passed("DLRUlZ"), "-t", row.id])


def select_window(call: Call) -> None:
    row = call.target(names_window=True)
    if call.may_take_focus(row):
        call.tmux(["select-window", *call.passed("lnp"), "-t", row.window])


def switch_client(call: Call) -> None:
    row = call.target(names_window=True)
    for line in call.tmux(["list-clients", "-F", "#{pane_id} #{client_name}"]).splitlines():
        shown, _, client = line.partition(" ")
        if shown == call.server.id:
            call.tmux(["switch-client", "-c", client, "-t", row.window])


def resize_pane(call: Call) -> None:
    amount = [word for word in call.words[:1] if re.fullmatch("[0-9]{1,5}", word)]
    call.tmux(["resize-pane", *call.passed("DLRUZ", "xy"), "-t", call.target().id, *amount])


def select_layout(call: Call) -> None:
    if not all(re.fullmatch(_LAYOUT, word) for word in call.words):
        raise Refusal("invalid layout")
    call.tmux(["select-layout", *call.passed("Enop"), "-t", call.target(names_window=True).id, *call.words[:1]])


def rename_window(call: Call) -> None:
    call.tmux(["rename-window", "-t", call.target(names_window=True).window, plain_name(" ".join(call.words))])


def rename_session(call: Call) -> None:
    session = _wholly_own(call, "session_id")[0].session
    call.tmux(["rename-session", "-t", session, plain_name(" ".join(call.words))])


def move_window(call: Call) -> None:
    row, index = call.target("s", names_window=True), call.flags.get("t", "").rpartition(":")[2]
    if not re.fullmatch("[0-9]{0,5}", index):
        raise Refusal("a window can move only to another index of its session")
    call.tmux(["move-window", "-d", "-s", row.window, "-t", f"{row.session}:{index}"])


def swap_pane(call: Call) -> None:
    row = call.target()
    source = [] if call.passed("DU") else ["-s", call.target("s").id]
    call.tmux(["swap-pane", "-d", *call.passed("DUZ"), *source, "-t", row.id])


def join_pane(call: Call) -> None:
    call.tmux(["join-pane", "-d", *call.passed("bfhv", "l"), "-s", call.target("s").id, "-t", call.target().id])


def break_pane(call: Call) -> None:
    row = call.target("s")
    call.tmux(["break-pane", "-d", "-s", row.id, "-t", f"{row.session}:"])


def clear_history(call: Call) -> None:
    call.tmux(["clear-history", "-t", call.led_target().id])


def kill_pane(call: Call) -> None:
    call.tmux(["kill-pane", "-t", call.led_target().id])


def kill_window(call: Call) -> None:
    call.tmux(*(["kill-pane", "-t", row.id] for row in _wholly_own(call, "window_id")))


def kill_session(call: Call) -> None:
    call.tmux(*(["kill-pane", "-t", row.id] for row in _wholly_own(call, "session_id")))


def _wholly_own(call: Call, variable: str) -> list[Row]:
    wanted = call.target(names_window=True).values[variable]
    rows = [row for row in call.rows if row.values[variable] == wanted]
    if not all(row.is_led for row in rows):
        raise Refusal(f"that {variable.removesuffix('_id')} has panes that are not this sandbox's")
    return rows
