"""From mounts to bubblewrap's arguments."""

import os

from autoiso.base.errors import unsupported_policy
from autoiso.bubblewrap import view as kinds
from autoiso.bubblewrap.view import Mount

# bubblewrap takes 9,000 arguments, and its cost is quadratic in mounts.
MAX_MOUNTS = 2000

_BINDS = {
    kinds.READ_ONLY: "--ro-bind",
    kinds.SUPPLIED: "--ro-bind",
    kinds.WRITABLE: "--bind",
    kinds.PRIVATE: "--bind",
    kinds.DEVICE: "--dev-bind",
}
_FRESH = {kinds.PARENTS: "--tmpfs", kinds.PROC: "--proc", kinds.DEV: "--dev"}


def arguments(mounts: list[Mount], own_network: bool) -> list[str]:
    if len(mounts) > MAX_MOUNTS:
        cause = f"the policy needs {len(mounts):,} mounts, and the limit is {MAX_MOUNTS:,}"
        raise unsupported_policy(cause, "Grant a folder instead of each file in it.")
    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    words += ["--unshare-net"] if own_network else []
    words += ["--cap-drop", "ALL", "--as-pid-1", "--chdir", "/"]
    for mount in mounts:
        if mount.kind in _BINDS:
            words += [_BINDS[mount.kind], mount.source, mount.path]
        elif mount.kind == kinds.LINK:
            words += ["--symlink", mount.source, mount.path]
        elif mount.kind == kinds.SCRATCH:
            is_runtime_folder = os.path.dirname(mount.path) not in ("/", "/dev")
            words += ["--perms", "0700" if is_runtime_folder else "0755" if mount.path == "/run" else "1777"]
            words += ["--tmpfs", mount.path]
        else:
            words += [_FRESH[mount.kind], mount.path]
    # Last, since mount points are made in them. A write must persist or fail.
    for path in ["/", *(mount.path for mount in mounts if mount.kind in (kinds.PARENTS, kinds.DEV))]:
        words += ["--remount-ro", path]
    return words
