"""Holding every process of a sandbox still, until the person has decided."""

import os
import signal
from contextlib import suppress

from autoiso.linux import mounts, process
from autoiso.linux.folders import HeldFolder
from autoiso.linux.loop import Loop

# A process may have set a timer that wakes it, so each is stopped again this often.
_AGAIN_SECONDS = 0.02


class Pause:
    def __init__(self, root: int, loop: Loop) -> None:
        self.root = root
        self.loop = loop
        self.stopped: list[str] = []
        self.seen: set[str] = set()
        self.is_on = False

    def begin(self) -> None:
        self.is_on = True
        self._hold()

    def end(self) -> None:
        """Children go first, so that no shell sees its job stopped."""
        self.is_on = False
        self.seen.clear()
        while self.stopped:
            self._signal(self.stopped.pop(), signal.SIGCONT)

    def _hold(self) -> None:
        if not self.is_on:
            return
        proc = mounts.open_beneath(self.root, "proc", os.O_RDONLY)
        try:
            pids = sorted(filter(str.isdigit, os.listdir(proc)), key=int)
        finally:
            os.close(proc)
        new = [pid for pid in pids if pid not in self.seen]
        self.seen.update(new)
        self.stopped += [pid for pid in new if not self._is_stopped(pid)]  # A suspended job stays so afterwards.
        for pid in pids:
            self._signal(pid, signal.SIGSTOP)
        self.loop.later(_AGAIN_SECONDS, self._hold)

    def _is_stopped(self, pid: str) -> bool:
        return HeldFolder(self.root).read(f"proc/{pid}/stat").rpartition(b") ")[2].startswith(b"T")

    def _signal(self, pid: str, number: int) -> None:
        with suppress(FileNotFoundError, ProcessLookupError):
            pidfd = mounts.open_beneath(self.root, f"proc/{pid}", os.O_RDONLY)
            try:
                process.signal_by_pidfd(pidfd, number)
            finally:
                os.close(pidfd)
