"""From mounts to bubblewrap's arguments."""

import os

from autoiso.base.errors import unsupported_policy
from autoiso.bubblewrap.view import Kind, Mount

# bubblewrap takes 9,000 arguments, and its cost is quadratic in mounts.
MAX_MOUNTS = 2000

_BINDS = {
    Kind.READ_ONLY: "--ro-bind",
    Kind.SUPPLIED: "--ro-bind",
    Kind.WRITABLE: "--bind",
    Kind.PRIVATE: "--bind",
    Kind.LAYERED: "--bind",
    Kind.DEVICE: "--dev-bind",
}
_FRESH = {Kind.PARENTS: "--tmpfs", Kind.PROC: "--proc", Kind.DEV: "--dev"}


def for_mounts(mounts: list[Mount], own_network: bool) -> list[str]:
    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    if own_network:
        words.append("--unshare-net")
    return [*words, "--cap-drop", "ALL", "--as-pid-1", "--chdir", "/", *for_layout(mounts)]


def for_layout(mounts: list[Mount]) -> list[str]:
    if len(mounts) > MAX_MOUNTS:
        cause = f"the policy needs {len(mounts):,} mounts, and the limit is {MAX_MOUNTS:,}"
        raise unsupported_policy(cause, "Grant a folder instead of each file in it.")
    words = []
    for mount in mounts:
        if mount.kind in _BINDS:
            words += [_BINDS[mount.kind], mount.source, mount.path]
        elif mount.kind == Kind.LINK:
            words += ["--symlink", mount.source, mount.path]
        elif mount.kind == Kind.SCRATCH:
            words += ["--perms", _scratch_mode(mount.path)]
            words += ["--tmpfs", mount.path]
        else:
            words += [_FRESH[mount.kind], mount.path]
    # These become read-only last, since mount points are made in them. A write must persist or fail.
    for path in ["/", *(mount.path for mount in mounts if mount.kind in (Kind.PARENTS, Kind.DEV))]:
        words += ["--remount-ro", path]
    return words


def _scratch_mode(path: str) -> str:
    if path == "/run":
        return "0755"
    is_shared = os.path.dirname(path) in ("/", "/dev")
    return "1777" if is_shared else "0700"
