"""Having a folder looked over before the host runs anything there."""

import signal
import subprocess

from autoiso.base import paths
from autoiso.base.keeper_messages import Sweep
from autoiso.base.pane_messages import Done
from autoiso.launcher import keeper_client
from autoiso.project import programs
from autoiso.state import reviews
from autoiso.state.instances import Instance
from autoiso.state.reviews import ReviewQueue

_PATIENCE_SECONDS = 15


def sweep(folder: str, is_thorough: bool = False) -> list[str]:
    """Asks each sandbox that can write `folder`, and returns their notices. It is refused if one cannot tell."""
    notices = []
    for instance in Instance.all():
        info = instance.info()
        if info and info.can_write(folder):
            done = keeper_client.ask(instance.socket, Sweep(folder, is_thorough), Done, _PATIENCE_SECONDS)
            notices += done.notices if done else []
    return list(dict.fromkeys(notices))


def has_unreviewed_files(folder: str) -> bool:
    """What was set aside can do no harm, but a changed file is in place, and direnv would load it."""
    queues = map(ReviewQueue, paths.lineage(folder))
    return any(item.kind == reviews.CHANGED for queue in queues for item in queue.items())


def review_now() -> None:
    handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C ends the review, and the shell still opens.
    try:
        subprocess.run([programs.own("autoiso"), "review"], check=False)
    finally:
        signal.signal(signal.SIGINT, handler)
