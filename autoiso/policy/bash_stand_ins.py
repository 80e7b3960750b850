"""The file system that a bash marker sees: the system, and empty stand-ins for whatever else it looks up."""

import os
import stat

from autoiso.base import files, paths
from autoiso.bubblewrap import system
from autoiso.bubblewrap.view import Kind, Mount, View

DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")
SCRATCH = f"{paths.INSIDE}/tmp"


class StandIns:
    """A folder that becomes the sandbox's root. It is read-only there, so only this class puts links in it."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.system = View()
        system.add_system(self.system)
        self.folders = {"/"}
        files.make_private_dirs(root + SCRATCH)

    def mounts(self, marker: str, script_file: str) -> list[Mount]:
        shown = [mount for mount in self.system.mounts() if mount.kind == Kind.READ_ONLY]
        for path in [*self.system.by_path, os.path.dirname(marker)]:
            self.add(path)
        if not self.system.shows_host(marker):
            os.mknod(self.root + marker)
        return [
            Mount(Kind.SUPPLIED, "/", "stand-ins", self.root),
            Mount(Kind.PROC, "/proc", "the sandbox's own"),
            # A plain bind shows the names and types of devices, and lets none be opened.
            Mount(Kind.READ_ONLY, "/dev", "device names", "/dev"),
            Mount(Kind.SUPPLIED, "/dev/shm", "stand-ins", f"{self.root}/dev/shm"),
            *(Mount(Kind.DEVICE, path, "system", path) for path in DEVICES),
            *shown,
            Mount(Kind.SCRATCH, SCRATCH, "here-documents"),
            Mount(Kind.SUPPLIED, marker, "the marker", script_file),
        ]

    def add(self, path: str) -> None:
        """Makes stand-ins for a path whose folders are real, as far as the host has it."""
        for step in reversed(paths.lineage(path)):
            if step not in self.folders and not self._add_entry(step):
                return

    def add_children(self, folder: str) -> None:
        if folder in self.folders and not self.system.shows_host(folder):
            try:
                names = os.listdir(folder)
            except OSError:
                return
            for name in names:
                self._add_entry(os.path.join(folder, name))

    def _add_entry(self, path: str) -> bool:
        """Returns whether the stand-in is a folder. Nothing is ever made below a link."""
        stand_in = self.root + path
        try:
            status = os.lstat(path)
            text = os.readlink(path) if stat.S_ISLNK(status.st_mode) else ""
        except OSError:
            return False
        if not os.path.lexists(stand_in):
            if text:
                os.symlink(text, stand_in)
            elif stat.S_ISDIR(status.st_mode):
                os.mkdir(stand_in)
            elif stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                os.mknod(stand_in, status.st_mode)
            else:
                os.mknod(stand_in)
                os.truncate(stand_in, status.st_size)
                os.utime(stand_in, ns=(status.st_atime_ns, status.st_mtime_ns))
                os.chmod(stand_in, status.st_mode & 0o777)
        if not stat.S_ISDIR(os.lstat(stand_in).st_mode):
            return False
        self.folders.add(path)
        return True
