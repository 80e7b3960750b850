"""The private files of a git view. The host's show through until the sandbox changes or removes them."""

import errno
import os
import stat
from contextlib import suppress

from autoiso.base import paths
from autoiso.guard.git.routes import CONFIGS, Place
from autoiso.linux import walk
from autoiso.linux.folders import HeldFolder, error, in_memory
lazy from autoiso.home.secrets import blanking

# Ending a rebase inside must end it on the host too. Removing a step cannot make the host run one.
_REMOVED_ON_BOTH_SIDES = ("rebase-merge", "rebase-apply", "sequencer")


def _marks_removal(found: os.stat_result) -> bool:
    """A sandbox cannot make a FIFO in the view, so one stands for a file of the host's that it has removed."""
    return stat.S_ISFIFO(found.st_mode)


class Overlay:
    def __init__(self, top: str, host: HeldFolder, store: HeldFolder) -> None:
        self.top = top
        self.host = host
        self.store = store
        self.hooks: dict[str, tuple[int, int | None]] = {}  # This has the stamp of each, and its blanked copy.

    def own(self, place: Place) -> str:
        """Its path in the store."""
        return f"{paths.digest(f'{self.top}/{place.git_dir}'.rstrip('/'))}/{place.name}".rstrip("/")

    def _of_the_host(self, place: Place) -> os.stat_result | None:
        found = self.host.status(place.path)
        # Config files, their locks and their backups may hold tokens.
        may_hold_secrets = place.name.startswith("config") or "credentials" in place.name.rpartition("/")[2]
        return None if found and may_hold_secrets and not stat.S_ISLNK(found.st_mode) else found

    def status(self, place: Place) -> os.stat_result | None:
        if found := self.store.status(self.own(place)):
            return None if _marks_removal(found) else found
        found = self._of_the_host(place)
        return found if found is None or (blanked := self._blanked_hook(place, found)) is None else os.fstat(blanked)

    def _blanked_hook(self, place: Place, found: os.stat_result) -> int | None:
        if not place.name.startswith("hooks/") or place.name.endswith(".sample") or not stat.S_ISREG(found.st_mode):
            return None
        stamp, copy = self.hooks.get(place.path, (0, None))
        if stamp != found.st_ctime_ns:
            if copy is not None:
                os.close(copy)
            content = self.host.read(place.path, found.st_size + 1)
            blanked = content if b"\0" in content else blanking.blank(content, place.name).content
            copy = None if blanked == content else in_memory(blanked, stat.S_IMODE(found.st_mode))
            self.hooks[place.path] = found.st_ctime_ns, copy
        return copy

    def open_to_read(self, place: Place) -> int:
        folder, path = self.holder(place)
        fd = folder.open(path, os.O_RDONLY)
        if folder is self.store or (blanked := self._blanked_hook(place, os.fstat(fd))) is None:
            return fd
        os.close(fd)
        return os.open(f"/proc/self/fd/{blanked}", os.O_RDONLY)

    def names(self, place: Place) -> list[str]:
        return self.store.listing(self.own(place))

    def holder(self, place: Place) -> tuple[HeldFolder, str]:
        if self.status(place) is None:
            raise error(errno.ENOENT)
        own = self.own(place)
        return (self.store, own) if self.store.status(own) else (self.host, place.path)

    def prepare(self, place: Place) -> str:
        """Makes room for something new, and returns its path in the store."""
        own = self.own(place)
        self.store.make_parents(own)
        if (found := self.store.status(own)) and _marks_removal(found):
            self.store.unlink(own)
        return own

    def make_own(self, place: Place) -> str:
        """Copies the host's file, if that is what shows, and returns the path in the store."""
        found, own = self.status(place), self.prepare(place)
        if found is None or self.store.status(own):
            return own
        if stat.S_ISDIR(found.st_mode):
            self.store.mkdir(own, stat.S_IMODE(found.st_mode))
        elif stat.S_ISLNK(found.st_mode):
            with self.host.entry(place.path) as link, self.store.entry(own) as copy:
                os.symlink(os.readlink(link), copy)
        else:
            with open(self.open_to_read(place), "rb") as file:
                self.store.copy(file.fileno(), own)
        return own

    def mkdir(self, place: Place, mode: int) -> None:
        own = self.prepare(place)
        self.store.mkdir(own, mode)
        for name in self.host.listing(place.path):
            self._mark_removed(f"{own}/{name}")

    def remove(self, place: Place) -> None:
        """The caller has seen to it that a folder looks empty."""
        own = self.own(place)
        self.discard(place)
        on_host = self.host.status(place.path)
        if on_host and place.name.partition("/")[0] in _REMOVED_ON_BOTH_SIDES:
            (self.host.rmdir if stat.S_ISDIR(on_host.st_mode) else self.host.unlink)(place.path)
        elif self._of_the_host(place) or (on_host and place.name in CONFIGS):
            self.store.make_parents(own)
            self._mark_removed(own)

    def discard(self, place: Place) -> None:
        """Drops what the store has there."""
        with suppress(FileNotFoundError), self.store.entry(self.own(place)) as name:
            if stat.S_ISDIR(os.lstat(name).st_mode):
                walk.remove_tree(name)
            else:
                os.unlink(name)

    def rename(self, old: Place, new: Place) -> None:
        found = self.status(old)
        if found is None:
            raise error(errno.ENOENT)
        if stat.S_ISDIR(found.st_mode) and (self.host.status(old.path) or self.host.status(new.path)):
            raise error(errno.EXDEV)  # `mv` then copies.
        self.store.rename(self.make_own(old), self.prepare(new))
        if self._of_the_host(old):
            self.remove(old)

    def _mark_removed(self, own: str) -> None:
        with self.store.entry(own) as name:
            os.mkfifo(name, 0o600)
