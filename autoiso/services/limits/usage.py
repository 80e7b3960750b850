"""What a sandbox uses now."""

import os
import re
from typing import NamedTuple

from autoiso.base import files
from autoiso.services.limits import scope


class Use(NamedTuple):
    processes: int  # Threads count too, as they do for the limit.
    memory: int


def of_sandbox(spawner: int) -> Use:
    folder, proc = scope.folder_of(spawner), f"/proc/{spawner}/root/proc"
    if folder and all(counted := [files.read_text(f"{folder}/{name}.current") for name in ("pids", "memory")]):
        return Use(*map(int, counted))
    try:
        statuses = "".join(files.read_text(f"{proc}/{pid}/status") for pid in os.listdir(proc) if pid.isdigit())
    except OSError:
        statuses = ""
    threads, resident = (
        sum(map(int, re.findall(rf"(?m)^{name}:\s*(\d+)", statuses))) for name in ("Threads", "RssAnon")
    )
    return Use(threads, resident * 1024 + sum(_stored(f"/proc/{spawner}/root{path}") for path in ("/tmp", "/dev/shm")))


def _stored(scratch: str) -> int:
    try:
        sizes = os.statvfs(scratch)
    except OSError:
        return 0
    return (sizes.f_blocks - sizes.f_bfree) * sizes.f_frsize
