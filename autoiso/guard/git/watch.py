"""Choosing the repositories of a running sandbox that get a view: those that the host's git may wander into."""

import os
import sys
import time
from collections.abc import Callable

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.guard.git import private, sweep
from autoiso.guard.git.private import PrivateConfig
from autoiso.guard.git.sweep import Sweep
from autoiso.guard.git.views import Views
from autoiso.guard.masks import FREEZE, PIN
from autoiso.guard.watching import Triggers
from autoiso.linux import entries, fuse, inotify, walk
from autoiso.linux.inotify import Event
from autoiso.project import repository

_WRITTEN = inotify.APPEARED | inotify.CLOSE_WRITE | inotify.MODIFY
_OBEYED = ("config", "config.worktree", "commondir", "index")
# At the start, repositories are looked for only this far down. The last sweep covers the rest.
_NEAR_DEPTH, _NEAR_FOLDERS, _COLLECTION_FOLDERS = 2, 500, 10_000
# git makes a repository in a burst, and fails if a mount appears in the middle of one.
_QUIET_SECONDS, _LATEST_SECONDS = 0.05, 0.5


class LiveSweep(Sweep):
    def __init__(self, views: Views, on_config: Callable[[], None], on_tampering: Callable[[str, str], None]) -> None:
        """`on_tampering` takes the cause, and the git directory that was moved, if one was."""
        super().__init__(views.journal, views.scratch)
        self.views = views
        self.on_config = on_config
        self.on_tampering = on_tampering
        self.masks = views.masks
        self.triggers: Triggers[str] = Triggers(self.masks.watcher, _WRITTEN)
        self.lacking = fuse.missing()
        self.exposed: set[str] = set()  # The host's git may run in these folders at any moment.
        self.needs_view = False  # This is true while one of those is looked at.
        self.may_mount = True
        self.named: set[str] = set()  # An index names these folders, so the host's `git status` runs git in them.
        self.watched: set[str] = set()
        self.rules: list[tuple[str, str]] = []  # These wait until the views are served, since a mask touches them.
        self.notices: list[str] = []
        self.pending_roots: set[str] = set()
        self.pending_git_dirs: set[str] = set()
        self.first_pending = 0.0
        self.due: float | None = None  # `look_at_pending` should be called then.

    def start(self, tops: list[str], remembered: list[str], watched: list[str]) -> None:
        """Nothing in the `watched` folders is learnt afresh, since the sandbox may have written it."""
        found = set(remembered)
        for top in tops:
            is_collection = not repository.is_root(top) and not sweep.looks_like_git_dir(top)
            near = [f for f in _near(top, is_collection) if not any(paths.is_within(f, each) for each in watched)]
            found.update(near)
            self.exposed.update([top, *filter(repository.is_root, near)] if is_collection else [top])
            self.on_path(f"{top}/.git", top)
        for root in sorted(found):
            self.folder(root)

    def relocate(self, move: Move) -> None:
        """Every repository is looked at again, since what happened during the move went unseen."""
        self.views.relocate(move)
        self.exposed |= set(map(move, self.exposed))
        self.named |= set(map(move, self.named))
        self.watched = set(map(move, self.watched))
        self.work_trees = {move(git_dir): move(root) for git_dir, root in self.work_trees.items()}
        self.triggers.take_all()
        for root in filter(self.journal.is_writable, self.exposed):
            self.on_path(f"{root}/.git", root)
        self.pending_roots |= self.exposed | set(map(move, self.pending_roots))
        self.look_at_pending()

    def finish_looking(self) -> None:
        self.views.serve()
        rules, self.rules = self.rules, []
        self.masks.apply(rules)

    def folder(self, root: str) -> None:
        outer, self.needs_view = self.needs_view, root in self.exposed
        try:
            super().folder(root)
        finally:
            self.needs_view = outer
        pointer = f"{root}/.git"
        if self.learning and root in self.journal.writable and os.path.lexists(pointer) and not os.path.isdir(pointer):
            self.rules.append((FREEZE, pointer))

    def expose(self, root: str) -> None:
        """The host's git is about to run in `root`."""
        if repository.is_root(root) or sweep.looks_like_git_dir(root):
            self.exposed.add(root)
        self.folder(root)

    def look_below(self, top: str, is_thorough: bool) -> None:
        """Only a repository in which something was planted gets a view, so the others can still be removed."""
        if is_thorough:
            found = []
            for folder in walk.walk(top, sys.maxsize):
                if folder.entries.pop(".git", None) is not None or "HEAD" in folder.entries:
                    found.append(folder.path)
        else:
            found = _near(top, is_collection=False)
        for root in found:
            before = self.ledger.additions
            self.folder(root)
            if self.ledger.additions > before:
                self.expose(root)

    def gitlink(self, path: str, root: str) -> None:
        if root in self.exposed:
            self.exposed.add(paths.real(path))
            self.named.add(paths.real(path))
        super().gitlink(path, root)

    def secure(self, git_dir: str, names: list[str]) -> None:
        if root := self.work_trees.get(git_dir):
            try:
                for name in names:
                    self.gitlink(f"{root}/{name}", root)
            finally:
                self.finish_looking()
            self.journal.save()
        elif self.views.mounted.keys().isdisjoint(paths.lineage(git_dir)):
            raise Refusal("the repository has moved within a writable folder, so its work tree is not watched")

    def on_path(self, path: str, root: str) -> None:
        if root in self.exposed:
            top = next(folder for folder in self.journal.writable if paths.is_within(path, folder))
            self.triggers.add(path, top, root, only_appearing=os.path.isdir(path))

    def on_included(self, path: str) -> None:
        if self.needs_view and os.path.isfile(path) and not self.journal.is_covered(path):
            self.rules.append((FREEZE, path))
            self.journal.covered[path] = 0

    def git_dir(self, git_dir: str) -> None:
        if not self.journal.is_writable(git_dir) or not os.path.isdir(git_dir):
            return
        has_own_settings = self.learning and PrivateConfig(self.journal.project, git_dir).exists()
        if self.needs_view or has_own_settings:
            self.masks.watcher.watch(git_dir, inotify.APPEARED | inotify.CLOSE_WRITE)
            self.watched.add(git_dir)
            if self.lacking:
                self._do_without_view(git_dir)
            elif self.may_mount and self._can_get_view(git_dir):
                self._take_over(git_dir)
                return
        super().git_dir(git_dir)

    def _can_get_view(self, git_dir: str) -> bool:
        if any(map(self.views.has, paths.lineage(git_dir))):
            return False
        if common := repository.common_dir(git_dir):
            self.git_dir(common)
            return False
        # The work tree of a bare repository's owner would disappear under a view of a folder that only looks like one.
        if repository.is_root(git_dir) or not os.path.lexists(f"{git_dir}/config"):
            return False
        return self.learning or not self.masks.is_read_only(git_dir)

    def _take_over(self, git_dir: str) -> None:
        config = f"{git_dir}/config"
        # git could not rename a lock that it took before the mount.
        self.views.mount(git_dir, lambda: None if self.learning else private.wait_for_lock(config, _QUIET_SECONDS))
        self.masks.watcher.watch(os.path.dirname(git_dir), inotify.MOVED_FROM)
        self.is_taking_over = True
        try:
            entry = None if self.learning or self.journal.predates(config) else entries.read(config)
            if entry and entry.is_regular:
                # The sandbox may have the old file open, or under another name.
                private.replace_under_lock(config, entry, entry.data)
            super().git_dir(git_dir)
        finally:
            self.is_taking_over = False
        # The sandbox may have opened a later one before the mount, so that one goes on being swept.
        if self.learning:
            self.journal.covered[git_dir] = os.fstat(self.views.mounted[git_dir].fd).st_ino
            self.rules.append((PIN, os.path.dirname(git_dir)))
            self._note_borrowed_objects(git_dir)
        else:
            self.rules += self.masks.rules_within(git_dir)

    def _do_without_view(self, git_dir: str) -> None:
        if not self.learning:
            return
        notice = f"without {self.lacking}, git's config and hooks are read-only here; see `autoiso doctor`"
        self.notices = [notice]
        self.rules += [(FREEZE, f"{git_dir}/{name}") for name in ("config", "config.worktree", "hooks")]
        named = repository.pointer(f"{git_dir}/gitdir")
        if named and os.path.lexists(named) and not self.masks.view.shows_host(named):
            self.rules.append((FREEZE, git_dir))  # A hidden worktree looks deleted, and git would prune it.

    def _note_borrowed_objects(self, git_dir: str) -> None:
        alternates = entries.read(f"{git_dir}/objects/info/alternates")
        for line in alternates.content.splitlines() if alternates else ():
            folder = paths.real(os.path.join(f"{git_dir}/objects", line.replace("\0", "")))
            if os.path.isdir(folder) and not self.masks.view.shows_host(folder):
                self.notices.append(f"git borrows objects from a hidden folder; grant it: autoiso allow {folder}")

    def is_disturbed_by(self, events: list[Event]) -> bool:
        return bool(self.triggers.fired(events)) or any(
            event.mask & inotify.OVERFLOW
            or event.path in self.views.mounted
            or (event.folder in self.watched and event.name in _OBEYED and event.name != "index")
            for event in events
        )

    def on_events(self, events: list[Event]) -> None:
        was_idle = not self.pending_roots and not self.pending_git_dirs
        roots = self.triggers.fired(events)
        git_dirs = {event.folder for event in events if event.folder in self.watched}
        for event in events:
            if event.mask & inotify.OVERFLOW:
                roots |= self.exposed
            elif event.mask & inotify.MOVED_FROM and event.path in self.views.mounted:
                if not self.views.has_been_absorbed(event.path):
                    self.on_tampering(f"{paths.shorten(event.path)} was moved away", event.path)
            elif event.folder in self.watched and event.name in _OBEYED:
                self.pending_git_dirs.add(event.folder)
                if event.name == "config":
                    self.on_config()
        self.pending_roots |= roots
        for git_dir in (f"{root}/.git" for root in roots):
            # A repository that is being made is watched, so that its view waits for a quiet moment.
            if os.path.isdir(git_dir) and not os.path.islink(git_dir):
                self.masks.watcher.watch(git_dir, inotify.APPEARED | inotify.CLOSE_WRITE)
                self.watched.add(git_dir)
        if (roots or git_dirs) and (self.pending_roots or self.pending_git_dirs):
            self.first_pending = time.monotonic() if was_idle else self.first_pending
            self.due = min(time.monotonic() + _QUIET_SECONDS, self.first_pending + _LATEST_SECONDS)
            self._check_named(roots | {self.work_trees.get(git_dir, "") for git_dir in git_dirs})

    def _check_named(self, roots: set[str]) -> None:
        """No mount can keep a repository from appearing at a path that an index names. So it gets one try only."""
        for root in roots & self.named:
            before, self.may_mount = self.ledger.additions, False
            try:
                self.folder(root)
            finally:
                self.may_mount = True
            if self.ledger.additions > before and not self.views.has(f"{root}/.git"):
                self.on_tampering(f"a command for the host's git was put in {paths.shorten(root)}, and set aside", "")

    def look_at_pending(self) -> None:
        roots = self.pending_roots | {self.work_trees.get(git_dir, git_dir) for git_dir in self.pending_git_dirs}
        self.pending_roots, self.pending_git_dirs, self.due = set(), set(), None
        try:
            for root in roots:
                self.folder(root)
        finally:
            self.finish_looking()
        self.journal.save()


def _near(top: str, is_collection: bool) -> list[str]:
    found, level = [top], [top]
    for _ in range(_NEAR_DEPTH):
        parents = [folder for folder in level if folder == top or not (is_collection and repository.is_root(folder))]
        level = []
        most = _COLLECTION_FOLDERS if is_collection else _NEAR_FOLDERS
        for folder in parents:
            if len(level) < most:
                # Each repository at a collection's top gets a view, however much else lies there.
                children = sweep.subfolders(folder, sys.maxsize if is_collection and folder == top else most)
                level += [child for child in children if not child.endswith("/.git")]
        found += level
    return found
