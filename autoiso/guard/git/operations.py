"""The calls of libfuse, as mfusepy passes them, turned into calls of a view. The caller holds `turn` for each."""

import errno
import os
import re
import stat
import threading
from contextlib import suppress
from typing import Any, NamedTuple

import mfusepy

from autoiso.guard.git.routes import Route
from autoiso.guard.git.unlinker import Unlinker
from autoiso.guard.git.view import GitView, writes
from autoiso.linux import helpers
from autoiso.linux.folders import error

# The kernel may remember a name for this long. It asks afresh for a status, and for a name that was missing.
_NAME_SECONDS = 0.2
# A larger file is kept in the kernel's cache for as long as it does not change.
_SMALL_FILE = 1 << 16
_MAX_REMEMBERED = 10_000
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
_SET_ASIDE_BY_LIBFUSE = "/.fuse_hidden"
# git maps these into memory, and replaces them under the same name.
_MAPPED = re.compile(r"index|packed-refs|objects/info/commit-graph|objects/pack/multi-pack-index")
# The waiting call may itself hold what the unlinker needs, so it gives way early the first time.
_FIRST_WAIT_SECONDS, _LATER_WAIT_SECONDS = 0.05, 1


class _Open(NamedTuple):
    path: str
    is_writer: bool


def _caller() -> int:
    pid: int = mfusepy.fuse_get_context()[2]
    return pid


