"""Find the sandbox for a request, having one started if none runs, and take a place in it."""

import os

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.project import resolve
from autoiso.state.tickets import Request, Ticket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Starter = Callable[[Request, Channel], None]

# Each retry means that a marker changed, or the sandbox ended, in the last few milliseconds.
_ATTEMPTS = 8


class Place:
    def __init__(self, request: Request, ticket: Ticket, keeper: Channel, monitor: Channel, notices: list[str]):
        self.location = request.location
        self.ticket = ticket
        self.keeper = keeper
        self.monitor = monitor
        self.notices = notices


def join(request: Request, introduction: list[str], start: "Starter") -> Place:
    """`introduction` tells the keeper about this launcher."""
    for _ in range(_ATTEMPTS):
        if place := _try_ticket(request, introduction):
            return place
        # Panes that open together wait for the first, instead of each working out the policy.
        with files.Lock(f"{paths.runtime_dir()}/locks", os.path.basename(request.ticket_file)[:2]):
            if place := _try_ticket(request, introduction):
                return place
            starter = _run_starter(request, start)
            try:
                # The starter may have learnt that a folder is a collection, which moves the project.
                request = Request(resolve.locate(request.location.cwd), request.flags)
                if place := _try_ticket(request, introduction):
                    return place
            finally:
                starter.close()  # Until now, this kept a new sandbox from ending for lack of panes.
    raise Refusal("the sandbox keeps ending as it starts", "Run `autoiso doctor`.")


def _try_ticket(request: Request, introduction: list[str]) -> Place | None:
    ticket = Ticket.load(request.ticket_file)
    keeper = Channel.connect(ticket.socket) if ticket and ticket.inputs.unchanged() else None
    if not ticket or not keeper:
        return None
    ours, theirs = Channel.pair()
    keeper.send("join", *introduction, fds=[theirs.fileno()])
    theirs.close()
    # What the caller needs next is loaded while the keeper answers and the spawner forks.

    match keeper.receive():
        case ["joined", *notices]:
            return Place(request, ticket, keeper, ours, ticket.notices + notices)
        case ["refused", cause, hint]:
            raise Refusal(cause, hint)
    keeper.close()
    ours.close()
    return None


def _run_starter(request: Request, start: "Starter") -> Channel:
    """The starter is a grandchild, so that the keeper which it becomes is nobody's job."""
    ours, theirs = Channel.pair()
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            if os.fork() == 0:
                start(request, theirs)
        finally:
            os._exit(0)
    theirs.close()
    os.waitpid(child, 0)
    match ours.receive():
        case ["ready"]:
            return ours
        case ["refused", cause, hint]:
            raise Refusal(cause, hint)
    raise Refusal("the keeper died while starting the sandbox", "Try again, or run `autoiso doctor`.")
