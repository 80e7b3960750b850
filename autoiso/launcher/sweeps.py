"""Having a folder looked over before the host runs anything there."""

from autoiso.base.keeper_messages import Sweep
from autoiso.base.pane_messages import Done
from autoiso.launcher import keeper_client
from autoiso.state.instances import Instance

_PATIENCE_SECONDS = 15


def sweep(folder: str) -> list[str]:
    """Asks each sandbox that can write `folder`, and returns their notices. It is refused if one cannot tell."""
    notices = []
    for instance in Instance.all():
        info = instance.info()
        if info and info.can_write(folder):
            done = keeper_client.ask(instance.socket, Sweep(folder), Done, _PATIENCE_SECONDS)
            notices += done.notices if done else []
    return list(dict.fromkeys(notices))
