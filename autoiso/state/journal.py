"""How things stood when a sandbox started. It is on disk, so that a crash does not lose it."""

import fcntl
import json
import os
import time

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.linux.entries import Entry

FORMAT = 1
_CLOCK_REALTIME_COARSE = 5  # the clock that stamps files
_MAX_JOURNAL = 1 << 30


def _folder(project: str) -> str:
    return f"{paths.project_dir(project)}/journals"


class Journal:
    def __init__(self, project: str, name: str) -> None:
        self.project = project
        self.name = name  # of the sandbox's instance
        self.file = f"{_folder(project)}/{name}.json"
        self.started = time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
        self.writable: list[str] = []
        self.roots: set[str] = set()  # folders that hold a repository, or may come to
        self.git_files: dict[str, Entry] = {}  # git's own files, as the person had them
        # Only the host can change these: git directories with a view from the start, by inode, and frozen files, by 0.
        self.covered: dict[str, int] = {}
        self.places: set[str] = set()  # folders whose `host_run` files were learnt
        self.host_run: dict[str, Entry | None] = {}  # see host_run.py
        self._saved = b""

    def lock(self) -> int | None:
        """A descriptor that marks the journal as in use while it is open, or None if it already is."""
        files.make_private_dirs(_folder(self.project))
        fd = os.open(f"{self.file}.lock", os.O_CREAT, 0o600)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(fd)
            return None
        return fd

    def save(self) -> None:
        names = ("started", "writable", "git_files", "covered", "host_run")
        fields = {name: getattr(self, name) for name in names}
        fields |= {"format": FORMAT, "roots": sorted(self.roots), "places": sorted(self.places)}
        if (content := json.dumps(fields).encode()) != self._saved:
            files.write(self.file, content, durable=False)
            self._saved = content

    def load(self) -> bool:
        """False if there is none. A damaged one leaves only its age, by which files are then judged."""
        try:
            if (content := files.read(self.file, _MAX_JOURNAL)) is None:
                return False
            stored = json.loads(content)
            self.started, self.writable, self.roots = stored["started"], stored["writable"], set(stored["roots"])
            self.git_files = {path: Entry(*entry) for path, entry in stored["git_files"].items()}
            self.covered, self.places = dict(stored.get("covered", {})), set(stored["places"])
            self.host_run = {path: entry and Entry(*entry) for path, entry in stored["host_run"].items()}
        except ValueError, KeyError, TypeError, AttributeError, Refusal:
            self.started, self.writable = os.stat(f"{self.file}.lock").st_mtime_ns, [self.project]
        return True

    def relocate(self, moved: Move) -> None:
        self.project = moved(self.project)
        self.file, self._saved = f"{_folder(self.project)}/{self.name}.json", b""
        self.writable = [moved(path) for path in self.writable]
        self.roots, self.places = set(map(moved, self.roots)), set(map(moved, self.places))
        self.git_files = {moved(path): entry for path, entry in self.git_files.items()}
        self.covered = {moved(path): inode for path, inode in self.covered.items()}
        self.host_run = {moved(path): entry for path, entry in self.host_run.items()}

    def close(self) -> None:
        """Nothing is owed any more, but the lock stays with its holder."""
        files.remove(self.file)
        self._saved = b""

    def begin_again(self) -> None:
        self.started = time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
        self.git_files, self.places = {}, set()

    def remove(self) -> None:
        files.remove(self.file)
        files.remove(f"{self.file}.lock")

    def is_writable(self, path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in self.writable)

    def is_covered(self, path: str) -> bool:
        if self.covered.get(path) == 0:
            return True
        try:
            return any(
                self.covered[step] == os.lstat(step).st_ino for step in paths.lineage(path) if step in self.covered
            )
        except OSError:
            return False

    def predates(self, *items: str) -> bool:
        """Nothing can set back the time at which an inode last changed."""
        try:
            return all(os.lstat(path).st_ctime_ns < self.started for path in items)
        except OSError:
            return False

    @classmethod
    def all(cls, project: str) -> list[Journal]:
        names = files.names(_folder(project))
        return [cls(project, name.removesuffix(".json.lock")) for name in names if name.endswith(".json.lock")]
