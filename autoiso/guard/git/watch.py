"""The sweep of a running sandbox: it watches repositories, and mounts private config and hooks."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base import paths
from autoiso.guard.git import private, sweep
from autoiso.guard.git.private import PrivateGit
from autoiso.guard.git.sweep import Sweep
from autoiso.guard.masks import FREEZE, PIN, Masks
from autoiso.guard.watching import Triggers
from autoiso.linux import entries, inotify
from autoiso.linux.inotify import Event
from autoiso.project import repository
from autoiso.state.journal import Journal

_WRITTEN = inotify.APPEARED | inotify.CLOSE_WRITE | inotify.MODIFY
_HOOK_WRITTEN = inotify.APPEARED | inotify.CLOSE_WRITE | inotify.ATTRIB | inotify.DELETE
_OWN_FILES = ("config", "config.worktree", "commondir", "gitdir", "HEAD", "hooks", "modules", "worktrees")
# Without a walk, only the top of a tree is watched for new repositories. The last sweep covers the rest.
_NEAR_DEPTH = 2
_NEAR_ENTRIES = 500
# git changes a repository in bursts, and fails if a mount appears in the middle of one.
_QUIET_SECONDS = 0.05
_LATEST_SECONDS = 0.5


class _Pending(NamedTuple):
    roots: set[str]
    git_dirs: set[str]
    indexes: set[str]


class LiveSweep(Sweep):
    def __init__(self, journal: Journal, scratch: str, masks: Masks, on_config: Callable[[], None]) -> None:
        super().__init__(journal, scratch)
        self.on_config = on_config
        self.masks = masks
        self.watcher = masks.watcher
        self.triggers: Triggers[str] = Triggers(masks.watcher, _WRITTEN)
        self.near: dict[str, int] = {}  # watched folders, and how many levels below them are watched too
        self.owners: dict[str, str] = {}  # the git directory that each watched folder belongs to
        self.private: dict[str, PrivateGit] = {}
        self.main_roots: set[str] = set()
        self.frozen_worktrees: set[str] = set()
        self.pending = _Pending(set(), set(), set())
        self.first_pending = 0.0
        self.due: float | None = None  # when `look_at_pending` should be called

    def start(self, remembered: list[str]) -> None:
        for top in self.journal.writable:
            is_collection = not repository.is_root(top) and not sweep.looks_like_git_dir(top)
            found = self._watch_near(top, _NEAR_DEPTH, None if is_collection else _NEAR_ENTRIES)
            # Private copies keep a repository from being deleted, so nested ones get them only on need.
            self.main_roots.update(found if is_collection else [top])
            for root in found:
                self.folder(root)
        for root in {*remembered, *self.journal.roots} - self.near.keys():
            self.folder(root)

    def _watch_near(self, top: str, depth: int, budget: int | None) -> list[str]:
        found, level = [], [top]
        for below in range(depth, -1, -1):
            children: list[str] = []
            for folder in level:
                self.watcher.watch(folder, inotify.APPEARED)
                self.near[folder] = below
                if below and not (budget is None and folder != top and repository.is_root(folder)):
                    most = _NEAR_ENTRIES * 20 if budget is None else max(0, budget - len(children))
                    children += [child for child in sweep.subfolders(folder, most) if not child.endswith("/.git")]
            found += level
            level = children
        return found

    def on_path(self, path: str, root: str) -> None:
        top = next(folder for folder in self.journal.writable if paths.is_within(path, folder))
        self.triggers.add(path, top, root, only_appearing=os.path.isdir(path))

    def unreadable_config(self, path: str, entry: entries.Entry) -> None:
        """It may be half-written, and git refuses it meanwhile. The last sweep deals with one that stays so."""

    def on_git_dir(self, git_dir: str) -> None:
        self.on_path(git_dir, self.work_trees.get(git_dir, git_dir))
        hooks = f"{git_dir}/hooks"
        self._own(git_dir, git_dir, _WRITTEN)
        for folder in [hooks, *sweep.subfolders(hooks)]:
            self._own(folder, git_dir, _HOOK_WRITTEN)
        waiting = [f"{git_dir}/worktrees", f"{git_dir}/modules"]
        while waiting:
            self._own(folder := waiting.pop(), git_dir, inotify.APPEARED)
            if folder != f"{git_dir}/worktrees":
                waiting += [f for f in sweep.subfolders(folder) if not os.path.lexists(f"{f}/HEAD")]
        if git_dir in self.private:
            self._mount(self.private[git_dir])

    def _own(self, folder: str, git_dir: str, mask: int) -> None:
        self.watcher.watch(folder, mask)
        self.owners[folder] = git_dir

    def git_dir(self, git_dir: str) -> None:
        super().git_dir(git_dir)
        if git_dir not in self.private and self.learning and self._is_guardable(git_dir):
            copy = PrivateGit(self.journal.project, git_dir)
            if copy.exists() or self._is_main(git_dir):
                copy.follow_host(self.journal.git_files.get(f"{git_dir}/config"))
                self._adopt(copy)
        if copy_in_use := self.private.get(git_dir):
            self._keep_in_step(copy_in_use)

    def worktree(self, git_dir: str) -> None:
        """To git inside, a hidden worktree looks deleted. Read-only, its record cannot be pruned."""
        named = repository.pointer(f"{git_dir}/gitdir")
        if named and os.path.lexists(named) and not self.masks.view.shows_host(named):
            if not self.learning:
                super().worktree(git_dir)
            self.frozen_worktrees.add(git_dir)
        else:
            super().worktree(git_dir)

    def folder(self, root: str) -> None:
        known = len(self.frozen_worktrees)
        super().folder(root)
        self._freeze_worktrees(known)
        if self.learning and root in self.main_roots and os.path.lexists(pointer := f"{root}/.git"):
            self.masks.apply([(PIN if os.path.isdir(pointer) else FREEZE, pointer)])

    def _freeze_worktrees(self, known: int) -> None:
        if len(self.frozen_worktrees) > known:
            self.masks.apply((FREEZE, path) for path in self.frozen_worktrees)

    def _is_main(self, git_dir: str) -> bool:
        outer = git_dir.partition("/modules/")[0] if "/.git/modules/" in git_dir else git_dir
        return outer in self.main_roots or self.work_trees.get(outer) in self.main_roots

    def _is_guardable(self, git_dir: str) -> bool:
        config = f"{git_dir}/config"
        has_config = os.path.isfile(config) and not os.path.islink(config)
        return has_config and self.journal.is_writable(git_dir) and not self.masks.is_read_only(git_dir)

    def _adopt(self, copy: PrivateGit) -> None:
        self.private[copy.git_dir] = copy
        self._mount(copy)
        self.masks.apply([(PIN, copy.git_dir)])
        self._own(os.path.dirname(copy.config.path), copy.git_dir, inotify.MOVED_TO | inotify.CLOSE_WRITE)

    def _link_config(self, copy: PrivateGit) -> str:
        """Returns where the sandbox has the git directory."""
        inside = self.masks.view.showings(copy.git_dir)[0][1]
        with self.masks.mounter.inside():
            self.masks.mounter.link_over(f"{inside}/config", f"{copy.inside}/config")
        return inside

    def _mount(self, copy: PrivateGit) -> None:
        mounter, hooks = self.masks.mounter, f"{copy.git_dir}/hooks"
        inside = self._link_config(copy)
        if os.path.islink(hooks) and self.learning:
            self.masks.apply([(PIN, hooks)])
        if os.path.islink(hooks) or not os.path.isdir(hooks):
            return
        inode = os.lstat(hooks).st_ino
        if self.learning:
            self.journal.covered_hooks[hooks] = inode
        elif self.journal.covered_hooks.get(hooks) == inode:
            return
        with mounter.inside():
            if mounter.is_same(f"{inside}/hooks", f"{copy.inside}/hooks"):
                return
        # What the sandbox has put into a new hooks folder moves along, also while the mount is made.
        done: set[str] = set()
        if not self.learning:
            copy.take_over_hooks(self.journal.git_files, done)
        with mounter.inside():
            mounter.bind_over(f"{inside}/hooks", f"{copy.inside}/hooks")
        if not self.learning:
            copy.take_over_hooks(self.journal.git_files, done)

    def has_private_hooks(self, git_dir: str) -> bool:
        return git_dir in self.private

    def before_setting_aside(self, git_dir: str) -> None:
        """What the host must not have goes on working inside."""
        if git_dir in self.private:
            self._mount(self.private[git_dir])
        if git_dir in self.private or not self._is_guardable(git_dir):
            return
        config = f"{git_dir}/config"
        copy = PrivateGit(self.journal.project, git_dir)
        copy.base = {}
        seen = copy.take_over_config()
        private.wait_for_lock(config)  # git would fail to rename its lock onto a mount point.
        seen = copy.take_over_config(seen)
        self._adopt(copy)
        copy.take_over_config(seen)

    def _keep_in_step(self, copy: PrivateGit) -> None:
        if not copy.base:
            copy.start_from(self.journal.git_files)
        copy.follow_host(self.journal.git_files.get(f"{copy.git_dir}/config"))
        copy.carry_back(self.scratch)

    def on_events(self, events: list[Event]) -> None:
        urgent: set[str] = set()
        pending = self.pending
        before = sum(map(len, pending))
        pending.roots.update(self.triggers.fired(events))
        busy = False
        for event in events:
            if owner := self.owners.get(event.folder):
                busy = True
                if event.name == "index" and event.folder == owner:
                    pending.indexes.add(owner)
                elif self._concerns_owner(event, owner):
                    is_urgent = owner in self.private and event.name in ("config", "commondir")
                    (urgent if is_urgent else pending.git_dirs).add(owner)
            if event.folder in self.near and event.mask & inotify.APPEARED:
                if event.name in (".git", "config", "hooks", *sweep.GIT_DIR_SIGNS):
                    pending.roots.add(event.folder)
                if event.mask & inotify.IS_DIR and self.near[event.folder] and event.name != ".git":
                    pending.roots.update(self._watch_near(event.path, self.near[event.folder] - 1, _NEAR_ENTRIES))
            if event.mask & inotify.OVERFLOW:
                pending.roots.update(self.journal.roots, self.near)
        # Mounts first: until one is back, the sandbox sees the host's config.
        for git_dir in urgent:
            self._link_config(self.private[git_dir])
        for git_dir in urgent:
            self.git_dir(git_dir)
        if urgent:
            self.on_config()
            self.journal.save()
        if any(pending) and (busy or sum(map(len, pending)) > before):
            self.first_pending = self.first_pending if before else time.monotonic()
            self.due = min(time.monotonic() + _QUIET_SECONDS, self.first_pending + _LATEST_SECONDS)

    def look_at_pending(self) -> None:
        pending, self.pending, self.due = self.pending, _Pending(set(), set(), set()), None
        known = len(self.frozen_worktrees)
        for git_dir in pending.git_dirs:
            self.git_dir(git_dir)
        self._freeze_worktrees(known)
        for root in pending.roots:
            self.folder(root)
        for git_dir in pending.indexes:
            self.gitlinks(git_dir)
        if pending.git_dirs or pending.indexes or pending.roots & self.journal.roots:
            self.on_config()
            self.journal.save()

    def _concerns_owner(self, event: Event, owner: str) -> bool:
        if event.folder == owner or not paths.is_within(event.folder, owner):
            return event.name in _OWN_FILES
        is_new_file = event.mask & inotify.CREATE and not event.mask & inotify.IS_DIR
        if is_new_file and paths.is_within(event.folder, f"{owner}/hooks"):
            # It is still being written, and git cannot run it until it is closed. Links are complete.
            return os.path.islink(event.path) or (os.path.exists(event.path) and os.lstat(event.path).st_nlink > 1)
        return not event.name.endswith(".sample")
