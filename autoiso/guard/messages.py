"""What the keeper asks of its guard. Each is answered with `Done` or `Refused`, in order, as is `Sweep`."""

from autoiso.base.pane_messages import TmuxAddress
from autoiso.base.wire import FromHost

SERVER_NAME = "autoiso-gitview"


class PaneOpened(FromHost):
    terminal: str
    tmux_socket: str
    tmux: TmuxAddress | None


class PaneClosed(FromHost):
    terminal: str


class GuardMarkers(FromHost):
    markers: list[str]


class ChangePlan(FromHost):
    pickled: bytes  # It holds a `live.Change`.


class ChangeSurroundings(FromHost):
    """The guard sends this to the view's server, once the sandbox sees other folders or markers."""

    pickled_view: bytes
    writable: list[str]
    untracked_markers: list[str]


class Rest(FromHost):
    """Nothing runs in the sandbox any more, so whatever changes from now on is the person's doing."""


class Wake(FromHost):
    pass


class Finish(FromHost):
    """The sandbox has ended."""


class Resume(FromHost):
    """The person lets a paused sandbox go on."""


class Paused(FromHost):
    """The guard sends this unasked."""

    cause: str
    can_undo: bool


class PutBack(FromHost):
    """The person wants the git directory whose move paused the sandbox back in its place."""


class ServeView(FromHost):
    """The guard sends this to the view's server, with the FUSE device, the git directory and the mount."""

    git_dir: str
    untracked_markers: list[str]


class ForgetName(FromHost):
    """The view's server sends this to its unlinker, with the mount."""

    path: str


class SecureGitlinks(FromHost):
    """The view's server asks this of the guard before an index that names these paths reaches the host."""

    git_dir: str
    names: list[str]
