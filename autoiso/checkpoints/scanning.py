"""Reading a project into the store. A sandbox may be changing it, so nothing is reached through a link."""

import marshal
import os
import stat
import time
from collections.abc import Callable
from typing import NamedTuple

from autoiso.checkpoints import snapshot
from autoiso.checkpoints.ignoring import Ignoring
from autoiso.checkpoints.snapshot import Entry, Node
from autoiso.checkpoints.store import CHUNK, Store, digest
from autoiso.linux import walk
from autoiso.linux.folders import HeldFolder

MAX_ENTRIES = 1_000_000
MAX_FILE, MAX_IGNORED_FILE = 200_000_000, 20_000_000
_COST_OF_AN_ENTRY = 200
# A file may change again within one tick of the clock that stamps it.
_TICK_NANOSECONDS = 10_000_000


class Dirty(NamedTuple):
    """Where something has changed since the last scan."""

    folders: set[str]
    trees: set[str]  # Everything below these counts too.


EVERYTHING = Dirty(set(), {snapshot.TREE, snapshot.GIT})


class _Folder:
    def __init__(self, path: str, previous: Node) -> None:
        self.path = path
        self.previous = previous
        self.signature = previous.signature
        self.files: dict[str, Entry] | None = None  # It is None while the previous table still fits.
        self.folders = dict(previous.folders)
        self.left_out = dict(previous.left_out)


