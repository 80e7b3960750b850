"""Expanding a sandbox's formats here, since tmux would run the commands in one."""

import os
import re
from collections.abc import Mapping

# These are all that is ever asked of tmux.
VARIABLES = (
    "session_id session_name session_attached session_windows window_id window_index window_name window_active "
    "window_panes window_width window_height window_layout window_flags window_zoomed_flag pane_id pane_index "
    "pane_pid pane_active pane_width pane_height pane_left pane_right pane_top pane_bottom pane_at_left "
    "pane_at_right pane_at_top pane_at_bottom pane_dead pane_in_mode pane_title pane_current_command "
    "pane_current_path cursor_x cursor_y history_size client_width client_height client_termname version "
    "@autoiso-earlier-lines"
).split()
_SHORT = {
    "S": "session_name",
    "I": "window_index",
    "W": "window_name",
    "F": "window_flags",
    "P": "pane_index",
    "D": "pane_id",
    "T": "pane_title",
}
_TOKEN = re.compile(r"#[{#,}SIWFPDT]|[,}]")
_MAX_DEPTH = 50


def expand(template: str, values: Mapping[str, str]) -> str:
    """It knows variables, `?`, `==`, `!=`, `b:`, `d:` and `=N:`. `#(...)` stays text."""
    open_braces: list[list[str]] = [[""]]  # Each has its comma-separated parts so far.
    position = 0
    for token in _TOKEN.finditer(template):
        word, is_nested = token[0], len(open_braces) > 1
        open_braces[-1][-1] += template[position : token.start()]
        position = token.end()
        if word == "#{" and len(open_braces) < _MAX_DEPTH:
            open_braces.append([""])
        elif word == "," and is_nested:
            open_braces[-1].append("")
        elif word == "}" and is_nested:
            value = _evaluate(open_braces.pop(), values)
            open_braces[-1][-1] += value
        else:
            open_braces[-1][-1] += values.get(_SHORT[word[-1]], "") if word[-1] in _SHORT else word[-1]
    return open_braces[0][0] + (template[position:] if len(open_braces) == 1 else "")


def _evaluate(parts: list[str], values: Mapping[str, str]) -> str:
    first, second, third = [*parts, "", ""][:3]
    if first.startswith("?"):
        condition = values.get(first[1:], first[1:] if first[1:].isdecimal() else "")
        return second if condition not in ("", "0") else third
    if first.startswith(("==:", "!=:")):
        return str(int((first[3:] == second) == first.startswith("==")))
    modifier, _, name = first.rpartition(":")
    value = values.get(name, "")
    if re.fullmatch("=-?[0-9]{1,4}", modifier):
        return value[int(modifier[1:]) :] if "-" in modifier else value[: int(modifier[1:])]
    return {"b": os.path.basename(value), "d": os.path.dirname(value)}.get(modifier, value)
