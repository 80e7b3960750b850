"""What autoiso's commands ask of the control service from inside, and its answers."""

from autoiso.base.wire import FromHost, FromSandbox


class AskStatus(FromSandbox):
    pane: int


class AskPlan(FromSandbox):
    pass


class ExplainPath(FromSandbox):
    path: str


class ExplainHost(FromSandbox):
    target: str


class AskPanes(FromSandbox):
    pass


class Restart(FromSandbox):
    folders: dict[int, str]  # Each pane is named by its launcher's pid.
    whole_project: bool


class RunOutside(FromSandbox):
    pane: int
    cwd: str
    argv: list[str]


class TurnPaneOff(FromSandbox):
    pane: int
    cwd: str


class RequestCommand(FromSandbox):
    cwd: str
    words: list[str]


class RequestGrant(FromSandbox):
    cwd: str
    options: list[str]
    targets: list[str]


class RequestWorktree(FromSandbox):
    name: str


class ExplainVariable(FromSandbox):
    name: str


class AskLog(FromSandbox):
    pass


class AskCheckpoints(FromSandbox):
    pass


class AskDiff(FromSandbox):
    checkpoint: str
    of_run: bool
    paths: list[str]
    with_lines: bool


class Report(FromHost):
    json: str


class Output(FromHost):
    is_error: bool
    data: bytes


class ExitStatus(FromHost):
    status: int


class CommandFailed(FromSandbox):
    """A shell sends this to the socket of the service for walls."""

    pane: int
    cwd: str
    line: str
