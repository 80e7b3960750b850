"""Mounting into a running sandbox, at a cost that is linear in the number of mounts."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autoiso.base import paths
from autoiso.linux import mounts, namespaces

_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Handles:
    """The keeper opens these before the first guard runs, so that a later guard can have them too."""

    def __init__(self, root: int, mount_namespace: int) -> None:
        self.root = root
        self.mount_namespace = mount_namespace
        self.staging = mounts.open_beneath(root, paths.INSIDE_STAGING)
        self.pins = mounts.open_beneath(root, paths.INSIDE_PINS)
        os.mknod("file", stat.S_IFREG, dir_fd=self.staging)
        os.mkdir("folder", 0, dir_fd=self.staging)
        self.mask_file = mounts.open_beneath(self.staging, "file")
        self.mask_folder = mounts.open_beneath(self.staging, "folder")

    def descriptors(self) -> list[int]:
        return [self.root, self.mount_namespace, self.staging, self.pins, self.mask_file, self.mask_folder]


class Mounter:
    """Takes the calling process into the sandbox's user namespace, for good.

    It goes on seeing the host's files, except `with inside()`, where it can import nothing and must run nothing.
    """

    def __init__(self, handles: Handles) -> None:
        self.handles = handles
        self.mask_device = os.fstat(handles.staging).st_dev
        self.pinned: dict[str, int] = {}
        self.staged: dict[str, str] = {}  # By the path that it will have, each lies under this name among the pins.
        self.own_proc = os.open("/proc/self/", os.O_PATH)
        namespaces.enter_owner(handles.mount_namespace)
        self.host_view = namespaces.copy_mounts()
        with self.inside():
            with self.opened(paths.INSIDE_STAGING) as staging:
                assert staging is not None
                mounts.bind(handles.mask_folder, staging, read_only=True)
            with self.opened("/dev") as dev:
                assert dev is not None
                self.dev = mounts.clone(dev)
                mounts.set_read_only(self.dev, False)

    @contextmanager
    def inside(self) -> Iterator[None]:
        # Any name may stand for a lazy import, in the standard library too, and here it would load the sandbox's file.
        finders, sys.meta_path = sys.meta_path, []
        try:
            namespaces.enter(self.handles.mount_namespace)
            yield
        finally:
            namespaces.enter(self.host_view)
            sys.meta_path = finders

    def open(self, path: str) -> int:
        for top, name in self.staged.items():
            if paths.is_within(path, top):
                return mounts.open_beneath(self.handles.pins, name + path[len(top) :])
        return mounts.open_beneath(self.handles.root, path)

    @contextmanager
    def opened(self, path: str) -> Iterator[int | None]:
        """None if nothing is there now. Whatever appears later is reported by inotify."""
        try:
            fd = self.open(path)
        except OSError as error:
            if error.errno not in _GONE:
                raise
            yield None
            return
        try:
            yield fd
        except FileNotFoundError:
            pass  # It was replaced between opening and mounting.
        finally:
            os.close(fd)

    def mask(self, path: str) -> None:
        """Reading and writing both fail. /dev/null would swallow writes instead."""
        with self.opened(path) as fd:
            if fd is not None and (found := os.fstat(fd)).st_dev != self.mask_device:
                mounts.bind(self._mask_for(found), fd, read_only=True)

    def freeze(self, path: str) -> None:
        with self.opened(path) as fd:
            if fd is not None and not os.fstatvfs(fd).f_flag & os.ST_RDONLY:
                mounts.bind(fd, fd, read_only=True, recursive=True)

    def pin(self, path: str) -> None:
        """Keep `path` from being renamed or removed.

        The kernel refuses that for a mount point anywhere in the namespace. So the mount goes on
        a hidden second view of it, and renames across it go on working.
        """
        with self.opened(path) as fd:
            if fd is None or self.pinned.get(path) == (found := os.fstat(fd)).st_ino:
                return
            name = os.urandom(8).hex()
            if stat.S_ISDIR(found.st_mode):
                os.mkdir(name, dir_fd=self.handles.pins)
            else:
                os.mknod(name, dir_fd=self.handles.pins)
            for source in (fd, self._mask_for(found)):
                place = mounts.open_beneath(self.handles.pins, name)
                try:
                    mounts.bind(source, place, read_only=True)
                finally:
                    os.close(place)
            self.pinned[path] = found.st_ino

    def file_over(self, path: str, source: str) -> None:
        with self.opened(path) as fd, self.opened(source) as file:
            if fd is not None and file is not None and not self.is_same(path, source):
                mounts.bind(file, fd, read_only=True)

    def is_same(self, path: str, other: str) -> bool:
        with self.opened(path) as fd, self.opened(other) as other_fd:
            return fd is not None and other_fd is not None and os.path.samestat(os.fstat(fd), os.fstat(other_fd))

    def is_read_only(self, path: str) -> bool:
        with self.opened(path) as fd:
            return fd is None or bool(os.fstatvfs(fd).f_flag & os.ST_RDONLY)

    def masked_paths(self) -> set[str]:
        """Where masks lie now."""
        with self.inside(), open(os.open("mountinfo", os.O_RDONLY, dir_fd=self.own_proc), "rb") as table:
            rows = [line.split() for line in table]
        device = f"{os.major(self.mask_device)}:{os.minor(self.mask_device)}".encode()
        masks = (row[4] for row in rows if row[2] == device and row[3] in (b"/file", b"/folder"))
        return {os.fsdecode(re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal[1], 8)]), path)) for path in masks}

    def _mask_for(self, found: os.stat_result) -> int:
        return self.handles.mask_folder if stat.S_ISDIR(found.st_mode) else self.handles.mask_file

    def add_terminal(self, terminal: str) -> None:
        """ttyname() searches /dev for the node, and the sandbox's /dev/pts is not the host's."""
        self.remove_terminal(terminal)
        node = os.open(terminal, os.O_PATH)
        tree = mounts.clone(node)
        os.mknod(_terminal_name(terminal), dir_fd=self.dev)
        with self.inside(), self.opened(f"/dev/{_terminal_name(terminal)}") as place:
            assert place is not None
            mounts.attach(tree, place)
        os.close(node)
        os.close(tree)

    def remove_terminal(self, terminal: str) -> None:
        try:
            os.unlink(_terminal_name(terminal), dir_fd=self.dev)  # From outside, this also unmounts it.
        except FileNotFoundError:
            pass

    def resize(self, sizes: dict[str, int]) -> None:
        with self.inside():
            for path, size in sizes.items():
                with self.opened(path) as fd, suppress(OSError):  # A guard that starts late may find it fuller.
                    if fd is not None:
                        mounts.resize(fd, size)

    def freeze_devices(self) -> None:
        """Root owns the host's device nodes, and could chmod them. They work on a read-only mount."""
        with self.inside():
            for name in ("null", "zero", "full", "random", "urandom", "tty"):
                self.freeze(f"/dev/{name}")


def _terminal_name(terminal: str) -> str:
    return f"ttyp{os.path.basename(terminal)}"
