"""What the keeper asks of its guard. Each is answered with `Done` or `Refused`, in order, as is `Sweep`."""

from autoiso.base.pane_messages import TmuxAddress
from autoiso.base.wire import FromHost


class PaneOpened(FromHost):
    terminal: str
    tmux_socket: str
    tmux: TmuxAddress | None


class PaneClosed(FromHost):
    terminal: str


class GuardMarkers(FromHost):
    markers: list[str]


class Finish(FromHost):
    """The sandbox has ended."""
