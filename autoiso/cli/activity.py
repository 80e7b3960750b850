"""What sandboxes ask for, and what they were refused."""

import json
import os
import select
import subprocess
import sys
import termios
import time
from typing import Annotated, Any

import typer

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.cli.terminal import ALWAYS_ASK, Json, ask, can_ask, require_host, show, show_json, show_table
from autoiso.project import programs, resolve
from autoiso.services.questions import NO
from autoiso.state import log as logs
from autoiso.state.instances import Instance

app = typer.Typer()

_QUIET_SECONDS = 0.6

Pending = tuple[Instance, dict[str, Any]]


@app.command()
def log(as_json: Json = False) -> None:
    """Show what this project's sandboxes were refused, and what the credential broker did."""
    require_host("log")
    project = resolve.locate(paths.working_dir()).project
    for instance in Instance.all(project):
        instance.ask("log")
    rows = logs.Log(project).rows()
    if as_json:
        show_json(rows)
    elif rows:
        columns = ("verdict", "kind", "subject", "detail")
        table = [[time.strftime("%F %T", time.localtime(r["time"])), *(r[c] for c in columns)] for r in rows]
        show_table(table, {logs.REFUSED: "red", logs.ALLOWED: "green"})
    else:
        show("Nothing is logged for this project.")


def _pending() -> list[Pending]:
    return [(each, json.loads(text)) for each in Instance.all() for text in each.ask("requests")]


@app.command()
def requests(
    answer: Annotated[tuple[str, str] | None, typer.Option(metavar="ID CHOICE", help="Answer one request.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Allow each request, once.")] = False,
    popup: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Answer what sandboxes are asking for. No answer means no."""
    require_host("requests")
    wanted = answer[0] if answer else popup
    pending = [(instance, request) for instance, request in _pending() if wanted in (None, request["id"])]
    if answer and not pending:
        raise Refusal(f"no request has the id {answer[0]}", "It may have timed out. List them with `autoiso requests`.")
    if as_json:
        show_json([request for _, request in pending])
        return
    if not pending:
        show("No sandbox is asking for anything.")
    for instance, request in pending:
        _show_request(instance, request)
        if answer and answer[1] not in (NO, *request["choices"]):
            raise Refusal(f'"{answer[1]}" is not a choice', f"Choose from: {', '.join([*request['choices'], NO])}.")
        if answer or yes or can_ask():
            choice = answer[1] if answer else next(iter(request["choices"])) if yes else _choose(request)
            _answer(instance, request, choice)


def _show_request(instance: Instance, request: dict[str, Any]) -> None:
    project = (instance.info() or {}).get("project")
    show(f"{paths.shorten(project) if project else 'A sandbox with no project'} asks ({request['id']}):", "yellow")
    for line in request["question"]:
        show(f"  {line}")
    show()


def _choose(request: dict[str, Any]) -> str:
    """A popup can open in the middle of typing. So it waits for a pause, and takes only a whole word."""
    columns, rows = os.get_terminal_size(0)
    # Two cells a character: a command must not hide its start above the screen.
    needed = sum(
        len(line.encode(errors="replace")) * (1 + (not line.isascii())) // (columns or 80) + 1
        for line in request["question"]
    )
    if needed + len(request["choices"]) + 4 > (rows or 24):
        ask("That does not fit on this screen, so it cannot be approved here. Press Enter.")
        return NO
    show_table([[word, meaning] for word, meaning in request["choices"].items()], indent="  ")
    sys.stdout.flush()
    saved = termios.tcgetattr(0)
    unbuffered = termios.tcgetattr(0)
    unbuffered[3] &= ~(termios.ICANON | termios.ECHO)
    termios.tcsetattr(0, termios.TCSAFLUSH, unbuffered)
    try:
        while select.select([0], [], [], _QUIET_SECONDS)[0]:
            termios.tcflush(0, termios.TCIFLUSH)
            time.sleep(0.05)
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, saved)
    return ask("Type one of these words, or just Enter for no:")


def _answer(instance: Instance, request: dict[str, Any], choice: str) -> None:
    if instance.ask("answer", request["id"], choice) != ["taken"]:
        show("That request is no longer waiting.")
    else:
        show(f"Answered: {choice if choice in request['choices'] else NO}.")
        if request["kind"] == "command" and choice in request["choices"]:
            argv, folder = [programs.own("autoiso"), *request["details"]["words"]], request["details"]["folder"]
            subprocess.run(argv, cwd=folder, env=os.environ | {ALWAYS_ASK: "1"})
            if can_ask():
                ask("Press Enter.")
