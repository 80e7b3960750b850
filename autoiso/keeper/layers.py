"""Copy on write for toolchains: an overlay of the private home on the real one, of which a sandbox gets only parts.

The overlay lies in a namespace around bubblewrap's. An upper folder serves one mount at a time, so all the sandboxes
that have one private home share that namespace.
"""

import json
import os
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.pane_messages import Done
from autoiso.base.wire import Channel
from autoiso.bubblewrap import support
from autoiso.bubblewrap.view import Mount
from autoiso.linux import mounts, namespaces, overlay, process, walk
from autoiso.state.instances import SandboxInfo
from autoiso.state.private_files import PrivateFile

_SECONDS = 30


class Layers:
    def __init__(self, owner: str, layered: list[Mount], siblings: list[SandboxInfo]) -> None:
        """Each mount's source is an empty folder, which gets the overlay's part for that path."""
        self.stored = paths.project_dir(owner)
        self.overlays = f"{paths.runtime_dir()}/overlays/{paths.digest(owner)}"
        self.layered = layered
        self.siblings = siblings
        self.tops = self._tops()
        self.picked: list[int] = []
        self._from_child, self._to_keeper = Channel.pair()

    def _tops(self) -> list[int]:
        return [os.stat(mount.path).st_ino for mount in self.layered]

    def has_current_tops(self) -> bool:
        """An overlay keeps showing a toolchain whose own folder the host has replaced."""
        return self.tops == self._tops()

    def follow_host(self) -> None:
        """An overlay keeps each file that it has looked up, so an upgrade on the host would arrive only in part."""
        while process.wait_readable(self._from_child.fileno(), 0):
            self.picked += self._from_child.receive_with_fds(Done)[1]
        for picked in self.picked:
            mounts.forget_names(picked)

    def release(self) -> None:
        """Each handle keeps its overlay mounted, and the next sandbox needs that upper folder."""
        self._from_child.close()
        while self.picked:
            os.close(self.picked.pop())

    def enter(self) -> None:
        """It runs in the process that goes on to become bubblewrap."""
        if not self.layered:
            return
        if not any(map(_join, self.siblings)):
            try:
                namespaces.enter(_new_user_namespace())
            except OSError, ValueError:
                return  # The sandbox's own bubblewrap then fails too, and says why.
            namespaces.copy_mounts()
        root = os.open("/", os.O_PATH)
        self.refreshed: set[str] = set()
        for mount in self.layered:
            part = self._through_overlay(root, mount.path)
            source = mounts.open_beneath(root, mount.path) if part is None else part
            mounts.bind(source, os.open(mount.source, os.O_PATH), read_only=part is None)

    def _through_overlay(self, root: int, path: str) -> int | None:
        """None where the file systems allow no overlay. A lower folder cannot have mounts below it."""
        for lower in reversed([folder for folder in paths.lineage(path) if paths.is_within(folder, paths.home())]):
            with suppress(OSError):
                return mounts.open_beneath(self._overlay(root, lower), path[len(lower) :], os.O_PATH | os.O_DIRECTORY)
        return None

    def _overlay(self, root: int, lower: str) -> int:
        place = f"{self.overlays}/{paths.digest(lower)}"
        files.make_private_dirs(place)
        if os.stat(place).st_dev == os.stat(self.overlays).st_dev:
            work = f"{self.stored}/work/{os.urandom(4).hex()}"
            files.make_private_dirs(work)
            upper = PrivateFile(self.stored, f"home{lower[len(paths.home()) :]}/.").open_folder()
            tree = overlay.new_mount(mounts.open_beneath(root, lower), upper, os.open(work, os.O_PATH))
            mounts.attach(tree, os.open(place, os.O_PATH))
        if lower not in self.refreshed:
            picked = mounts.pick(os.open(place, os.O_PATH))
            mounts.forget_names(picked)  # The host may have installed something since a sibling started.
            self._to_keeper.send(Done([]), [picked])
        self.refreshed.add(lower)
        return os.open(place, os.O_PATH)

    def clear_unused(self) -> None:
        """A volatile overlay's work folder serves once. No sandbox may be using one."""
        for name in files.names(f"{self.stored}/work"):
            with suppress(OSError):
                walk.remove_tree(f"{self.stored}/work/{name}")


def _join(sibling: SandboxInfo) -> bool:
    """The spawner's parent is the part of bubblewrap that stays outside."""
    if not sibling.has_layers:
        return False
    try:
        outer = int(process.stat_fields(sibling.pid)[process.PARENT])
        user, mount = namespaces.open_of(outer, "user"), namespaces.open_of(outer, "mnt")
    except OSError:
        return False
    if namespaces.is_ours(user, "user"):  # That part has been killed.
        return False
    namespaces.enter(user)
    namespaces.enter(mount)
    return True


def _new_user_namespace() -> int:
    """Where AppArmor restricts user namespaces, bubblewrap is the program that may make one."""
    (info, their_info), (their_go_ahead, go_ahead) = os.pipe(), os.pipe()
    for fd in (their_info, their_go_ahead):
        os.set_inheritable(fd, True)
    argv = ["bwrap", "--unshare-user", "--info-fd", str(their_info), "--block-fd", str(their_go_ahead), "/"]
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    pid = os.posix_spawn(support.bubblewrap(), argv, {}, file_actions=quiet)
    os.close(their_info)
    os.close(their_go_ahead)
    said = b""
    while process.wait_readable(info, _SECONDS) and not said.endswith(b"}\n") and (more := os.read(info, 4096)):
        said += more
    namespace = namespaces.open_of(json.loads(said)["child-pid"], "user")
    os.close(go_ahead)  # It has nothing to run, so it ends as soon as it has mapped the user.
    process.wait_or_kill(pid, _SECONDS)
    return namespace