class Operations:
    def __init__(self, view: GitView, mount: int, unlinker: Unlinker) -> None:
        self.view = view
        self.mount = mount
        self.unlinker = unlinker
        self.owner = {"st_uid": os.getuid(), "st_gid": os.getgid()}
        self.opened: dict[int, _Open] = {}
        self.versions: dict[str, tuple[int, int, int]] = {}
        self.just_opened: dict[tuple[str, int], int] = {}
        self.turn = threading.Condition()
        self.mapped: dict[int, int] = {}  # This has the inode of each open file that git may have mapped.
        self.being_forgotten: set[str] = set()
        self.gave_way: set[int] = set()

    def init_with_config(self, connection: Any, config: Any) -> None:
        config.entry_timeout, config.attr_timeout, config.negative_timeout = _NAME_SECONDS, 0, 0
        config.use_ino = 1  # git tells by the inode that a file was replaced.

    def _descriptor_for(self, path: str) -> int | None:
        return next((fd for fd, each in self.opened.items() if each.path == path), None)

    def _status(self, path: str, info: Any) -> os.stat_result | None:
        if info:
            return os.fstat(info.fh)
        if _SET_ASIDE_BY_LIBFUSE in path:
            fd = self._descriptor_for(path)
            return None if fd is None else os.fstat(fd)
        # fstat arrives without its descriptor, and the host may have replaced the file since it was opened.
        # So until its opener reads or closes it, that process is told of the file that it holds.
        if self.just_opened and (fd := self.just_opened.get((path, _caller()))):
            return os.fstat(fd)
        return self._current_status(path)

    def _current_status(self, path: str) -> os.stat_result | None:
        found = self.view.status(self.view.locate(path))
        if found and (old := self._replaced_while_open(path, found)):
            if _caller() == self.unlinker.pid:
                return os.fstat(old)
            self._make_way_for_new_file(path)
            found = self.view.status(self.view.locate(path))
            if found and self._replaced_while_open(path, found):
                raise error(errno.ESTALE)
        return found

    def _replaced_while_open(self, path: str, current: os.stat_result) -> int | None:
        older = (fd for fd, inode in self.mapped.items() if inode != current.st_ino)
        return next((fd for fd in older if self.opened[fd].path == path), None)

    def _make_way_for_new_file(self, path: str) -> None:
        """After ESTALE the kernel looks the name up again."""
        if path not in self.being_forgotten:
            self.being_forgotten.add(path)
            helpers.start_thread("unlinker", lambda: self._forget_name(path))
        caller = _caller()
        seconds = _LATER_WAIT_SECONDS if caller in self.gave_way else _FIRST_WAIT_SECONDS
        self.gave_way.add(caller)
        if not self.turn.wait_for(lambda: path not in self.being_forgotten, seconds):
            raise error(errno.ESTALE)

    def _forget_name(self, path: str) -> None:
        self.unlinker.unlink(self.mount, path)
        with self.turn:
            self.being_forgotten.discard(path)
            self.gave_way.clear()
            self.turn.notify_all()

    def getattr(self, path: str, info: Any = None) -> dict[str, int]:
        found = self._status(path, info)
        if found is None:
            raise error(errno.ENOENT)
        return {
            "st_mode": found.st_mode,
            "st_ino": found.st_ino,
            "st_nlink": 1,
            "st_size": found.st_size,
            "st_blocks": found.st_blocks,
            "st_mtime": found.st_mtime_ns,
            "st_ctime": found.st_ctime_ns,
            **self.owner,
        }

    def access(self, path: str, mode: int) -> None:
        found = self.view.status(self.view.locate(path))
        if found is None:
            raise error(errno.ENOENT)
        if mode & ~(found.st_mode >> 6):
            raise error(errno.EACCES)

    def statfs(self, path: str) -> dict[str, int]:
        found = os.fstatvfs(self.view.host.fd)
        return {name: getattr(found, name) for name in dir(found) if name.startswith("f_")}

    def readdir(self, path: str, handle: int) -> list[tuple[str, dict[str, int], int]]:
        listed = [(".", None), ("..", None), *self.view.listing(path)]
        # With `use_ino`, an entry whose inode is zero is left out.
        return [(name, {"st_ino": 1, "st_mode": found.st_mode if found else 0}, 0) for name, found in listed]

    def readlink(self, path: str) -> str:
        return self.view.readlink(self.view.locate(path))

    def open(self, path: str, info: Any) -> None:
        try:
            self._open(path, info, 0)
        except FileNotFoundError:
            raise error(errno.ESTALE) from None  # The kernel then looks the name up again, and may create it.

    def create(self, path: str, mode: int, info: Any) -> None:
        info.flags |= os.O_CREAT
        self._open(path, info, mode)

    def _open(self, path: str, info: Any, mode: int) -> None:
        place = self.view.locate(path)
        fd = self.view.open(place, info.flags, mode)
        found, is_writer = os.fstat(fd), writes(info.flags)
        if not is_writer and _MAPPED.fullmatch(place.name):
            if self._replaced_while_open(path, found):
                os.close(fd)
                raise error(errno.ESTALE)
            self.mapped[fd] = found.st_ino
        elif not is_writer:
            info.noflush = True  # This saves a round trip.
        self.opened[fd] = _Open(path, is_writer)
        info.fh = fd
        if is_writer or found.st_size <= _SMALL_FILE:
            # The host may change its files at any moment. A private one may be a database, which needs the cache.
            info.direct_io = place.route is not Route.PRIVATE or place.name.startswith("config")
        else:
            version = (found.st_ino, found.st_size, found.st_mtime_ns)
            info.keep_cache = self.versions.get(path) == version
            if len(self.versions) > _MAX_REMEMBERED:
                self.versions.clear()
            self.versions[path] = version
        if not is_writer:
            self.just_opened[path, _caller()] = fd

    def read(self, path: str, size: int, offset: int, info: Any) -> bytes:
        self._forget_opener(info.fh)
        return os.pread(info.fh, size, offset)

    def _forget_opener(self, handle: int) -> None:
        self.just_opened = {key: fd for key, fd in self.just_opened.items() if fd != handle}

    def write(self, path: str, data: bytes, offset: int, info: Any) -> int:
        return os.pwrite(info.fh, data, offset)

    def fsync(self, path: str, data_only: int, info: Any) -> None:
        os.fsync(info.fh)

    def flush(self, path: str, info: Any) -> None:
        self._forget_opener(info.fh)
        if self.opened[info.fh].is_writer:
            self.view.after_writing(self.view.locate(self.opened[info.fh].path), is_closed=False)

    def release(self, path: str, info: Any) -> None:
        closed = self.opened.pop(info.fh)
        self.mapped.pop(info.fh, None)
        self._forget_opener(info.fh)
        os.close(info.fh)
        if closed.is_writer and closed not in self.opened.values():
            self.view.after_writing(self.view.locate(closed.path), is_closed=True)

    def truncate(self, path: str, length: int, info: Any = None) -> None:
        place = self.view.locate(path)
        fd = self.view.open(place, os.O_WRONLY)
        try:
            os.ftruncate(fd, length)
        finally:
            os.close(fd)
            if _Open(path, True) not in self.opened.values():
                try:
                    self.view.after_writing(place, is_closed=False)
                finally:
                    self.view.after_writing(place, is_closed=True)

    def mkdir(self, path: str, mode: int) -> None:
        self.view.mkdir(self.view.locate(path), mode)

    def rmdir(self, path: str) -> None:
        self.view.rmdir(path)

    def symlink(self, path: str, target: str) -> None:
        self.view.symlink(self.view.locate(path), target)

    def link(self, path: str, existing: str) -> None:
        raise error(errno.EPERM)  # git then renames instead.

    def unlink(self, path: str) -> None:
        if _SET_ASIDE_BY_LIBFUSE not in path and _caller() != self.unlinker.pid:
            self.view.unlink(self.view.locate(path))
            self.just_opened = {key: fd for key, fd in self.just_opened.items() if key[0] != path}

    def rename(self, old: str, new: str) -> None:
        if _SET_ASIDE_BY_LIBFUSE not in new:
            self.view.rename(self.view.locate(old), self.view.locate(new))
        elif not self._is_being_replaced(old):
            self.unlink(old)
        self.opened |= {fd: each._replace(path=new) for fd, each in self.opened.items() if each.path == old}
        self.just_opened = {key: fd for key, fd in self.just_opened.items() if key[0] not in (old, new)}

    def _is_being_replaced(self, path: str) -> bool:
        """libfuse renames an open file away both to remove it and to replace it.

        In the second case git has the new content ready beside it, and the host must never find the file missing.
        """
        with suppress(OSError):
            for suffix in (".lock", ".new"):
                if (found := self.view.status(self.view.locate(path + suffix))) and found.st_size:
                    return True
        return False

    def chmod(self, path: str, mode: int) -> None:
        place = self.view.locate(path)
        if (now := self.view.status(place)) and stat.S_IMODE(now.st_mode) == stat.S_IMODE(mode):
            return  # A copy of the host's hook would stop following it.
        fd = self.view.open_to_change_status(place)
        try:
            found = os.fstat(fd)
            # The host's git passes over a repository that it cannot read.
            least = 0o700 if stat.S_ISDIR(found.st_mode) else 0 if place.route is Route.PRIVATE else 0o400
            if not stat.S_ISLNK(found.st_mode):
                os.chmod(f"/proc/self/fd/{fd}", mode & 0o2777 | least)
        finally:
            os.close(fd)

    def chown(self, path: str, uid: int, gid: int) -> None:
        if uid not in (-1, os.getuid()) or gid not in (-1, os.getgid()):
            raise error(errno.EPERM)

    def utimens(self, path: str, times: tuple[int, int] | None) -> None:
        fd = self.view.open_to_change_status(self.view.locate(path))
        try:
            found = os.fstat(fd)
            if stat.S_ISLNK(found.st_mode) or (times and times[1] == _UTIME_OMIT):
                return
            if times is None or times[1] == _UTIME_NOW:
                os.utime(f"/proc/self/fd/{fd}")
            else:
                os.utime(f"/proc/self/fd/{fd}", ns=(found.st_atime_ns, times[1]))
        finally:
            os.close(fd)
