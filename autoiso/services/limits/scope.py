"""A systemd user scope around the spawner. The keeper and the guard stay outside, so that no limit ends them."""

import os
import time

from autoiso.base import files
from autoiso.project import programs
from autoiso.rules.keys import Key

ROOT = "/sys/fs/cgroup"
_CONTROLLERS = {Key.MEMORY: "memory", Key.PROCESSES: "pids", Key.CPU: "cpu"}
_SECONDS = 30


def controllers() -> list[Key]:
    """What the user's manager can enforce."""
    uid, runtime = os.getuid(), os.environ.get("XDG_RUNTIME_DIR", "")
    delegated = files.read_text(f"{ROOT}/user.slice/user-{uid}.slice/user@{uid}.service/cgroup.controllers").split()
    if not delegated or not runtime or not os.path.exists(f"{runtime}/bus") or not programs.find("busctl"):
        return []
    return [key for key, name in _CONTROLLERS.items() if name in delegated]


def folder_of(pid: int) -> str:
    """The cgroup of a sandbox's scope, or ""."""
    path = files.read_text(f"/proc/{pid}/cgroup").rpartition("0::")[2].strip()
    return ROOT + path if os.path.basename(path).startswith("autoiso-") else ""


def start(pid: int, name: str, limits: dict[Key, int], has_swap: bool) -> str:
    """Returns its cgroup once the process is in it, or "" on failure."""
    # By default systemd would end the whole scope when one process runs out of memory.
    properties = [["PIDs", "au", "1", str(pid)], ["CollectMode", "s", "inactive-or-failed"]]
    names = {Key.MEMORY: "MemoryMax", Key.PROCESSES: "TasksMax", Key.CPU: "CPUQuotaPerSecUSec"}
    properties += [[names[key], "t", str(most * 10_000 if key is Key.CPU else most)] for key, most in limits.items()]
    properties += [] if has_swap else [["MemorySwapMax", "t", "0"]]
    manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
    call = [programs.require("busctl"), "--user", "call", *manager, "StartTransientUnit", "ssa(sv)a(sa(sv))"]
    env = {"XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"]}
    # Before systemd 252.4, a scope has no such policy, and goes on anyway.
    for given in ([*properties, ["OOMPolicy", "s", "continue"]], properties):
        words = [f"autoiso-{name}.scope", "fail", str(len(given)), *(word for each in given for word in each), "0"]
        if programs.output([*call, *words], env, seconds=_SECONDS) is not None:
            deadline = time.monotonic() + _SECONDS
            while not folder_of(pid) and time.monotonic() < deadline:
                time.sleep(0.001)
            break
    return folder_of(pid)


def enforces(folder: str, key: Key) -> bool:
    return bool(folder) and files.read_text(f"{folder}/{_CONTROLLERS[key]}.max")[:1].isdigit()
