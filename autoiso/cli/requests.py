"""Answering what sandboxes ask for."""

import os
import select
import subprocess
import sys
import termios
import time
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import (
    Answer,
    AnswerTaken,
    ListQuestions,
    Question,
    QuestionList,
    RequestedCommand,
)
from autoiso.cli.terminal import ALWAYS_ASK, ANSWERING, ask, can_ask, require_host, show, show_json, show_table, write
from autoiso.host import sandboxes
from autoiso.launcher import keeper_client
from autoiso.project import programs
from autoiso.services.questions import ALWAYS, NO, ONCE, PAUSED
from autoiso.state import requests as stored_requests
from autoiso.state.answers import Answers
from autoiso.state.instances import Instance

_QUIET_SECONDS = 0.6
_LOOK_SECONDS = 0.3


class Request(NamedTuple):
    project: str
    question: Question
    instance: Instance | None  # It is None if the sandbox that asked has ended.

    def is_waiting(self) -> bool:
        if self.instance is None:
            return True
        listed = keeper_client.ask(self.instance.socket, ListQuestions(), QuestionList)
        return listed is not None and any(each.id == self.question.id for each in listed.questions)


def _waiting() -> list[Request]:
    found = [
        Request(info.project if (info := instance.info()) else "", question, instance)
        for instance, listed in sandboxes.ask_each(None, ListQuestions(), QuestionList)
        for question in listed.questions
    ]
    live = {(each.project, each.question.kind, each.question.subject) for each in found}
    for project, question in stored_requests.waiting():
        is_repeated = (project, question.kind, question.subject) in live
        if is_repeated or Answers(project).get(question.kind, question.subject) is not None:
            stored_requests.remove(project, question)
        else:
            found.append(Request(project, question, None))
    return found


def requests(
    answer: tuple[str, str] | None = None, yes: bool = False, popup: str | None = None, as_json: bool = False
) -> None:
    require_host("requests")
    wanted = answer[0] if answer else popup
    pending = [each for each in _waiting() if wanted in (None, each.question.id)]
    if answer and not pending:
        raise Refusal(f"no request has the id {answer[0]}", "It may have timed out. List them with `autoiso requests`.")
    if as_json:
        show_json([_as_json(request.question) for request in pending])
        return
    if not pending:
        show("No sandbox is asking for anything.")
    for request in pending:
        choices = request.question.choices
        _show_request(request.project, request.question)
        if answer and answer[1] not in (NO, *choices):
            raise Refusal(f'"{answer[1]}" is not a choice', f"Choose from: {', '.join([*choices, NO])}.")
        if answer:
            _answer(request, answer[1])
        elif yes and request.question.kind != PAUSED:
            _answer(request, next(iter(choices)))
        elif can_ask():
            try:
                choice = _choose(request)
            except KeyboardInterrupt:
                _answer(request, NO)
                raise
            _answer(request, choice, is_watched=True)


def _as_json(request: Question) -> dict[str, object]:
    return {
        "id": request.id,
        "kind": request.kind,
        "subject": request.subject,
        "question": request.lines,
        "choices": request.choices,
        "details": request.command.fields() if request.command else {},
    }


def _show_request(project: str, request: Question) -> None:
    show(f"{paths.shorten(project) if project else 'A sandbox with no project'} asks ({request.id}):", "yellow")
    for line in request.lines:
        show(f"  {line}")
    show()


def _widest_size(line: str) -> int:
    """No terminal needs more cells for the line, whichever of its characters are wide."""
    return len(line) if line.isascii() else 2 * len(line.encode(errors="replace"))


def _choose(waiting: Request) -> str:
    """A popup can open in the middle of typing. So it waits for a pause, and takes only a whole word."""
    request = waiting.question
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
    words = {word: word for word in (NO, *request.choices)} | {"": NO, "n": NO}
    if request.kind != PAUSED:
        words["yes"] = next(iter(request.choices))
    while True:
        write("Type one of these words, or just Enter for no: ", end="")
        while not select.select([0], [], [], _LOOK_SECONDS)[0]:
            if not waiting.is_waiting():
                show()
                return NO
        typed = sys.stdin.readline().strip().lower()
        if typed in words:
            return words[typed]
        show(f'"{typed[:40]}" is none of them.', "yellow")


def _answer(request: Request, choice: str, is_watched: bool = False) -> None:
    question, command = request.question, request.question.command
    if not request.is_waiting():
        show("That request is no longer waiting.")
        return
    # The sandbox hears the answer once the grant is in place.
    if command and choice in (ONCE, ALWAYS) and not _grant(command, choice):
        choice = NO
        if is_watched:
            ask("Press Enter.")
    if request.instance:
        keeper_client.ask(request.instance.socket, Answer(question.id, choice), AnswerTaken)
    stored_requests.remove(request.project, question)
    show(f"Answered: {choice}.")
    if command and choice not in (ONCE, ALWAYS, NO):
        argv = [programs.own("autoiso"), *command.words]
        subprocess.run(argv, cwd=command.folder, env=os.environ | {ALWAYS_ASK: "1"})
        if can_ask():
            ask("Press Enter.")


def _grant(command: RequestedCommand, choice: str) -> bool:
    """The question has shown the change, so the command does not ask again."""
    verb, *rest = command.words
    argv = [programs.own("autoiso"), verb, *(["--yes"] if verb == "allow" else []), *rest]
    if verb == "allow" and choice == ONCE:
        argv.insert(2, "--once")
    env = os.environ | {ANSWERING: "1"}
    return os.path.isdir(command.folder) and subprocess.run(argv, cwd=command.folder, env=env).returncode == 0
