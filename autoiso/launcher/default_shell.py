"""`auto-isolate -c LINE`, by which tmux runs a window's command once the plugin has made this its default-shell."""

import os
lazy import re
lazy import shlex

from autoiso.linux.command import Command

# Without a command, tmux gives its default-command. tmux-resurrect first prints the pane's saved text.
_PLAIN_WORDS = r"""(?:[^;&|$`<>()\n'"\\]|'[^']*'|"[^"$`\\]*")*"""
_OWN_PROGRAM = r"\s*(cat '[^']*'; )?(?:exec )?(?:[^\s'\";&|$`<>()]*/|'[^']*/)?(autoiso|auto-isolate|isolate)'?"


def words_for(line: str, launcher: str) -> list[str]:
    """What to isolate. A line that only calls one of autoiso's programs decides for itself, and runs on the host."""
    if line.removeprefix("exec ") == launcher:
        return []
    shell = Command.of([]).program
    if own := re.fullmatch(rf"{_OWN_PROGRAM}((?:\s{_PLAIN_WORDS})?)", line):
        program = shlex.quote(os.path.join(os.path.dirname(launcher), own[2]))
        Command(
            "/bin/sh", ["sh", "-c", f"{(own[1] or '').replace('cat', 'command -p cat', 1)}exec {program}{own[3]}"]
        ).exec()
    return [shell, "-c", line]
