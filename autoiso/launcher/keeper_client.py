"""Asking every running keeper."""

from autoiso.base import files, paths
from autoiso.base.wire import Channel


def sweep(folder: str) -> list[str]:
    """Have `folder` and those above it looked over, before the host runs anything there. Returns notices."""
    notices = []
    sandboxes = f"{paths.runtime_dir()}/sandboxes"
    for name in files.names(sandboxes):
        if keeper := Channel.connect(f"{sandboxes}/{name}/keeper.sock"):
            keeper.send("sweep", folder)
            notices += keeper.receive()[1:]
            keeper.close()
    return list(dict.fromkeys(notices))
