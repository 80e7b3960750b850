"""Finding the sandbox for a launch, having one started if none runs, and taking a place in it."""

import os
lazy from collections.abc import Callable

from autoiso.base import errors, files, paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Done, Flags, Join, Joined, Refused
from autoiso.base.wire import Channel
from autoiso.launcher.keeper_client import GUARDED_SECONDS, KeeperClient
from autoiso.project import resolve
from autoiso.project.resolve import Location
from autoiso.state import tickets
from autoiso.state.tickets import Ticket
lazy from autoiso.linux import helpers

# It runs in a process of its own, and is passed in because the launcher must not import the keeper.
type Starter = Callable[["LaunchRequest", Channel], None]

# Each retry means that a marker changed, or the sandbox ended, in the last few milliseconds.
_ATTEMPTS = 8
_START_SECONDS = 300


class LaunchRequest:
    def __init__(self, location: Location, flags: Flags) -> None:
        self.location = location
        self.flags = flags
        # Relative paths in flags start at the working directory.
        spelled = repr((location.cwd, flags)) if flags else ""
        parts = [tickets.code_stamp(), paths.home(), paths.config_dir(), paths.state_dir(), location.tree_identity()]
        name = paths.digest("\0".join([*parts, spelled, os.environ.get("PATH", ""), *location.marked]))
        self.ticket_file = f"{tickets.folder()}/{name}"


class Place:
    def __init__(self, location: Location, ticket: Ticket, keeper: KeeperClient, monitor: Channel, joined: Joined):
        self.location = location
        self.ticket = ticket
        self.keeper = keeper
        self.monitor = monitor
        self.notices = ticket.notices + joined.notices
        self.service_variables = joined.variables


def join(request: LaunchRequest, pane: Join, start: Starter) -> Place:
    for _ in range(_ATTEMPTS):
        if place := _try_ticket(request, pane):
            return place
        # Panes that open together wait for the first, instead of each working out the policy.
        with files.Lock(f"{paths.runtime_dir()}/locks", os.path.basename(request.ticket_file)[:2]):
            if place := _try_ticket(request, pane):
                return place
            starter = _run_starter(request, start)
            try:
                # The starter may have learnt that a folder is a collection, which moves the project.
                request = LaunchRequest(resolve.locate(request.location.cwd), request.flags)
                if place := _try_ticket(request, pane, is_new=True):
                    return place
            finally:
                starter.close()  # Until now, this kept a new sandbox from ending for lack of panes.
    raise Refusal("the sandbox keeps ending as it starts", "Run `autoiso doctor`.")


def join_by_ticket(location: Location, ticket_file: str, pane: Join) -> Place:
    """The sandbox's own ticket is not checked, since it leads to no other sandbox."""
    ticket = Ticket.load(ticket_file)
    keeper = KeeperClient.connect(ticket.socket) if ticket else None
    place = _take_place(location, ticket, keeper, pane) if ticket and keeper else None
    if place is None:
        raise Refusal("the sandbox that opened this pane has ended")
    return place


def _try_ticket(request: LaunchRequest, pane: Join, is_new: bool = False) -> Place | None:
    ticket = Ticket.load(request.ticket_file)
    # The keeper accepts the connection while the ticket is checked.
    keeper = KeeperClient.connect(ticket.socket) if ticket else None
    if ticket is None or keeper is None:
        return None
    if not ticket.inputs.unchanged(just_read=is_new):
        keeper.close()
        return None
    return _take_place(request.location, ticket, keeper, pane)


def _take_place(location: Location, ticket: Ticket, keeper: KeeperClient, pane: Join) -> Place | None:
    ours, theirs = Channel.pair()
    keeper.channel.send(pane, [theirs.fileno()])
    theirs.close()
    # What the caller needs next is loaded while the keeper answers and the spawner forks.
    from autoiso.base.session_messages import Notice
    from autoiso.launcher import environment, session  # noqa: F401

    joined = None
    try:
        while isinstance(reply := keeper.reply(Joined, Notice, seconds=GUARDED_SECONDS), Notice):
            errors.say(reply.text)
        joined = reply if isinstance(reply, Joined) else None
    finally:
        if joined is None:
            keeper.close()
            ours.close()
    return Place(location, ticket, keeper, ours, joined) if joined else None


def _run_starter(request: LaunchRequest, start: Starter) -> Channel:
    ours, theirs = Channel.pair()
    helpers.start_detached("autoiso-keeper", lambda: start(request, theirs), keep=[theirs.fileno()])
    theirs.close()
    match ours.receive(Done, Refused, seconds=_START_SECONDS):
        case Done():
            return ours
        case Refused() as refused:
            raise refused.as_refusal()
    raise Refusal("the keeper died or hung while starting the sandbox", "Try again; `autoiso doctor` shows any crash.")
