"""Key names as bytes. tmux's own send-keys would also drive copy mode, menus and synchronized panes."""

import os
import re

_NAMED = {
    "enter": "\r",
    "space": " ",
    "tab": "\t",
    "btab": "\x1b[Z",
    "escape": "\x1b",
    "bspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[1~",
    "end": "\x1b[4~",
    "dc": "\x1b[3~",
    "delete": "\x1b[3~",
    "ppage": "\x1b[5~",
    "pageup": "\x1b[5~",
    "npage": "\x1b[6~",
    "pagedown": "\x1b[6~",
}


def as_bytes(word: str) -> bytes:
    """What is no key's name is text."""
    if control := re.fullmatch(r"(?:[Cc]-|\^)([@-_a-z])", word):
        return bytes([ord(control[1]) & 0x1F])
    if meta := re.fullmatch(r"[Mm]-(.|[A-Za-z]+)", word):
        return b"\x1b" + as_bytes(meta[1])
    return os.fsencode(_NAMED.get(word.lower(), word))
