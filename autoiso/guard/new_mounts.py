"""Adding grants to a running sandbox. Each is put together out of its sight, so that it appears with its masks."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap.view import HOST_KINDS, Kind, Mount, View
from autoiso.guard.mounter import Mounter
from autoiso.linux import mounts
from autoiso.state.private_files import ensure

# These are read-only to the sandbox, but are autoiso's own to change.
_SEALED = (Kind.PARENTS, Kind.DEV)


class NewMounts:
    def __init__(self, mounter: Mounter, view: View, added: list[Mount]) -> None:
        self.mounter = mounter
        self.view = view
        self.added = {mount.path: mount for mount in added}
        self.held = ExitStack()
        self.covered: dict[str, int] = {}  # These mounts are there already, and a new one comes to lie over them.

    @contextmanager
    def staged(self) -> Iterator[None]:
        """The caller mounts its masks meanwhile. If it fails, the sandbox has seen nothing."""
        with self.held:
            try:
                trees = {path: self._tree(mount) for path, mount in self.added.items() if mount.kind != Kind.LINK}
                with self.mounter.inside():
                    self._stage(trees)
                yield
                with self.mounter.inside():
                    self._publish()
            finally:
                self.mounter.staged.clear()

    def _hold(self, fd: int) -> int:
        self.held.callback(os.close, fd)
        return fd

    def _tree(self, mount: Mount) -> int:
        if mount.kind == Kind.PARENTS:
            tree = self._hold(mounts.new_file_system("tmpfs", {"mode": "755"}, []))
        else:
            source = self._hold(mounts.open_beneath(self._hold(os.open("/", os.O_PATH)), mount.source))
            if mount.status and not os.path.samestat(os.fstat(source), mount.status):
                raise Refusal(f"{mount.path} changed meanwhile", "Try again.")
            tree = self._hold(mounts.clone(source, recursive=True))
            mounts.restrict(tree, allows_devices=mount.kind == Kind.DEVICE)
        if mount.kind in (Kind.PARENTS, Kind.READ_ONLY):
            mounts.set_read_only(tree)
        return tree

    def _stage(self, trees: dict[str, int]) -> None:
        mounter = self.mounter
        for mount in self.view.mounts():
            is_below_new = self.view.under(mount.path).path in trees
            if mount.path not in self.added and is_below_new and mount.kind != Kind.LINK:
                with suppress(FileNotFoundError):
                    self.covered[mount.path] = self._hold(mounts.open_beneath(mounter.handles.root, mount.path))
                    # A copy stands in until the mount itself has been moved, with the programs that are in it.
                    trees[mount.path] = self._hold(mounts.clone(self.covered[mount.path], recursive=True))
            if mount.kind == Kind.LINK and (is_below_new or mount.path in self.added):
                self._make_place(mount, stat.S_IFLNK)
            elif mount.path in trees:
                kind = stat.S_IFDIR if stat.S_ISDIR(os.fstat(trees[mount.path]).st_mode) else stat.S_IFREG
                self._make_place(mount, kind)
                if not any(paths.is_within(mount.path, top) for top in mounter.staged):
                    mounter.staged[mount.path] = os.urandom(8).hex()
                    ensure(mounter.handles.pins, mounter.staged[mount.path], kind)
                self._attach(trees[mount.path], mount.path, mounter.open)
        # Where a new mount lies in the copy, the copy stays.
        self.covered = {
            path: fd
            for path, fd in self.covered.items()
            if self.view.under(path).path in self.added and not any(paths.is_within(new, path) for new in self.added)
        }

    def _attach(self, tree: int, path: str, open_place: Callable[[str], int]) -> None:
        if not os.fstat(self._hold(open_place(path))).st_nlink:  # Nothing can lie over what the host has removed.
            mounts.detach(self._hold(open_place(os.path.dirname(path))), os.path.basename(path))
        mounts.attach(tree, self._hold(open_place(path)))

    def _make_place(self, mount: Mount, kind: int) -> None:
        holder = self.view.under(mount.path)
        if holder.kind in (*HOST_KINDS, Kind.LAYERED):
            return
        folder = self._hold(self.mounter.open(holder.path))
        if holder.kind in _SEALED:
            folder = self._hold(mounts.clone(folder))
            mounts.set_read_only(folder, False)
        *parents, name = mount.path[len(holder.path) :].strip("/").split("/")
        for parent in parents:
            ensure(folder, parent, stat.S_IFDIR)
            folder = self._hold(mounts.open_beneath(folder, parent))
        ensure(folder, name, kind, mount.source)

    def _publish(self) -> None:
        root = self.mounter.handles.root
        for top in self.mounter.staged:
            self._attach(self._hold(self.mounter.open(top)), top, partial(mounts.open_beneath, root))
        for path, mount in self.covered.items():
            with suppress(OSError):  # The copy then stays.
                mounts.attach(mount, self._hold(mounts.open_beneath(root, path)))


def remove(mounter: Mounter, removed: list[Mount], view: View) -> None:
    """What holds a mount that stays, such as the project, stays too."""
    with mounter.inside():
        for mount in reversed(removed):
            if not any(paths.is_within(path, mount.path) for path in view.by_path):
                with mounter.opened(os.path.dirname(mount.path)) as folder, suppress(OSError):
                    while folder is not None:  # Mounts may be stacked there, and the call fails after the last.
                        mounts.detach(folder, os.path.basename(mount.path))
