"""The messages of a pane that has joined. A launcher loads these while it waits for the keeper."""

from autoiso.base.pane_messages import PaneChange, TerminalMode
from autoiso.base.wire import FromHost, FromSandbox

# From the keeper to a launcher.


class HangUp(FromHost):
    pass


class Switch(FromHost):
    change: PaneChange
    folder: str  # The sandbox may have chosen it.


class Staleness(FromHost):
    is_stale: bool


class TypedInto(FromHost):
    """The sandbox has typed into this pane, so what waits in its terminal may not be the person's."""


class Notice(FromHost):
    text: str


# Between the keeper and the spawner.


class SpawnerReady(FromSandbox):
    pass


class EndJobs(FromHost):
    """The spawner answers with `SpawnerReady` once it is the only process."""


class ForkMonitor(FromHost):
    """It passes on the descriptor that came with `Join`."""


# From a launcher to its monitor.


class Job(FromHost):
    """It comes with the three standard streams, and then the terminal if there is one."""

    terminal_mode: TerminalMode
    folders: list[str]  # The first that can be entered is the working directory.
    umask: int
    program: str
    argv: list[str]
    env: dict[str, str]


class Signal(FromHost):
    number: int


class GiveTerminal(FromHost):
    to_command: bool


class LeaveVerdict(FromHost):
    objection: str  # It is empty if the shell may leave.
    is_same_sandbox: bool = False


# From a monitor to its launcher.


class Exited(FromSandbox):
    status: int


class Stopped(FromSandbox):
    signal: int


class WantsToLeave(FromSandbox):
    folder: str  # With "-", the host names the place that this shell came from.
    origin: str  # A later `cd -` leads back here.
    keywords: list[str]  # If there are any, the host's zoxide names the folder.
    rest_of_line: str
    reason_to_stay: str  # The host passes it back, unless the folder belongs to this same sandbox.


class Crashed(FromSandbox):
    """The spawner sends it to the keeper too. Neither can reach the crash log itself."""

    traceback: str


class Moved(FromHost):
    """The guard sends this to the keeper unasked, and the keeper to each launcher."""

    folders: dict[str, str]  # By the path that the policy names, each granted folder has its present one.


class Ask(FromHost):
    """The keeper has a launcher put a question to the person on the real terminal."""

    question_id: str  # With "", the question has been answered.
