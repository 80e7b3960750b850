"""What autoiso's commands ask of a keeper from the host. No sandbox can reach that socket."""

from autoiso.base.pane_messages import PaneChange, TmuxAddress
from autoiso.base.values import Value
from autoiso.base.wire import FromHost


class Hold(FromHost):
    """Keeps the sandbox open while this connection lasts, and has these markers guarded."""

    markers: list[str]


class Sweep(FromHost):
    """Has a folder and those above it looked over, before the host runs anything there."""

    folder: str
    is_thorough: bool  # Otherwise only the top two levels are searched for repositories.


class FollowPolicy(FromHost):
    """The person has changed the policy. What can be applied to the running sandbox is."""

    once: list[tuple[str, str]]  # Each is a kind and a subject, allowed until the sandbox ends.


class HoldStill(FromHost):
    """Stops every process of the sandbox while this connection lasts."""


class FlushLog(FromHost):
    pass


class EndIfResting(FromHost):
    """It is answered once the sandbox has ended, or at once if it is in use."""


class Stop(FromHost):
    pass


class SwitchPanes(FromHost):
    change: PaneChange
    folders: dict[int, str]  # Each pane is named by its launcher's pid.
    retire: bool  # If set, the sandbox takes no new pane.


class ListPanes(FromHost):
    pass


class PaneReport(Value):
    pid: int
    command: str
    terminal: str
    tmux: TmuxAddress | None
    restartable: bool
    stale: bool


class PaneList(FromHost):
    panes: list[PaneReport]


class ListQuestions(FromHost):
    pass


class RequestedCommand(Value):
    words: list[str]  # These follow `autoiso`.
    folder: str


class Question(Value):
    id: str
    kind: str
    subject: str
    lines: list[str]
    choices: dict[str, str]  # Each word has its meaning. "no" is always a choice too.
    command: RequestedCommand | None = None


class QuestionList(FromHost):
    questions: list[Question]


class Answer(FromHost):
    question_id: str
    choice: str


class AnswerTaken(FromHost):
    was_waiting: bool
