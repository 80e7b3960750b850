"""Typing into the sandbox's panes, reading them, buffers and messages."""

import os
import re

from autoiso.base.errors import Refusal
from autoiso.services import clipboard
from autoiso.services.tmux import keys
from autoiso.services.tmux.call import Call, make_room

_MAX_BUFFERS = 20


def _type(call: Call, text: bytes, options: list[str]) -> None:
    """A paste goes to that one pane's program, whatever mode the pane is in."""
    row, buffer = call.led_target(), f"autoiso-{os.urandom(8).hex()}"
    assert row.joined
    is_same = f"#{{==:#{{pane_pid}},{row.joined.pid}}}"
    paste = f"paste-buffer -d {' '.join(options)} -b {buffer} -t {row.id}"
    if text and call.context.panes.note_typing(row.joined):
        guarded = ["if-shell", "-F", "-t", row.id, is_same, paste, f"delete-buffer -b {buffer}"]
        call.tmux(["load-buffer", "-b", buffer, "-"], guarded, stdin=text)


def _verbatim(call: Call) -> list[str]:
    """tmux 3.7 and later escape control characters in a paste, unless told not to."""
    usage = call.tmux(["list-commands", "paste-buffer"])
    return ["-r", "-S"] if re.search(r"\[-\w*S", usage) else ["-r"]


def send_keys(call: Call) -> None:
    _type(call, b"".join(map(os.fsencode if "l" in call.flags else keys.as_bytes, call.words)), _verbatim(call))


def paste_buffer(call: Call) -> None:
    _type(call, _buffer(call), call.passed("pr"))
    if "d" in call.flags:
        delete_buffer(call)


def capture_pane(call: Call) -> None:
    row = call.led_target()
    assert row.joined
    is_fresh = row.joined.is_fresh and row.values["@autoiso-earlier-lines"] == "0"
    if not is_fresh and row.joined.pid not in call.memory.opened:
        raise Refusal(f"pane {row.id} has shown another place before, so the sandbox cannot read it; open a new one")
    lines = [f"-{flag}{call.flags[flag]}" for flag in "SE" if re.fullmatch("-|-?[0-9]{1,9}", call.flags.get(flag, ""))]
    capture = " ".join(["capture-pane", "-p", *call.passed("eCJN"), *lines, "-t", row.id])
    screen = os.fsencode(
        call.tmux(["if-shell", "-F", "-t", row.id, f"#{{==:#{{pane_pid}},{row.joined.pid}}}", capture])
    )
    if "p" in call.flags:
        call.printed += screen
    else:
        _remember(call, screen)


def _remember(call: Call, text: bytes) -> None:
    buffers, name = call.memory.buffers, call.flags.get("b", "")
    buffers.pop(name, None)
    make_room(buffers, _MAX_BUFFERS)
    buffers[name] = text


def _set(call: Call, text: bytes) -> None:
    """A buffer with a name could replace one that the person's bindings use, so only the others reach tmux."""
    _remember(call, text)
    if ("b" not in call.flags or "w" in call.flags) and text:
        call.tmux(["load-buffer", *call.passed("w"), "-"], stdin=clipboard.pasteable(text))


def set_buffer(call: Call) -> None:
    earlier = call.memory.buffers.get(call.flags.get("b", ""), b"") if "a" in call.flags else b""
    _set(call, earlier[: 1 << 24] + os.fsencode(" ".join(call.words)))


def load_buffer(call: Call) -> None:
    _set(call, call.client.read("".join(call.words[:1])))


def _buffer(call: Call) -> bytes:
    if (text := call.memory.buffers.get(call.flags.get("b", ""))) is None:
        raise Refusal("no buffers: a sandbox reads only those that it has set")
    return text


def show_buffer(call: Call) -> None:
    call.printed += _buffer(call)


def save_buffer(call: Call) -> None:
    call.client.write("".join(call.words[:1]), _buffer(call), "a" in call.flags)


def delete_buffer(call: Call) -> None:
    call.memory.buffers.pop(call.flags.get("b", ""), None)


def list_buffers(call: Call) -> None:
    for name, text in list(call.memory.buffers.items()):
        call.print(f"{name or 'buffer0'}: {len(text)} bytes")


def display_message(call: Call) -> None:
    text = call.expand(call.flags.get("F") or " ".join(call.words) or "[#S] #I:#W, current pane #P", call.target())
    if "p" in call.flags:
        call.print(text)
    else:
        call.context.panes.say(f"the sandbox says: {text[:200]}")
