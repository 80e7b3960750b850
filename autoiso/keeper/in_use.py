"""Whether any sandbox of a project has a pane. Each keeper that has one holds a shared lock."""

import fcntl
import os
import time

from autoiso.base import paths

_ATTEMPTS = 100


class InUse:
    def __init__(self, project: str) -> None:
        self.fd = os.open(f"{paths.project_dir(project)}/panes.lock", os.O_CREAT, 0o600)

    def take(self) -> None:
        # Another keeper holds it alone only for the moment of a test. If it stays there, it has no pane to outlast.
        for _ in range(_ATTEMPTS):
            if self._try(fcntl.LOCK_SH):
                return
            time.sleep(0.005)

    def release(self) -> None:
        fcntl.flock(self.fd, fcntl.LOCK_UN)

    def is_taken_elsewhere(self) -> bool:
        """Only a keeper without panes may ask."""
        is_free = self._try(fcntl.LOCK_EX)
        self.release()
        return not is_free

    def _try(self, kind: int) -> bool:
        try:
            fcntl.flock(self.fd, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
