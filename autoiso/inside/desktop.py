"""xdg-open, notify-send and the clipboard's programs, as a sandbox has them."""

import os
import re
import shutil
import sys

from autoiso.base import paths
from autoiso.base.desktop_messages import MAX_COPIED, Copy, Notify, OpenAddress
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Done
from autoiso.base.wire import UNTIL_CLOSED, FromSandbox
from autoiso.inside import control
from autoiso.linux.command import Command

_DISPLAYS = {"wl-copy": "WAYLAND_DISPLAY", "xclip": "DISPLAY", "xsel": "DISPLAY"}
# These options take the next word.
_WITH_VALUES = {
    "notify-send": r"-[utaichrA]|--(?:urgency|expire-time|app-name|icon|category|hint|replace-id|action)",
    "wl-copy": r"-[ts]|--(?:type|seat)",
    "xclip": r"-(?:se\w*|t\w*|d|display|l|loops)",
}


def stand_in(name: str, words: list[str]) -> int:
    others = ":".join(folder for folder in os.get_exec_path() if folder != paths.INSIDE_COMMANDS)
    if os.environ.get(_DISPLAYS.get(name, "")) and (real := shutil.which(name, path=others)):
        Command.of([real, *words]).exec()  # A profile has given the sandbox the display itself.
    control.ask(_request(name, words), Done, UNTIL_CLOSED, paths.INSIDE_DESKTOP)
    return 0


def _operands(name: str, words: list[str]) -> list[str]:
    found: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            found += rest
        elif re.fullmatch(_WITH_VALUES.get(name, ""), word):
            next(rest, "")
        elif not word.startswith("-"):
            found.append(word)
    return found


def _request(name: str, words: list[str]) -> FromSandbox:
    operands = _operands(name, words)
    if name in ("xdg-open", "notify-send"):
        if not operands:
            raise Refusal(f"{name} needs {'an address' if name == 'xdg-open' else 'a summary'}")
        return OpenAddress(operands[0]) if name == "xdg-open" else Notify(operands[0], " ".join(operands[1:]))
    if any(re.fullmatch(r"-[bps]*o[bps]*|-out|--output", word) for word in words) or (name == "xsel" and os.isatty(0)):
        raise Refusal("a sandbox cannot read the clipboard", "Paste with your terminal's key.")
    if name == "xclip" and operands:
        with open(operands[0], "rb") as file:
            text = file.read(MAX_COPIED + 1)
    else:
        text = os.fsencode(" ".join(operands)) if operands else sys.stdin.buffer.read(MAX_COPIED + 1)
    if len(text) > MAX_COPIED:
        raise Refusal("a sandbox can copy at most 1 MiB", "Save it to a file in the project.")
    return Copy(text)
