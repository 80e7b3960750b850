"""Asking the person what becomes of a sandbox that the guard has paused."""

from collections.abc import Callable

from autoiso.services.context import Context
from autoiso.services.questions import OpenQuestion
from autoiso.state.log import REFUSED

_CHOICES = {"stop": "end the sandbox", "resume": "it was you, on the host"}
_LOOK_SECONDS = 0.1


class Tampering:
    def __init__(self, context: Context, resume: Callable[[], None], stop: Callable[[], None]) -> None:
        self.context = context
        self.resume = resume
        self.stop = stop
        self.cause = ""  # It is empty unless the sandbox is paused.

    def ask(self, cause: str) -> None:
        self.cause = cause
        self.context.log.add("tampering", REFUSED, cause, "the sandbox was paused")
        self._file()

    def _file(self) -> None:
        lines = [f"The sandbox is paused: {self.cause}.", "No tool inside does that by accident."]
        self.question = self.context.questions.file(OpenQuestion("paused", self.cause, lines, _CHOICES))
        self.context.loop.later(_LOOK_SECONDS, self._look)

    def _look(self) -> None:
        if not self.question.answered.is_set():
            self.context.loop.later(_LOOK_SECONDS, self._look)
        elif self.question.answer == "resume":
            self.cause = ""
            self.resume()
        elif self.question.answer == "stop":
            self.stop()
        else:
            self._file()  # A dismissed popup decides nothing.
