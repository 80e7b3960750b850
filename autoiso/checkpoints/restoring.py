"""Putting a project back as a checkpoint has it. No link is followed, and each step can be repeated."""

import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress

from autoiso.base import paths
from autoiso.checkpoints import snapshot
from autoiso.checkpoints.difference import Difference, RefChange
from autoiso.checkpoints.snapshot import Change, Entry
from autoiso.guard.git.sweep import Sweep
from autoiso.linux import entries, process, walk
from autoiso.linux.folders import HeldFolder
from autoiso.state.journal import Journal

# A git directory counts as gone until it has one of these, so they come last.
_LAST = ("config", "gitdir")


class Restoring:
    def __init__(self, difference: Difference) -> None:
        self.difference = difference
        self.place = difference.place
        self.root = HeldFolder(os.open("/", os.O_PATH))
        self.modes: dict[str, int] = {}  # Each of these folders gets its mode at the end.
        self.moved: dict[str, str] = {}  # No checkpoint has these, so they were moved out of the way.

    def _real(self, path: str) -> str:
        return snapshot.on_host(self.place, path)

    def open_files(self) -> list[str]:
        """A program that has one of these open goes on with the version that is replaced."""
        changed = {self._real(each.path) for each in self.difference.files if each.after and not each.after.is_folder}
        return sorted(changed & process.open_files()) if changed else []

    def run(self) -> None:
        found = self.difference
        changes = sorted([*found.files, *found.of_git], key=lambda change: change.path.split("/"))
        # A checkpoint may hold what a sandbox planted in a repository. The journal has it swept even after a crash.
        journal = Journal(self.place.project, f"undo-{os.urandom(4).hex()}")
        journal.writable = list(snapshot.tops(self.place).values())
        journal.roots = {os.path.dirname(self._real(each.path)) for each in changes if _starts_repository(each)}
        journal.roots |= {self._real(git_dir) for git_dir in found.remade}
        lock = journal.lock() if journal.roots else None
        if lock:
            journal.save()
        try:
            for change in changes:
                self._open_folders_above(self._real(change.path))
            for change in reversed(changes):
                self._clear(change)
            for change in sorted(
                changes,
                key=lambda each: os.path.basename(each.path) in _LAST and not (each.before and each.before.is_folder),
            ):
                if change.before:
                    self._put(self._real(change.path), change.before)
            self._restore_refs(found.refs)
        finally:
            for folder in sorted(self.modes, reverse=True):
                with suppress(OSError):
                    self._set_mode(folder, self.modes[folder])
        if lock:
            sweep = Sweep(journal, found.scratch)
            for root in sorted(journal.roots):
                sweep.folder(root)
            journal.remove()
            os.close(lock)
        if found.git_dirs:
            _reset_view(self.place.project, any(head.before.startswith("ref: ") for head in found.heads()))
        # The view hides these from a sandbox that has removed them, until they change.
        for file in (f"{git_dir}/{name}" for git_dir in found.git_dirs for name in ("HEAD", "info/exclude")):
            with suppress(OSError), self.root.entry(self._real(file)) as name:
                os.utime(name, follow_symlinks=False)

    def _set_mode(self, real: str, mode: int) -> None:
        fd = self.root.open(real, os.O_PATH | os.O_DIRECTORY)
        try:
            os.chmod(f"/proc/self/fd/{fd}", stat.S_IMODE(mode))
        finally:
            os.close(fd)

    def _open_folders_above(self, real: str) -> None:
        if os.path.dirname(real) in self.modes:
            return
        for folder in reversed(paths.lineage(real)[1:]):
            if snapshot.in_snapshot(self.place, folder) and folder not in self.modes:
                status = self.root.status(folder)
                if status and stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 != 0o700:
                    self.modes[folder] = status.st_mode
                    self._set_mode(folder, status.st_mode | 0o700)

    def _clear(self, change: Change) -> None:
        """Takes away what is there now, unless it can be replaced in one step."""
        real, before, after = self._real(change.path), change.before, change.after
        if after is None or self.root.status(real) is None:
            return
        if after.content is None:
            self._move_away(real)
        elif not after.is_folder:
            if before is None or before.is_folder:
                self.root.unlink(real)
        elif before is None or not before.is_folder:
            try:
                self.root.rmdir(real)
            except OSError:  # It still holds something that no checkpoint has, such as an ignored folder.
                if before:
                    self._move_away(real)

    def _move_away(self, real: str) -> None:
        kept = f"{paths.project_dir(self.place.project)}/set-aside/undo-{time.time_ns()}/{os.path.basename(real)}"
        with suppress(OSError):
            self._set_mode(real, 0o700)
        with suppress(OSError), self.root.entry(real) as name:
            if stat.S_ISREG(os.lstat(name).st_mode) and not os.access(name, os.R_OK):
                os.chmod(name, 0o600, follow_symlinks=False)
        entries.move(real, kept)
        self.modes.pop(real, None)
        self.moved[real] = kept

    def _put(self, real: str, entry: Entry) -> None:
        if entry.is_folder:
            status = self.root.status(real)
            if status and not stat.S_ISDIR(status.st_mode):
                self.root.unlink(real)  # A socket or a FIFO holds nothing.
            with suppress(FileExistsError):
                self.root.mkdir(real, 0o700)
            self._set_mode(real, 0o700)
            self.modes[real] = entry.mode
        elif entry.is_link:
            with self.root.entry(draft := _draft_for(real)) as name:
                os.symlink(entry.content or "", name)
            self.root.rename(draft, real)
        else:
            self._write(real, self.difference.old.store.chunks(entry.content or ""), entry.mode)

    def _write(self, real: str, chunks: Iterable[bytes], mode: int) -> None:
        draft = _draft_for(real)
        try:
            with open(self.root.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fchmod(file.fileno(), mode & 0o777)
            self.root.rename(draft, real)
        except BaseException:
            with suppress(OSError):
                self.root.unlink(draft)
            raise

    def _restore_refs(self, refs: list[RefChange]) -> None:
        """Each is written by itself, so that the other worktrees' branches stay."""
        unwanted = [ref for ref in refs if not ref.before]
        for git_dir in {ref.git_dir for ref in unwanted}:
            names = {ref.name for ref in unwanted if ref.git_dir == git_dir}
            packed = os.fsdecode(self.root.read(file := self._real(f"{git_dir}/packed-refs"), 1 << 31))
            rows = re.findall(r"(?m)^((?:\S+ (refs/.+)|.+)\n(?:\^.+\n)?)", packed)
            if (kept := "".join(row for row, name in rows if name not in names)) != packed:
                self._write(file, [os.fsencode(kept)], 0o644)
        for ref in unwanted:
            for name in (ref.name, f"logs/{ref.name}"):
                with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                    self.root.unlink(self._real(f"{ref.git_dir}/{name}"))
        for ref in refs:
            if ref.before:
                real = self._real(f"{ref.git_dir}/{ref.name}")
                self.root.make_parents(real.lstrip("/"))
                if (status := self.root.status(real)) and stat.S_ISDIR(status.st_mode):
                    with self.root.entry(real) as name:
                        walk.remove_tree(name)  # Its refs have just been removed.
                self._write(real, [os.fsencode(f"{ref.before}\n")], 0o644)


def _draft_for(real: str) -> str:
    """git takes no name with this ending for a ref."""
    return f"{os.path.dirname(real)}/.autoiso-{os.urandom(4).hex()}.lock"


def _starts_repository(change: Change) -> bool:
    name = os.path.basename(change.path)
    return change.before is not None and (
        name == ".git" or (name == "HEAD" and "/.git/" not in change.path and not change.path.startswith(snapshot.GIT))
    )


def _reset_view(project: str, ends_rebase: bool) -> None:
    """The view of git remembers, by a FIFO, that the sandbox has removed the host's config or a hook."""
    for folder in walk.walk(paths.real(paths.private_git_dir(project))):
        for name in ("rebase-merge", "rebase-apply", "sequencer") if ends_rebase and folder.depth == 1 else ():
            if folder.entries.pop(name, False):
                walk.remove_tree(f"{folder.path}/{name}")
        for path in (f"{folder.path}/{name}" for name in folder.entries):
            with suppress(OSError), entries.reach(path) as name:
                if stat.S_ISFIFO(os.lstat(name).st_mode):
                    os.unlink(name)
