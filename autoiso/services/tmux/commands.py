"""The allowlist. No word from a sandbox reaches tmux unless a handler has checked it."""

import getopt
import socket
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base.errors import Refusal, printable
from autoiso.services.context import Context
from autoiso.services.tmux import layout, opening, queries, text
from autoiso.services.tmux.call import Call, Memory
from autoiso.services.tmux.protocol import Client
from autoiso.state.log import REFUSED


class Allowed(NamedTuple):
    alias: str
    flags: str  # They are spelled as for getopt.
    handle: Callable[[Call], None]


ALLOWED = {
    "break-pane": Allowed("breakp", "ds:", layout.break_pane),
    "capture-pane": Allowed("capturep", "CeJNpqTb:E:S:t:", text.capture_pane),
    "clear-history": Allowed("clearhist", "t:", layout.clear_history),
    "delete-buffer": Allowed("deleteb", "b:", text.delete_buffer),
    "display-message": Allowed("display", "pd:F:t:", text.display_message),
    "display-popup": Allowed("popup", "BEb:d:e:h:s:S:t:T:w:x:y:", opening.display_popup),
    "has-session": Allowed("has", "t:", queries.has_session),
    "join-pane": Allowed("joinp", "bdfhvl:s:t:", layout.join_pane),
    "kill-pane": Allowed("killp", "t:", layout.kill_pane),
    "kill-session": Allowed("", "t:", layout.kill_session),
    "kill-window": Allowed("killw", "t:", layout.kill_window),
    "list-buffers": Allowed("lsb", "", text.list_buffers),
    "list-panes": Allowed("lsp", "asf:F:t:", queries.list_panes),
    "list-sessions": Allowed("ls", "f:F:", queries.list_sessions),
    "list-windows": Allowed("lsw", "af:F:t:", queries.list_windows),
    "load-buffer": Allowed("loadb", "wb:", text.load_buffer),
    "move-window": Allowed("movew", "ds:t:", layout.move_window),
    "new-session": Allowed("new", "dPc:e:F:n:s:x:y:", opening.new_session),
    "new-window": Allowed("neww", "abdPc:e:F:n:t:", opening.new_window),
    "paste-buffer": Allowed("pasteb", "dprb:t:", text.paste_buffer),
    "refresh-client": Allowed("refresh", "lS", queries.do_nothing),
    "rename-session": Allowed("rename", "t:", layout.rename_session),
    "rename-window": Allowed("renamew", "t:", layout.rename_window),
    "resize-pane": Allowed("resizep", "DLRUZt:x:y:", layout.resize_pane),
    "save-buffer": Allowed("saveb", "ab:", text.save_buffer),
    "select-layout": Allowed("selectl", "Enopt:", layout.select_layout),
    "select-pane": Allowed("selectp", "DLRUlZP:T:t:", layout.select_pane),
    "select-window": Allowed("selectw", "lnpt:", layout.select_window),
    "send-keys": Allowed("send", "lRt:", text.send_keys),
    "set-buffer": Allowed("setb", "awb:", text.set_buffer),
    "set-environment": Allowed("setenv", "grut:", queries.set_environment),
    "set-option": Allowed("set", "agopqsuwt:", queries.set_option),
    "set-window-option": Allowed("setw", "agoqut:", queries.set_option),
    "show-buffer": Allowed("showb", "b:", text.show_buffer),
    "show-environment": Allowed("showenv", "gt:", queries.show_environment),
    "show-options": Allowed("show", "AgHpqsvwt:", queries.show_options),
    "show-window-options": Allowed("showw", "gvt:", queries.show_options),
    "split-window": Allowed("splitw", "bdfhPvZc:e:F:l:p:t:", opening.split_window),
    "swap-pane": Allowed("swapp", "dDUZs:t:", layout.swap_pane),
    "switch-client": Allowed("switchc", "t:", layout.switch_client),
}


def serve(context: Context, memory: Memory, connection: socket.socket) -> None:
    client = Client(connection)
    with client.incoming:
        commands, status, complaint = _split(client.receive_command()), 0, ""
        try:
            call = Call(context, memory, client)
            try:
                for words in commands:
                    _run(call, words)
            finally:
                if call.printed:
                    client.write("-", bytes(call.printed))
            status = call.status
        except Refusal as refusal:
            status, complaint = 1, f"autoiso: {printable(refusal.cause)}"
        client.exit(status, complaint)


def _split(words: list[str]) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for word in words:
        if word.endswith("\\;"):
            commands[-1].append(f"{word[:-2]};")
        elif word.endswith(";"):
            commands[-1] += filter(None, [word[:-1]])
            commands.append([])
        else:
            commands[-1].append(word)
    return [each for each in commands if each] or [["new-session"]]


def _run(call: Call, words: list[str]) -> None:
    name = words[0]
    exact = [each for full, each in ALLOWED.items() if name and name in (full, each.alias)]
    found = exact or [each for full, each in ALLOWED.items() if full.startswith(name)]
    try:
        if len(found) != 1:
            raise getopt.GetoptError("it is not among the allowed commands")
        flags, call.words = getopt.getopt(words[1:], found[0].flags)
    except getopt.GetoptError as error:
        call.context.log.add("tmux", REFUSED, name, error.msg)
        raise Refusal(f"a sandbox cannot use this tmux {name}: {error.msg}; see `autoiso outside --help`") from None
    call.flags = {flag[1]: value for flag, value in flags}
    call.settings = [value for flag, value in flags if flag == "-e"]
    call.look()
    found[0].handle(call)
