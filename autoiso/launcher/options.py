"""The launchers' command lines. typer would cost each pane 50 ms."""

import os

from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Flags
lazy from autoiso.base import version


class Option:
    """An option that takes a value. This is no NamedTuple, since importing typing would slow each launch."""

    def __init__(self, value: str, description: str) -> None:
        self.value = value
        self.description = description


DESCRIPTIONS = {
    "auto-isolate": "Run CMD, or your login shell. Under a .isolate marker it runs in the project's sandbox.",
    "isolate": (
        "Run CMD, or your login shell, in the project's sandbox, with or without a .isolate marker.\n"
        "Each option may be repeated, and adds to what the markers say."
    ),
}
OPTIONS: dict[str, dict[str, Option]] = {
    "auto-isolate": {},
    "isolate": {
        "--read": Option("PATH", "Let the sandbox read this path."),
        "--write": Option("PATH", "Let the sandbox read and write this path."),
        "--deny": Option("PATTERN", "Hide a path, or whatever matches a gitignore pattern."),
        "--use": Option("PROFILE", "Add the rules of this profile."),
    },
}
VERSION_HELP = "Print the version and exit."
_STATUS = "Exit status: the command's; 125 refused, 126 not executable, 127 not found."


def _help(program: str) -> str:
    rows = {f"{name} {option.value}": option.description for name, option in OPTIONS[program].items()}
    usage = ["Usage:", program, *(f"[{spelling}]" for spelling in rows), "[--] [CMD...]"]
    rows |= {"--version": VERSION_HELP, "-h, --help": "Show this message and exit."}
    table = "\n".join(f"  {spelling:16}{description}" for spelling, description in rows.items())
    return "\n\n".join([" ".join(usage), DESCRIPTIONS[program], f"Options:\n{table}", _STATUS])


def _print_and_exit(text: str) -> None:
    os.write(1, f"{text}\n".encode())
    os._exit(0)


def parse(program: str, arguments: list[str]) -> tuple[Flags, list[str]]:
    flags: Flags = []
    words = list(arguments)
    while words and words[0].startswith("-"):
        option, equals, value = words.pop(0).partition("=")
        if option == "--":
            break
        if option in ("-h", "--help"):
            _print_and_exit(_help(program))
        if option == "--version":
            _print_and_exit(version.line(program))
        if option not in OPTIONS[program]:
            raise Refusal(f"unknown option {option}", f"See `{program} --help`.")
        if not equals and words:
            value = words.pop(0)
        if not value:
            raise Refusal(f"{option} needs a value", f"See `{program} --help`.")
        flags.append((option[2:], value))
    return flags, words
