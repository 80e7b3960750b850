"""The messages by which a pane joins a sandbox and leaves it."""

from autoiso.base import errors
from autoiso.base.values import Value
from autoiso.base.wire import FromHost

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    # How a command gets a terminal: not at all, the tmux pane's own, or a private one that starts in either state.
    TerminalMode = Literal["none", "handed-over", "foreground", "background"]
    # Where a shell runs: as its folder says, isolated regardless, on the host, or on the host until its restart.
    PaneMode = Literal["auto", "on", "off", "paused"]
    # A restart keeps the mode. One that a sandbox asked for also stays isolated, whatever the folder now says.
    PaneChange = PaneMode | Literal["restart", "restart-isolated"]
else:
    TerminalMode = PaneMode = PaneChange = str

Flags = list[tuple[str, str]]  # Each is one of `isolate`'s options, without its dashes, and the value.

# This names the folder that a shell stood in before its `cd`.
CAME_FROM_VARIABLE = "AUTOISO_FROM"
# This is set for a shell that may ask to continue somewhere else.
LEAVE_VARIABLE = "AUTOISO_MAY_LEAVE"
# This is set where the project is no repository, so that a folder in it may be a project of its own.
HOLDS_PROJECTS_VARIABLE = "AUTOISO_HOLDS_PROJECTS"
# This holds the launcher's pid, by which a command inside names its pane.
PANE_VARIABLE = "AUTOISO_PANE"


class Refused(FromHost):
    """The answer to any request that cannot be met."""

    cause: str
    hint: str

    @classmethod
    def of(cls, error: errors.Refusal | OSError) -> Refused:
        refusal = errors.as_refusal(error)
        return cls(refusal.cause, refusal.hint)

    def as_refusal(self) -> errors.Refusal:
        return errors.Refusal(self.cause, self.hint)


class Done(FromHost):
    """The answer to any request that has no other."""

    notices: list[str]


class TmuxAddress(Value):
    socket: str
    program: str
    id: str
    leader: int  # This is tmux's pane_pid.


class Join(FromHost):
    """It comes with one descriptor: the monitor's end of the launcher's channel."""

    pid: int
    command: str
    line: str  # This is the command with its first arguments.
    is_shell: bool
    can_ask: bool  # The launcher has a terminal of which the sandbox holds only a copy.
    restartable: bool
    is_fresh: bool  # Nothing ran in its tmux pane before it.
    terminal: str
    tmux_socket: str
    tmux: TmuxAddress | None
    started_in: str
    cwd: str  # A pane that is opened here has the same policy.
    flags: Flags
    environment: dict[str, str]  # It is the host's, with its secrets, and stays in the keeper.


class Leave(FromHost):
    status: int


class Joined(FromHost):
    notices: list[str]
    variables: dict[str, str]  # These lead to the services.
