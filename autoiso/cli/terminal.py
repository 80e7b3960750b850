"""Printing and asking. Text is never read as markup, and control characters are escaped."""

import json
import os
import sys
import termios
lazy import subprocess

from autoiso.base import paths
from autoiso.base.errors import Refusal, printable
from autoiso.project import programs, resolve

ALWAYS_ASK = "AUTOISO_ALWAYS_ASK"
ANSWERING = "AUTOISO_ANSWERING"  # The command runs for a request, whose sandbox waits for it to end.

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "cyan": 36}


def paint(text: str, colour: str | None = None) -> str:
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_COLOURS[colour]}m{printable(text)}\x1b[0m"
    return printable(text)


def write(painted: str, end: str = "\n") -> None:
    """It is flushed, since a refusal or a child process may write next."""
    print(painted, end=end, flush=True)


def show(text: str = "", colour: str | None = None) -> None:
    write(paint(text, colour))


def show_json(value: object) -> None:
    write(json.dumps(value, indent=2))


def show_table(rows: list[list[str]], colours: dict[str, str] | None = None, indent: str = "") -> None:
    """`colours` maps a cell's text to its colour. The last column is not padded."""
    cells = [[printable(paths.abbreviated(cell)) for cell in row] for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            paint(cell, (colours or {}).get(cell)) + " " * (width - len(cell))
            for cell, width in zip(row, widths, strict=True)
        )
        write((indent + "  ".join(padded)).rstrip())


def page(lines: list[str]) -> None:
    """The lines are painted already. No folder of a project is searched for the pager."""
    text = "".join(f"{line}\n" for line in lines)
    pager = os.environ.get("PAGER") or (programs.find("less") and "less")
    if not pager or not sys.stdout.isatty():
        write(text, end="")
        return
    env = {"LESS": "FRX"} | dict(os.environ) | {"PATH": ":".join(resolve.unplanted(os.get_exec_path()))}
    subprocess.run(pager, shell=True, input=text, text=True, cwd="/", env=env)


def can_ask() -> bool:
    """Not into a pipe or a file either, where the question and what it is about would go unseen."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def ask(question: str) -> str:
    if not can_ask():
        raise Refusal("there is no terminal to ask on", "Run it in a terminal, with no pipe, or add --yes.")
    termios.tcflush(0, termios.TCIFLUSH)  # What was typed before the question is not an answer.
    write(f"{printable(question)} ", end="")
    return sys.stdin.readline().strip().lower()


def confirm(question: str, yes: bool) -> None:
    # A sandbox's request cannot bring its own --yes.
    if (not yes or ALWAYS_ASK in os.environ) and ask(f"{question} [y/N]") not in ("y", "yes"):
        show("Nothing was changed.")
        sys.exit(1)


def require_host(command: str) -> None:
    if paths.is_inside():
        hint = "Run it outside the marked tree, or in tmux press the prefix key and then E."
        raise Refusal(f"`autoiso {command}` works only on the host", hint)
