"""New panes and popups. tmux is only ever told to run autoiso's launcher, which finds the command in a file."""

import os
import shlex
import time

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.launcher import tmux_pane
from autoiso.launcher.orders import Order
from autoiso.project import programs
from autoiso.services.tmux.call import Call, Row, plain_name

MAX_PANES = 64
_JOIN_SECONDS = 20
_POPUP_SECONDS = 24 * 3600
_PRINT_ID = ["-P", "-F", "#{pane_id}"]


def _write_order(call: Call, origin: Row, folder: str, variables: dict[str, str]) -> str:
    assert origin.joined
    if len(call.context.panes.all()) >= MAX_PANES:
        raise Refusal(f"a sandbox may have {MAX_PANES} panes")
    command = call.words[0] if len(call.words) == 1 else shlex.join(call.words)
    folder = os.path.join(call.client.cwd, call.expand(folder, origin)).rstrip("/") or "/"
    given = {name: value for name, _, value in (each.partition("=") for each in call.settings) if name}
    variables = call.memory.variables | given | variables
    place = call.context.on_host(origin.joined.cwd)
    order = Order(call.context.instance.ticket, place, origin.joined.flags, folder, command, variables)
    file = f"{call.context.instance.folder}/orders/{os.urandom(8).hex()}"
    order.save(file)
    return file


def _open(call: Call, origin: Row, command: list[str], default_format: str) -> Row:
    """It returns once the pane has joined, since the caller may type into it next."""
    with call.memory.opening:
        file = _write_order(call, origin, call.flags.get("c", ""), {})
        try:
            pane_id = call.tmux([*command, "-c", "/", *_PRINT_ID, programs.own("autoiso"), "pane", file]).strip()
            deadline = time.monotonic() + _JOIN_SECONDS
            while not (row := _joined(call, pane_id, file)):
                if time.monotonic() > deadline:
                    raise Refusal("the new pane did not open")
                time.sleep(0.005)
        finally:
            files.remove(file)
    if "P" in call.flags:
        call.print(call.expand(call.flags.get("F", default_format), row))
    return row


def _joined(call: Call, pane_id: str, order: str) -> Row | None:
    if files.exists(order):  # The launcher removes it once it has joined.
        return None
    call.look()
    row = next((row for row in call.own if row.id == pane_id), None)
    if row and row.joined:
        call.memory.opened.add(row.joined.pid)
    return row or Row({"pane_id": pane_id}, None)  # Its command may have ended already.


def _detached(call: Call, origin: Row) -> list[str]:
    return ["-d"] if "d" in call.flags or not call.may_take_focus(origin) else []


def _named(call: Call) -> list[str]:
    return ["-n", plain_name(call.flags["n"])] if "n" in call.flags else []


def split_window(call: Call) -> None:
    origin = call.target()
    if "p" in call.flags:
        call.flags["l"] = f"{call.flags['p']}%"
    command = ["split-window", *call.passed("bfhvZ", "l"), *_detached(call, origin), "-t", origin.id]
    _open(call, origin, command, "#S:#I.#P")


def new_window(call: Call) -> None:
    session, colon, index = call.flags.get("t", "").partition(":")
    wants_index = index.isdecimal() and index.isascii() and call.passed("ab") == []
    if wants_index:
        call.flags["t"] = f"{session}{colon}"
    origin = call.target(names_window=True)
    place = origin.window if call.passed("ab") else f"{origin.session}:{index if wants_index else ''}"
    _open(
        call,
        origin,
        ["new-window", *call.passed("ab"), *_detached(call, origin), *_named(call), "-t", place],
        "#S:#I.#P",
    )


def new_session(call: Call) -> None:
    if "d" not in call.flags:
        raise Refusal("sessions should be nested with care; add -d, or use `tmux -L NAME` for a server of your own")
    named = ["-s", plain_name(call.flags["s"])] if "s" in call.flags else []
    _open(call, call.target(), ["new-session", "-d", *named, *_named(call), *call.passed(sizes="xy")], "#S:")


def display_popup(call: Call) -> None:
    origin = call.target()
    if not origin.has_focus or origin.values["session_attached"] == "0":
        raise Refusal("only the pane that has the focus can open a popup")
    assert origin.joined
    for size in [flag for flag in "xy" if "#{" in call.flags.get(flag, "")]:
        del call.flags[size]
    inside = {"TMUX": f"{paths.INSIDE_TMUX},0,0", "TMUX_PANE": origin.id}
    file = _write_order(call, origin, call.flags.get("d", ""), inside)
    popup = [tmux_pane.POPUP, *call.passed("BE", "whxy"), "-d", "/", "-t", origin.id]
    try:
        call.tmux([*popup, programs.own("autoiso"), "pane", file], seconds=_POPUP_SECONDS)
    except Refusal:
        call.status = 1  # tmux passes on the failure of the popup's command.
    finally:
        files.remove(file)
