"""Asking the person what becomes of a sandbox that the guard has paused."""

from collections.abc import Callable
from typing import NamedTuple

from autoiso.guard.messages import Paused
from autoiso.services.context import Context
from autoiso.services.questions import PAUSED, OpenQuestion
from autoiso.state.log import REFUSED

_UNDO = {"undo": "put it back, and end the sandbox"}
_CHOICES = {"stop": "end the sandbox", "resume": "it was you, on the host"}
_LOOK_SECONDS = 0.1


class Outcomes(NamedTuple):
    undo: Callable[[], None]
    stop: Callable[[], None]
    resume: Callable[[], None]


class Tampering:
    def __init__(self, context: Context, outcomes: Outcomes) -> None:
        self.context = context
        self.outcomes = outcomes
        self.cause = ""  # It is empty unless the sandbox is paused.

    def ask(self, paused: Paused) -> None:
        self.cause = paused.cause
        self.choices = _UNDO | _CHOICES if paused.can_undo else _CHOICES
        self.context.log.add("tampering", REFUSED, self.cause, "the sandbox was paused")
        self._file()

    def _file(self) -> None:
        lines = [f"The sandbox is paused: {self.cause}.", "No tool inside does that by accident."]
        self.question = self.context.questions.file(OpenQuestion(PAUSED, self.cause, lines, self.choices))
        self.context.loop.later(_LOOK_SECONDS, self._look)

    def _look(self) -> None:
        if not self.question.answered.is_set():
            self.context.loop.later(_LOOK_SECONDS, self._look)
        elif self.question.answer == "resume":
            self.cause = ""
            self.outcomes.resume()
        elif self.question.answer == "undo":
            self.outcomes.undo()
        elif self.question.answer == "stop":
            self.outcomes.stop()
        else:
            self._file()  # A dismissed popup decides nothing.
