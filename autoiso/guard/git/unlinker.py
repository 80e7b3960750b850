"""A process that makes the kernel and libfuse forget a name of a view, by removing it there.

They keep one size and one cache for each name, so an open file would change under its reader when the host replaces
it. A removed file that is still open keeps its own. The view knows this process, and leaves the real file alone.
The server cannot do this itself: killed while it waits for its own answer, it would never end.
"""

import os
import threading
from contextlib import suppress

from autoiso.base.pane_messages import Done
from autoiso.base.wire import UNTIL_CLOSED, Channel
from autoiso.guard.messages import ForgetName
from autoiso.linux import helpers, namespaces
from autoiso.linux.folders import HeldFolder

_NAME = "autoiso-unlink"
_SECONDS = 60


class Unlinker:
    def __init__(self) -> None:
        """It forks, so it must come before any thread."""
        self.channel, theirs = Channel.pair()
        self.pid = helpers.start(_NAME, lambda: _serve(theirs), keep=[theirs.fileno()])
        theirs.close()
        self.asking = threading.Lock()

    def unlink(self, mount: int, path: str) -> None:
        with self.asking:
            self.channel.send(ForgetName(path), [mount])
            self.channel.receive(Done, seconds=_SECONDS)


def _serve(server: Channel) -> None:
    namespaces.drop_capabilities()
    while True:
        order, fds = server.receive_with_fds(ForgetName, seconds=UNTIL_CLOSED)
        if order is None:
            return
        with suppress(OSError):
            HeldFolder(fds[0]).unlink(order.path)
        os.close(fds[0])
        server.send(Done([]))