class Scan:
    def __init__(self, store: Store, room: int, scratch: str) -> None:
        """It stores about `room` bytes at most, small files first."""
        self.store = store
        self.room = room
        self.root = HeldFolder(os.open("/", os.O_PATH))
        self.ignoring = Ignoring(store.place.project, scratch)
        self.before_listing: Callable[[str], None] = lambda _: None
        self.on_progress: Callable[[int, int], None] = lambda *_: None
        self.entries = 0
        self.unread: list[tuple[int, _Folder, str]] = []
        self.is_short_of_room = False
        self.vanished = 0

    def run(self, previous_root: str, dirty: Dirty) -> str:
        try:
            visited = self._visit(previous_root, dirty)
            self.unread.sort(key=lambda each: each[0])
            for done, (_, folder, name) in enumerate(self.unread):
                self.on_progress(done, len(self.unread))
                self._read(folder, name)
            return self._write(visited)
        finally:
            os.close(self.root.fd)

    def _real(self, path: str) -> str:
        return snapshot.on_host(self.store.place, path)

    def _visit(self, previous_root: str, dirty: Dirty) -> list[_Folder]:
        on_the_way = set()
        for path in dirty.folders | dirty.trees:
            while path and path not in on_the_way:
                on_the_way.add(path)
                path = path.rpartition("/")[0]
        top = _Folder("", snapshot.get_node(self.store, previous_root))
        tops = snapshot.tops(self.store.place)
        top.folders = {
            name: Entry(os.lstat(real).st_mode, content="") for name, real in tops.items() if os.path.isdir(real)
        }
        visited, waiting = [], [(top, False)]
        while waiting:
            folder, is_all_dirty = waiting.pop()
            visited.append(folder)
            for name, entry in folder.folders.items():
                path, earlier = f"{folder.path}/{name}".lstrip("/"), folder.previous.folders.get(name)
                node = earlier.content if earlier else None
                is_dirty = is_all_dirty or path in dirty.trees or not node
                if entry.content is None:
                    continue
                folder.folders[name] = Entry(entry.mode, earlier.size if earlier else 0, node)
                if is_dirty or path in on_the_way:
                    inner = _Folder(path, snapshot.get_node(self.store, node))
                    if (is_dirty or path in dirty.folders) and (problem := self._list(inner)):
                        folder.folders[name], folder.left_out[name] = Entry(entry.mode), problem
                    else:
                        folder.left_out.pop(name, None)
                        waiting.append((inner, is_dirty))
        return visited

    def _list(self, folder: _Folder) -> str:
        """Returns why it cannot be kept, or ""."""
        real = self._real(folder.path)
        if len(os.fsencode(real)) > walk.MAX_PATH:
            return "it lies too deep"
        self.before_listing(real)
        try:
            found = _statuses(self.root.open(real, os.O_RDONLY | os.O_DIRECTORY), MAX_ENTRIES - self.entries)
        except walk.TooLarge:
            return f"the project has over {MAX_ENTRIES:,} files"
        except OSError as error:
            return f"it cannot be read: {error.strerror}"
        self.entries += len(found)
        others = [each for each in found if not stat.S_ISDIR(each[1])]
        is_settled = max([each[3] for each in others], default=0) < time.time_ns() - _TICK_NANOSECONDS
        folder.signature = digest(marshal.dumps(others, 2)) if is_settled else ""
        if not folder.signature or folder.signature != folder.previous.signature:
            self._compare_files(folder, others)
        folder.folders = {name: self._subfolder(folder, name, mode) for name, mode, *_ in found if stat.S_ISDIR(mode)}
        return ""

    def _subfolder(self, folder: _Folder, name: str, mode: int) -> Entry:
        """A folder that has been kept stays so, whatever a sandbox then writes into an ignore file."""
        path, earlier = f"{folder.path}/{name}", folder.previous.folders.get(name)
        is_kept = bool(earlier and earlier.content) or is_of_git(path) or not self.ignoring.leaves_out(self._real(path))
        return Entry(mode, content="" if is_kept else None)

    def _compare_files(self, folder: _Folder, found: list[tuple[str, int, int, int, int]]) -> None:
        earlier, now = snapshot.get_files(self.store, folder.previous.files), time.time_ns()
        folder.files, folder.left_out = {}, {}
        for name, mode, size, changed, inode in found:
            stamp = f"{changed} {inode}" if changed < now - _TICK_NANOSECONDS else ""
            if stamp and (entry := earlier.get(name)) and entry.stamp == stamp and entry.content is not None:
                folder.files[name] = entry
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                folder.files[name] = Entry(mode, size, None, stamp)
                self.unread.append((size, folder, name))

    def _read(self, folder: _Folder, name: str) -> None:
        assert folder.files
        entry, path = folder.files[name], f"{folder.path}/{name}"
        real = self._real(path)
        is_large = entry.size > MAX_IGNORED_FILE and not is_of_git(path)
        if is_large and (entry.size > MAX_FILE or self.ignoring.is_ignored(real)):
            folder.left_out[name] = f"it has {entry.size / 1e6:,.0f} MB"
            return
        if entry.size + _COST_OF_AN_ENTRY > self.room:
            folder.left_out[name], folder.signature, self.is_short_of_room = "there is no room for it", "", True
            return
        try:
            content = self._link_text(real) if entry.is_link else self._chunks(real, entry.size)
        except FileNotFoundError:
            del folder.files[name]
            self.vanished += 1
        except OSError as error:
            folder.left_out[name] = f"it cannot be read: {error.strerror}"
        else:
            folder.files[name] = Entry(entry.mode, entry.size, content, entry.stamp)

    def _link_text(self, real: str) -> str:
        with self.root.entry(real) as name:
            return os.readlink(name)

    def _chunks(self, real: str, size: int) -> str:
        fd, names, stored = self.root.open(real, os.O_RDONLY), [], self.store.db.total_changes
        try:
            for offset in range(0, size, CHUNK):
                names.append(self.store.put(os.pread(fd, min(CHUNK, size - offset), offset)))
        finally:
            os.close(fd)
        self.room -= min(size, (self.store.db.total_changes - stored) * CHUNK) + _COST_OF_AN_ENTRY
        return " ".join(names)

    def _write(self, visited: list[_Folder]) -> str:
        """Children come before their parents."""
        by_path, written = {folder.path: folder for folder in visited}, ""
        for folder in reversed(visited):
            table = folder.previous.files if folder.files is None else snapshot.put_files(self.store, folder.files)
            # A folder's size says whether something below it was left out.
            has_left_out = bool(folder.left_out) or any(entry.size for entry in folder.folders.values())
            written = snapshot.put_node(
                self.store, Node(table, folder.signature, folder.folders, folder.left_out, has_left_out)
            )
            if folder.path:
                above, _, name = folder.path.rpartition("/")
                siblings = by_path[above].folders
                siblings[name] = Entry(siblings[name].mode, int(has_left_out), written)
        return written


def is_of_git(path: str) -> bool:
    return "/.git/" in f"{path}/" or f"{path}/".startswith(f"{snapshot.GIT}/")


def _statuses(fd: int, most: int) -> list[tuple[str, int, int, int, int]]:
    """Takes over the descriptor."""
    try:
        names, found = os.listdir(fd), []
        if len(names) > most:
            raise walk.TooLarge
        for name in names:
            try:
                status = os.lstat(name, dir_fd=fd)
            except FileNotFoundError:
                continue
            found.append((name, status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino))
        return found
    finally:
        os.close(fd)
