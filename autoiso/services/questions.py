"""Questions for the person. They are answered on a terminal that no sandbox holds, or not at all."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.loop import wait_readable
from autoiso.project import programs
from autoiso.state.answers import Answers

ONCE, ALWAYS, NEVER, NO = "once", "always", "never", "no"
PATIENCE_SECONDS = 90
MAX_PENDING = 20
_CHOICES = {ONCE: "until this sandbox ends", ALWAYS: "for this project", NEVER: "and do not ask again"}
# After a popup is dismissed, the next waits this long, and twice as long each time after that.
_FIRST_PAUSE_SECONDS = 15
# The variables by which the popup finds this keeper.
_LOCATING = ("HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


class Request:
    def __init__(self, kind: str, subject: str, question: list[str], choices: dict[str, str]) -> None:
        self.id = os.urandom(3).hex()
        self.kind = kind
        self.subject = subject
        self.question = question
        self.choices = choices  # besides no
        self.details: dict[str, Any] = {}
        self.answer = NO
        self.answered = threading.Event()
        self.shown = False

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "kind", "subject", "question", "choices", "details")}


class Requests:
    """Used from many threads."""

    def __init__(self, project: str, panes: Callable[[], list[Pane]], say: Callable[[str], None]) -> None:
        self.answers = Answers(project)
        self.panes = panes
        self.say = say
        self.pending: dict[str, Request] = {}
        self.granted: set[tuple[str, str]] = set()
        self._lock = threading.Lock()
        self._popup_open = False
        self._pause = self._quiet_until = 0.0

    def standing_answer(self, kind: str, subject: str) -> bool | None:
        return (kind, subject) in self.granted or self.answers.get(kind, subject)

    def ask(self, kind: str, subject: str, question: list[str]) -> bool:
        """Waits for the answer, unless there is one already."""
        if (known := self.standing_answer(kind, subject)) is not None:
            return known
        request = self.file(
            Request(kind, subject, question, _CHOICES), f"{question[0]} Answer with `autoiso requests`."
        )
        return self.wait(request) in (ONCE, ALWAYS)

    def suggest(self, kind: str, subject: str, question: list[str], notice: str) -> None:
        """A question that nothing waits for."""
        self.file(Request(kind, subject, question, _CHOICES), notice)

    def wait(self, request: Request, withdrawn: int | None = None) -> str:
        """`withdrawn` is a descriptor that becomes readable if the asker gives up."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not request.answered.wait(0.2) and time.monotonic() < deadline:
            if withdrawn is not None and wait_readable(withdrawn, 0):
                break
        self.answer(request.id, NO)
        return request.answer

    def file(self, request: Request, notice: str) -> Request:
        with self._lock:
            for other in self.pending.values():
                if (other.kind, other.subject) == (request.kind, request.subject):
                    return other
            if sum(other.kind == request.kind for other in self.pending.values()) >= MAX_PENDING:
                request.answered.set()
                return request
            self.pending[request.id] = request
            panes = self.panes()
            pops_up = bool(panes) and not self._popup_open and time.monotonic() >= self._quiet_until
            self._popup_open |= pops_up
        if pops_up:
            threading.Thread(target=self._pop_up, args=(panes[-1], request, notice), daemon=True).start()
        else:
            self.say(notice)
        return request

    def answer(self, request_id: str, choice: str) -> bool:
        with self._lock:
            request = self.pending.pop(request_id, None)
        if request is None:
            return False
        request.answer = choice if choice in request.choices else NO
        try:
            if request.choices is _CHOICES and request.answer in (ALWAYS, NEVER):
                self.answers.set(request.kind, request.subject, request.answer == ALWAYS)
            elif request.choices is _CHOICES and request.answer == ONCE:
                self.granted.add((request.kind, request.subject))
        finally:
            request.answered.set()
        return True

    def _pop_up(self, pane: Pane, request: Request, notice: str) -> None:
        import shlex

        # tmux 3.2 has no option for a popup's variables.
        settings = " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in _LOCATING if name in os.environ)
        command = ["/bin/sh", "-c", f'{settings} exec "$0" requests --popup {request.id}', programs.own("autoiso")]
        popup = ["display-popup", "-E", "-w", "90%", "-h", "70%", "-d", "/", "-t", pane.id]
        programs.output(pane.argv([*popup, *command]), {}, patience=None)
        if not request.answered.is_set():
            self.say(notice)  # No client is attached, or it was closed unread.
        with self._lock:
            dismissed = request.answer == NO
            self._pause = max(_FIRST_PAUSE_SECONDS, 2 * self._pause) if dismissed else 0
            self._quiet_until = time.monotonic() + self._pause
            self._popup_open = False
