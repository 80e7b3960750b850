"""The log of crashes. A helper process has no terminal, so this is the only place where one shows."""

import json
import os
import time

from autoiso.base import files, paths
from autoiso.base.values import Value

FORMAT = 1
MAX_KEPT = 50
# A sandbox can make up such a report, so the name of the process says where it came from.
REPORTED_INSIDE = ", as reported from inside"
_MAX_TRACEBACK = 1 << 14


class Crash(Value):
    time: int
    process: str
    traceback: str

    @property
    def cause(self) -> str:
        return self.traceback.strip().rpartition("\n")[2]


def folder() -> str:
    return f"{paths.state_dir()}/crashes"


def record(process: str, traceback: str) -> None:
    crash = Crash(int(time.time()), process, traceback[-_MAX_TRACEBACK:])
    content = json.dumps({"format": FORMAT, **crash.fields()}).encode()
    try:
        files.write(f"{folder()}/{time.time_ns()}-{os.getpid()}.json", content, durable=False)
        for name in files.names(folder())[:-MAX_KEPT]:
            files.remove(f"{folder()}/{name}")
    except OSError:
        pass  # With a full disk there is nowhere left to say it.


def recorded(place: str | None = None) -> list[Crash]:
    """The oldest comes first."""
    place = place or folder()
    found = []
    for name in files.names(place):
        try:
            stored = json.loads(files.try_read(f"{place}/{name}") or b"")
            found.append(Crash(int(stored["time"]), str(stored["process"]), str(stored["traceback"])))
        except ValueError, KeyError, TypeError:
            continue
    return found
