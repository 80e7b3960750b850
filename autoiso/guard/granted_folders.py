"""Where the project and the granted folders are now. A sandbox keeps its mounts wherever the host moves them."""

import os
import stat

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.linux import inotify
from autoiso.linux.folders import HeldFolder
from autoiso.linux.inotify import Inotify
from autoiso.plan.plan import Plan


class GrantedFolders:
    def __init__(self, watcher: Inotify) -> None:
        self.watcher = watcher
        self.held: dict[str, HeldFolder] = {}  # This and the next are by the path that the policy names.
        self.last_seen: dict[str, str] = {}

    @property
    def since_start(self) -> Move:
        return Move(dict(self.last_seen))

    def hold(self, plan: Plan) -> None:
        """A folder within a writable one is guarded as a part of that, since the sandbox itself may move it."""
        writable = set(plan.writable_roots())
        granted = {path for path in plan.granted_roots if writable.isdisjoint(paths.lineage(path)[1:])}
        for path in self.held.keys() - granted:
            os.close(self.held.pop(path).fd)
            del self.last_seen[path]
        for mount in plan.view.host_mounts:
            path, status = mount.source, mount.status
            if path in granted and path not in self.held and status and stat.S_ISDIR(status.st_mode):
                self.held[path], self.last_seen[path] = HeldFolder(os.open(path, os.O_PATH)), path
                if not os.path.samestat(os.fstat(self.held[path].fd), status):  # It moved while there was no guard.
                    raise Refusal(f"{path} changed meanwhile", "Try again.")
        self._watch()

    def new_move(self) -> Move:
        """What has moved and has not been followed. A folder that was deleted has gone nowhere."""
        places = ((self.last_seen[path], held) for path, held in self.held.items())
        return Move({earlier: earlier if held.is_deleted else held.path for earlier, held in places})

    def follow(self, move: Move) -> None:
        self.last_seen = {path: move(earlier) for path, earlier in self.last_seen.items()}
        self.watcher.folders = {watch: move(folder) for watch, folder in self.watcher.folders.items()}
        self._watch()

    def _watch(self) -> None:
        for folder in {*paths.lineage(path) for path in self.last_seen.values()}:
            self.watcher.watch(folder, inotify.MOVE_SELF)
