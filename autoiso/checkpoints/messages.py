"""What a keeper and its recorder tell each other."""

from autoiso.base.wire import FromHost


class RunBegins(FromHost):
    pane: int
    command: str
    line: str
    waits: bool  # Otherwise it may already be running.


class RunEnds(FromHost):
    pane: int
    status: int  # It is negative if the launcher did not say.
    hosts: list[str]
    credentials: list[str]
    refusals: list[str]


class Recorded(FromHost):
    """This answers each of the two, in order."""

    checkpoint: int
    notices: list[str]


class Progress(FromHost):
    text: str


class Alert(FromHost):
    text: str


class Rests(FromHost):
    """Nothing runs in the sandbox until the next run begins. It is not answered."""
