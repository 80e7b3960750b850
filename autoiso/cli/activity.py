"""What sandboxes ask for, and what they were refused."""

import os
import select
import subprocess
import sys
import termios
import time
from typing import Annotated, Any

import typer

from autoiso.base import crashes, paths
from autoiso.base.crashes import Crash
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import Answer, AnswerTaken, FlushLog, ListQuestions, Question, QuestionList
from autoiso.base.pane_messages import Done
from autoiso.cli.checkpoints import changed_files
from autoiso.cli.terminal import ALWAYS_ASK, Json, ask, can_ask, require_host, show, show_json, show_table
from autoiso.host import sandboxes
from autoiso.launcher import keeper_client
from autoiso.project import programs, resolve
from autoiso.services.questions import NO, PAUSED
from autoiso.state import log as logs
from autoiso.state.instances import Instance
from autoiso.state.runs import Run, Runs

app = typer.Typer()

_QUIET_SECONDS = 0.6


@app.command()
def log(as_json: Json = False) -> None:
    """Show each run in this project's sandboxes, what they were refused, the credentials used, and any crash."""
    require_host("log")
    project = resolve.locate(paths.working_dir()).project
    sandboxes.ask_each(project, FlushLog(), Done)
    crashed = crashes.recorded()
    rows = logs.Log(project).rows() + [_crash_row(crash) for crash in crashed]
    rows += map(_run_row, Runs(project).all())
    rows.sort(key=lambda row: row["time"])
    if as_json:
        show_json(rows)
    elif rows:
        columns = ("verdict", "kind", "subject", "detail")
        table = [[time.strftime("%F %T", time.localtime(r["time"])), *(r[c] for c in columns)] for r in rows]
        show_table(table, {logs.REFUSED: "red", logs.FAILED: "red", logs.ALLOWED: "green"})
        if crashed:
            show(f"\nThe last crash, of {crashed[-1].process}; --json has each:", "red")
            for line in crashed[-1].traceback.splitlines():
                show(f"  {line}")
    else:
        show("Nothing is logged for this project.")


def _run_row(run: Run) -> dict[str, Any]:
    from autoiso.home.secrets import blanking

    fields = run._asdict() | {"command": os.fsdecode(blanking.blank(os.fsencode(run.command), "").content)}
    parts = [f"from {time.strftime('%T', time.localtime(run.start))}", changed_files(fields)]
    parts += [f"{topic}: {', '.join(fields[topic])}" for topic in ("hosts", "credentials", "refusals") if fields[topic]]
    verdict = f"exit {run.status}" if run.status >= 0 else "ended"
    row = {"time": run.end, "kind": "run", "verdict": verdict, "subject": fields["command"]}
    return row | {"detail": "; ".join(filter(None, parts))} | fields


def _crash_row(crash: Crash) -> dict[str, Any]:
    row = {"time": crash.time, "kind": "crash", "verdict": logs.FAILED, "subject": crash.process}
    return row | {"detail": crash.cause, "traceback": crash.traceback}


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
    pending = [
        (instance, question)
        for instance, listed in sandboxes.ask_each(None, ListQuestions(), QuestionList)
        for question in listed.questions
        if wanted in (None, question.id)
    ]
    if answer and not pending:
        raise Refusal(f"no request has the id {answer[0]}", "It may have timed out. List them with `autoiso requests`.")
    if as_json:
        show_json([_as_json(request) for _, request in pending])
        return
    if not pending:
        show("No sandbox is asking for anything.")
    for instance, request in pending:
        _show_request(instance, request)
        if answer and answer[1] not in (NO, *request.choices):
            raise Refusal(f'"{answer[1]}" is not a choice', f"Choose from: {', '.join([*request.choices, NO])}.")
        if answer:
            _answer(instance, request, answer[1])
        elif yes and request.kind != PAUSED:
            _answer(instance, request, next(iter(request.choices)))
        elif can_ask():
            _answer(instance, request, _choose(request))


def _as_json(request: Question) -> dict[str, object]:
    return {
        "id": request.id,
        "kind": request.kind,
        "subject": request.subject,
        "question": request.lines,
        "choices": request.choices,
        "details": request.command.fields() if request.command else {},
    }


def _show_request(instance: Instance, request: Question) -> None:
    info = instance.info()
    project = info.project if info else ""
    show(f"{paths.shorten(project) if project else 'A sandbox with no project'} asks ({request.id}):", "yellow")
    for line in request.lines:
        show(f"  {line}")
    show()


def _widest_size(line: str) -> int:
    """No terminal needs more cells for the line, whichever of its characters are wide."""
    return len(line) if line.isascii() else 2 * len(line.encode(errors="replace"))


def _choose(request: Question) -> str:
    """A popup can open in the middle of typing. So it waits for a pause, and takes only a whole word."""
    columns, rows = os.get_terminal_size(0)
    # A command must not hide its start above the screen.
    needed = sum(_widest_size(line) // (columns or 80) + 1 for line in request.lines)
    if needed + len(request.choices) + 4 > (rows or 24):
        ask("That does not fit on this screen, so it cannot be approved here. Press Enter.")
        return NO
    show_table([[word, meaning] for word, meaning in request.choices.items()], indent="  ")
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


def _answer(instance: Instance, request: Question, choice: str) -> None:
    if keeper_client.ask(instance.socket, Answer(request.id, choice), AnswerTaken) != AnswerTaken(was_waiting=True):
        show("That request is no longer waiting.")
    else:
        show(f"Answered: {choice if choice in request.choices else NO}.")
        if request.command and choice in request.choices:
            argv = [programs.own("autoiso"), *request.command.words]
            subprocess.run(argv, cwd=request.command.folder, env=os.environ | {ALWAYS_ASK: "1"})
            if can_ask():
                ask("Press Enter.")
