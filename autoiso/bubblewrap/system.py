"""The system's part of a sandbox, and autoiso's own code, which the spawner runs."""

import os
import stat
import sys

from autoiso.base import paths
from autoiso.bubblewrap.view import Ambient, Kind, Mount, View
from autoiso.linux import walk
from autoiso.project import links

_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /snap /gnu/store /run/current-system "
    "/run/opengl-driver /var/cache/fontconfig /var/cache/man /var/lib/dpkg /var/lib/ca-certificates "
    # Links into /run or /mnt/wsl on many systems. Only their targets come along.
    "/etc/resolv.conf /etc/hosts /etc/localtime"
)
# Sockets of daemons that act on the host, inside folders that are otherwise harmless.
DAEMON_SOCKETS = ("/nix/var/nix/daemon-socket",)


def add_system(view: View, root: str = "") -> None:
    view.add(Mount(Kind.PROC, "/proc", "the sandbox's own"))
    view.add(Mount(Kind.DEV, "/dev", "the sandbox's own"))
    for path in ("/tmp", "/run", "/dev/shm"):
        view.add(Mount(Kind.SCRATCH, path, "the sandbox's own"))
    for path in _SYSTEM.split():
        view.offer(links.follow(root + path), Ambient.SYSTEM)
    view.add_links(links.follow("/var/run"), Ambient.SYSTEM)
    if os.getuid() == 0:
        # Root needs no capability to write sysctls such as core_pattern.
        view.add(Mount(Kind.READ_ONLY, "/proc/sys", Ambient.ROOT, "/proc/sys"))


def interpreter() -> str:
    return paths.real(sys.executable)


def code_paths() -> list[str]:
    """Everything that the host imports or runs as autoiso."""
    environment = os.path.dirname(os.path.dirname(sys.executable))
    installed = [environment] if os.path.exists(f"{environment}/pyvenv.cfg") else []
    base = [f"{sys.base_prefix}/{folder}" for folder in ("lib", sys.platlibdir)]
    return [*installed, paths.PACKAGE, *base, sys.executable]


def add_code(view: View) -> None:
    for path in code_paths():
        view.offer(links.follow(path), Ambient.CODE)


def root_secrets() -> list[str]:
    """What root could read in /etc, as its owner, and other users cannot."""
    found = []
    for folder in walk.walk(paths.real("/etc")):
        for name in list(folder.entries):
            path = f"{folder.path}/{name}"
            if not os.lstat(path).st_mode & stat.S_IROTH:
                found.append(path)
                del folder.entries[name]
    return found
