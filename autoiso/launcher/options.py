"""The launchers' command lines. typer would cost each pane 50 ms."""

import os

from autoiso.base.errors import Refusal
from autoiso.state.tickets import Flags

_USAGE = {
    "auto-isolate": """\
Usage: auto-isolate [--] [CMD...]

Run CMD, or your login shell. Under a .isolate marker it runs in the project's sandbox.
""",
    "isolate": """\
Usage: isolate [--read PATH] [--write PATH] [--deny PATTERN] [--use PROFILE] [--] [CMD...]

Run CMD, or your login shell, in the project's sandbox, with or without a .isolate marker.
Each option may be repeated, and adds to what the markers say.
""",
}
_STATUS = "Exit status: the command's; 125 refused, 126 not executable, 127 not found.\n"
_OPTIONS = {"auto-isolate": (), "isolate": ("--read", "--write", "--deny", "--use")}


def parse(program: str, arguments: list[str]) -> tuple[Flags, list[str]]:
    flags: Flags = []
    words = list(arguments)
    while words and words[0].startswith("-"):
        option, equals, value = words.pop(0).partition("=")
        if option == "--":
            break
        if option in ("-h", "--help"):
            os.write(1, (_USAGE[program] + _STATUS).encode())
            os._exit(0)
        if option not in _OPTIONS[program]:
            raise Refusal(f"unknown option {option}", f"See `{program} --help`.")
        if not equals and words:
            value = words.pop(0)
        if not value:
            raise Refusal(f"{option} needs a value", f"See `{program} --help`.")
        flags.append((option[2:], value))
    return flags, words
