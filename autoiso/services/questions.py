"""Questions for the person. They are answered on a terminal that no sandbox holds, or not at all."""

import os
import threading
import time
from collections.abc import Callable
lazy import shlex

from autoiso.base.keeper_messages import Question, RequestedCommand
from autoiso.base.pane_messages import Join
from autoiso.launcher import tmux_pane
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import helpers, process
from autoiso.project import programs
from autoiso.state.answers import Answers
lazy from autoiso.state import requests

ONCE, ALWAYS, NEVER, NO = "once", "always", "never", "no"
PAUSED = "paused"  # A question of this kind is no request, so nothing answers it unseen.
PATIENCE_SECONDS = 90
MAX_PENDING = 20
# An answer from among these is remembered.
_LASTING = {ONCE: "until this sandbox ends", ALWAYS: "for this project", NEVER: "and do not ask again"}
# After a popup is dismissed, the next waits this long, and twice as long each time after that.
_FIRST_PAUSE_SECONDS = 15
_POPUP_SECONDS = 24 * 3600
# The variables by which the popup finds this keeper.
_LOCATING = ("HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


class OpenQuestion:
    def __init__(
        self,
        kind: str,
        subject: str,
        lines: list[str],
        choices: dict[str, str],
        command: RequestedCommand | None = None,
    ) -> None:
        self.question = Question(os.urandom(3).hex(), kind, subject, lines, choices, command)
        self.answer = NO
        self.answered = threading.Event()
        self.notice = ""  # This is said if it cannot be shown.
        self.has_popped_up = False


def _words_that_allow(kind: str, subject: str) -> list[str]:
    return ["allow", *([] if kind in ("local", "host") else ["--credential", kind]), subject]


def allowing(kind: str, subject: str) -> str:
    """The command that answers a question beforehand."""
    return shlex.join(["autoiso", *_words_that_allow(kind, subject)])


class Questions:
    """Many threads use this."""

    def __init__(
        self,
        project: str,
        panes: Callable[[], list[Join]],
        say: Callable[[str], None],
        on_terminal: Callable[[str], bool],
    ) -> None:
        """`on_terminal` has a launcher ask the question of that id, or with "" stop asking."""
        self.on_terminal = on_terminal
        self.project = project
        self.answers = Answers(project)
        self.panes = panes
        self.say = say
        self.granted: set[tuple[str, str]] = set()  # Each kind and subject here is allowed until the sandbox ends.
        self._pending: dict[str, OpenQuestion] = {}
        self._lock = threading.Lock()
        self._popup_open = False
        self._on_screen = ""
        self._pause = self._quiet_until = 0.0

    def waiting(self) -> list[Question]:
        return [each.question for each in list(self._pending.values())]

    def allowed(self, kind: str) -> list[str]:
        """What the person has allowed beyond the policy."""
        return self.answers.allowed(kind) + [subject for each, subject in list(self.granted) if each == kind]

    def standing_answer(self, kind: str, subject: str) -> bool | None:
        return (kind, subject) in self.granted or self.answers.get(kind, subject)

    def ask(self, kind: str, subject: str, lines: list[str]) -> bool:
        """Waits for the answer, unless there is one already."""
        if (known := self.standing_answer(kind, subject)) is not None:
            return known
        asked = self.begin(kind, subject, lines)
        return asked is not None and self.wait(asked) in (ONCE, ALWAYS)

    def has_somebody(self) -> bool:
        return any(pane.tmux or pane.can_ask for pane in self.panes())

    def begin(self, kind: str, subject: str, lines: list[str]) -> OpenQuestion | None:
        """Returns None if there is nobody to ask."""
        if self.has_somebody():
            return self.file(OpenQuestion(kind, subject, lines, _LASTING))
        self.say(f"{subject} is refused, as nobody is here to ask; to allow it: {allowing(kind, subject)}")
        self._store(OpenQuestion(kind, subject, lines, _LASTING).question)
        return None

    def store_unanswered(self) -> None:
        """Nothing runs in the sandbox any more."""
        for question in self.waiting():
            self._store(question)
            self.answer(question.id, NO)

    def _store(self, question: Question) -> None:
        if question.choices is _LASTING and self.project:
            command = RequestedCommand(_words_that_allow(question.kind, question.subject), self.project)
            question = question.replace(command=command)
        if question.command:
            choices = {word: meaning for word, meaning in question.choices.items() if word not in (ONCE, NEVER)}
            if choices:
                requests.store(self.project, question.replace(choices=choices))

    def suggest(self, kind: str, subject: str, lines: list[str], notice: str) -> None:
        """Files a question that nothing waits for."""
        self.file(OpenQuestion(kind, subject, lines, _LASTING), notice)

    def wait(self, asked: OpenQuestion, withdrawn: int | None = None) -> str:
        """No answer in time means no."""
        if not self.is_answered_within(asked, PATIENCE_SECONDS, withdrawn):
            self.answer(asked.question.id, NO)
        return asked.answer

    def is_answered_within(self, asked: OpenQuestion, seconds: float, withdrawn: int | None) -> bool:
        """`withdrawn` is a descriptor that becomes readable if the asker gives up."""
        deadline = time.monotonic() + seconds
        while not asked.answered.wait(0.2):
            if time.monotonic() > deadline or (withdrawn is not None and process.wait_readable(withdrawn, 0)):
                return False
        return True

    def file(self, asked: OpenQuestion, notice: str = "") -> OpenQuestion:
        """Returns the one to wait for, which is an earlier one if that asks the same."""
        question = asked.question
        asked.notice = notice or f"{question.lines[0]} Answer with `autoiso requests`."
        with self._lock:
            of_kind = [other for other in self._pending.values() if other.question.kind == question.kind]
            for other in of_kind:
                if other.question.subject == question.subject:
                    return other
            if len(of_kind) >= MAX_PENDING:
                asked.answered.set()
                return asked
            self._pending[question.id] = asked
            in_tmux = any(pane.tmux for pane in self.panes())
            pops_up = in_tmux and not self._popup_open
            self._popup_open |= pops_up
        if pops_up:
            helpers.start_thread("autoiso-keeper's popup", self._pop_up_in_turn)
        elif not in_tmux and not self._ask_on_terminal():
            self.say(asked.notice)
        return asked

    def _ask_on_terminal(self) -> bool:
        """One question is shown at a time. After one that was dismissed there is a pause."""
        with self._lock:
            if not self._on_screen and self._pending and time.monotonic() >= self._quiet_until:
                question_id = next(reversed(self._pending))
                self._on_screen = question_id if self.on_terminal(question_id) else ""
            return bool(self._on_screen)

    def leave_terminal(self) -> None:
        """The launcher that was asking has stopped."""
        self._on_screen = ""

    def answer(self, question_id: str, choice: str) -> bool:
        with self._lock:
            asked = self._pending.pop(question_id, None)
        if asked is None:
            return False
        question = asked.question
        asked.answer = choice if choice in question.choices else NO
        try:
            if question.choices is _LASTING and asked.answer in (ALWAYS, NEVER):
                self.answers.set(question.kind, question.subject, asked.answer == ALWAYS)
            elif question.choices is _LASTING and asked.answer == ONCE:
                self.granted.add((question.kind, question.subject))
        finally:
            asked.answered.set()
        if question_id == self._on_screen:
            self.on_terminal("")
            self._note_answer(asked)
            self._on_screen = ""
            self._ask_on_terminal()
        return True

    def _note_answer(self, asked: OpenQuestion) -> None:
        self._pause = max(_FIRST_PAUSE_SECONDS, 2 * self._pause) if asked.answer == NO else 0
        self._quiet_until = time.monotonic() + self._pause

    def _pop_up_in_turn(self) -> None:
        while True:
            with self._lock:
                in_tmux = [pane.tmux for pane in self.panes() if pane.tmux]
                asked = next((each for each in self._pending.values() if not each.has_popped_up), None)
                if asked is None or not in_tmux:
                    self._popup_open = False
                    return
                asked.has_popped_up = True
            self._pop_up(Pane(in_tmux[-1]), asked)

    def _pop_up(self, pane: Pane, asked: OpenQuestion) -> None:
        if (quiet_for := self._quiet_until - time.monotonic()) > 0:
            self.say(asked.notice)
            if asked.answered.wait(quiet_for):
                return
        # tmux 3.2 has no option for a popup's variables.
        settings = " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in _LOCATING if name in os.environ)
        script = f'{settings} exec "$0" requests --popup {asked.question.id}'
        popup = [tmux_pane.POPUP, "-E", "-w", "90%", "-h", "70%", "-d", "/", "-t", pane.id]
        try:
            argv = pane.argv([*popup, "/bin/sh", "-c", script, programs.own("autoiso")])
            programs.output(argv, {}, seconds=_POPUP_SECONDS)
        except OSError:
            pass  # tmux has gone, so the notice below is all that can be done.
        if not asked.answered.is_set():
            self.say(asked.notice)  # No client is attached, or the popup was closed unread.
        with self._lock:
            self._note_answer(asked)
