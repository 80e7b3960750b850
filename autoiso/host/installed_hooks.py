"""Finding the config file that loads autoiso, whether `setup` or the user wrote the line."""

import os
import re

from autoiso.base import files
from autoiso.base.errors import Refusal

# These are the ways of docs/tmux-and-shells.md. Quotes may close after the program's path.
_LOADS_INTO_TMUX = "|".join(
    [
        r"""autoiso['"\\]* +tmux\b""",
        r"source.*autoiso\.conf",
        r"run.*autoiso\.tmux",
        r"@plugin.*autoiso",
        r"default-command.*auto-isolate",
    ]
)


def find_for_tmux(config_files: list[str]) -> str | None:
    return _first_with_line(config_files, _LOADS_INTO_TMUX)


def find_for_shell(shell: str, config_files: list[str]) -> str | None:
    return _first_with_line(config_files, rf"""autoiso['"]? +hook +(--indicator +)?{shell}\b|/shell/hook\.{shell}\b""")


def _first_with_line(config_files: list[str], pattern: str) -> str | None:
    return next((path for path in config_files if has_line(path, pattern)), None)


def has_line(path: str, pattern: str) -> bool:
    """Whether a line that is not commented out matches the regular expression."""
    try:
        content = files.read(path) or b""
    except Refusal:
        return False  # What we cannot read, the shell or tmux will hardly load.
    lines = (line.strip() for line in os.fsdecode(content).splitlines())
    return any(re.search(pattern, line) for line in lines if not line.startswith("#"))
