"""The limits that a sandbox gets. Unasked, they are generous, and only keep a runaway from taking the desktop down."""

import os

from autoiso.base import files
from autoiso.policy.model import Policy
from autoiso.rules.keys import Key

_MOST_PROCESSES = 16384


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def in_force(policy: Policy) -> dict[Key, int]:
    of_machine = min(int(files.read_text(f"/proc/sys/kernel/{name}") or 1 << 22) for name in ("threads-max", "pid_max"))
    defaults = {Key.MEMORY: _memory() * 4 // 5, Key.PROCESSES: min(_MOST_PROCESSES, of_machine // 4)}
    return defaults | {key: limit.most for key, limit in policy.limits.items()}


def scratch_size(policy: Policy, path: str) -> int:
    """Scratch folders lie in memory, and by the kernel's default each could take half of it."""
    share = {"/tmp": 3, "/dev/shm": 4}.get(path, 20)
    return min(_memory() // share, in_force(policy)[Key.MEMORY])
