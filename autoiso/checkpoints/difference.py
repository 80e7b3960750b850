"""How two states of a project differ, in the terms of an undo: files, refs, what is staged, and lost objects."""

import os
import re
import stat
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.checkpoints import snapshot
from autoiso.checkpoints.snapshot import GIT, TREE, Change, Entry, Snapshot
from autoiso.checkpoints.store import Store
from autoiso.guard.git import routes, tool
from autoiso.guard.git.routes import Route
from autoiso.linux import walk

# git can do without these, and old ones would not fit its present objects.
_DERIVED = re.compile(r"objects/(?:info/.*|pack/multi-pack-index.*|(?:.*/)?\.?tmp.*)|lfs/(?:tmp|incomplete).*|gc\.pid")
_STATE_OF_WORK = re.compile(r"HEAD|MERGE_HEAD|CHERRY_PICK_HEAD|REVERT_HEAD|logs/refs/stash|reftable/.*")


class RefChange(NamedTuple):
    git_dir: str
    name: str
    before: str  # Either is "" if there is no such ref.
    after: str


class Difference:
    def __init__(
        self, store: Store, old: str, new: str, scratch: str, within: list[str] | None, spares: Callable[[str], bool]
    ) -> None:
        """`within` limits it to those paths. A file for which `spares` is true counts only if it is gone."""
        self.spares = spares
        self.unkept: list[Change] = []  # No undo touches these, since one side lacks their content.
        self.place = store.place
        self.old, self.new = Snapshot(store, old), Snapshot(store, new)
        self.scratch = scratch
        self.files: list[Change] = []
        self.of_git: list[Change] = []
        self.refs: list[RefChange] = []
        self.remade: set[str] = set()  # These git directories are gone, with their config.
        self.git_dirs: set[str] = set()  # Something differs in each of these.
        self.lost_objects = 0
        self._has_other_work = False
        self._indexes: list[Change] = []
        self._with_moved_refs: set[str] = set()
        self.own_git_dir = snapshot.in_snapshot(self.place, self.place.own_git_dir) if self.place.own_git_dir else ""
        # A top that a checkpoint lacks was elsewhere at that time, so going back must not remove it.
        known_tops = snapshot.tops(self.place).keys() & self.old.listing(old).keys()
        for change in snapshot.changes(store, old, new):
            is_wanted = within is None or any(paths.is_within(change.path, path) for path in within)
            # A path cannot come back without the folders above it.
            is_above = within and change.before and any(paths.is_within(path, change.path) for path in within)
            if (is_wanted or is_above) and change.path.partition("/")[0] in known_tops:
                self._sort(change)
            elif is_wanted and change.path in snapshot.tops(self.place):
                self.unkept.append(change)
        for git_dir in sorted(self._with_moved_refs - self.remade):
            self._compare_refs(git_dir)

    def _sort(self, change: Change) -> None:
        above, is_in_git, name = change.path.partition("/.git/")
        top = f"{above}/.git"
        if change.path.startswith(f"{GIT}/"):
            top, name, is_in_git = GIT, change.path[len(GIT) + 1 :], "/"
        if (change.before or change.after or Entry(0)).content is None:
            self.unkept.append(change)
        elif not is_in_git:
            # A marker holds the person's decisions, which are no part of the work.
            is_work = os.path.basename(change.path) != paths.MARKER and not self.spares(
                snapshot.on_host(self.place, change.path)
            )
            if is_work or change.after is None:
                self.files.append(change)
        elif not (earlier := self.old.find(top)) or not earlier.is_folder:
            self.of_git.append(change)
        elif not name.endswith(".lock") and not (change.before and change.before.is_link):
            self.git_dirs.add(top)
            place = routes.locate(name, lambda folder: self.old.find(f"{top}/{folder}/config") is not None)
            self._sort_within_git(change, f"{top}/{place.git_dir}".rstrip("/"), place)

    def _sort_within_git(self, change: Change, git_dir: str, place: routes.Place) -> None:
        is_worktree, name = routes.is_worktree(place.git_dir), place.name
        is_missing = change.before is not None and (change.after is None or change.after.content is None)
        if not self.old.find(git_dir):
            return
        sign = f"{git_dir}/{'gitdir' if is_worktree else 'config'}"
        if self.old.find(sign) and not self.new.find(sign):
            self.remade.add(git_dir)
            is_wanted = change.before is not None
        elif change.before and change.after and change.before.is_folder and change.after.is_folder:
            is_wanted = True  # Only its mode has changed.
        elif name.startswith(("objects/", "lfs/")):
            # Objects are only ever put back, since another worktree or a reflog may need the new ones.
            is_wanted = change.before is not None and not _DERIVED.fullmatch(name)
            self.lost_objects += is_wanted and not (change.before and change.before.is_folder)
        elif name == "packed-refs" or name.startswith("refs/"):
            self._with_moved_refs.add(git_dir)
            is_wanted = False
        elif place.route in (Route.PRIVATE, Route.READ_ONLY) or _DERIVED.fullmatch(name):
            is_wanted = False
        elif name == "logs/refs/stash" and self._other_worktrees(git_dir):
            is_wanted = is_missing
        elif name == "logs/refs/stash" or (
            not name.startswith("logs") and not self._is_another_worktrees(git_dir, is_worktree)
        ):
            is_wanted = is_missing or not any(entry and entry.is_folder for entry in (change.before, change.after))
            self._has_other_work |= bool(_STATE_OF_WORK.fullmatch(name))
            self._indexes += [change] if name == "index" else []
        else:
            is_wanted = is_missing
        if is_wanted:
            self.of_git.append(change)

    def _is_another_worktrees(self, git_dir: str, is_worktree: bool) -> bool:
        return git_dir != self.own_git_dir and (is_worktree or git_dir == GIT)

    def _other_worktrees(self, git_dir: str) -> list[str]:
        folder = self.new.find(f"{git_dir}/worktrees")
        linked = [
            f"{git_dir}/worktrees/{name}"
            for name in self.new.listing(folder.content if folder and folder.is_folder else None)
        ]
        return [each for each in (*linked, git_dir) if self._is_another_worktrees(each, each != git_dir)]

    def _compare_refs(self, git_dir: str) -> None:
        """Where worktrees share the refs, only this one's branch goes back, and whatever is gone."""
        before, after = refs_in(self.old, git_dir), refs_in(self.new, git_dir)
        others = self._other_worktrees(git_dir)
        head = f"{self.own_git_dir if git_dir == GIT else git_dir}/HEAD"
        own = {_text(state, head) for state in (self.old, self.new)} - {
            _text(self.new, f"{each}/HEAD") for each in others
        }
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name) and (not others or f"ref: {name}" in own or name not in after):
                self.refs.append(RefChange(git_dir, name, before.get(name, ""), after.get(name, "")))

    @cached_property
    def has_staged_changes(self) -> bool:
        """`git status` rewrites an index without changing what it stages."""
        return any(self._staged(self.old, each.path) != self._staged(self.new, each.path) for each in self._indexes)

    def _staged(self, state: Snapshot, path: str) -> bytes:
        content, folder = state.read(state.find(path)), f"{self.scratch}/index-{os.urandom(4).hex()}"
        try:
            files.write(f"{folder}/index", content, durable=False)
            git_dir = snapshot.on_host(self.place, os.path.dirname(path))
            listed = tool.list_index(f"{folder}/index", git_dir, folder) if content and os.path.isdir(git_dir) else None
            return content if listed is None else listed
        finally:
            walk.remove_tree(folder)

    def is_felt(self) -> bool:
        return (
            bool(self.files or self.refs or self.remade or self.lost_objects or self._has_other_work)
            or self.has_staged_changes
        )

    def counts(self) -> tuple[int, int, int]:
        """How many files were added, changed and removed."""
        verbs = [verb_of(change) for change in self.files]
        return verbs.count("added"), verbs.count("changed"), verbs.count("removed")

    def heads(self) -> list[RefChange]:
        """Where HEAD has moved, for showing. It is restored as a file."""
        moved = [change.path for change in self.of_git if change.path.endswith("/HEAD") and "/logs/" not in change.path]
        moved = [path for path in moved if "/refs/" not in path]
        return [
            RefChange(os.path.dirname(path), "HEAD", _text(self.old, path), _text(self.new, path)) for path in moved
        ]


def verb_of(change: Change) -> str:
    """It is "" for a folder."""
    was, now = (entry is not None and not entry.is_folder for entry in (change.before, change.after))
    return "changed" if was and now else "removed" if was else "added" if now else ""


def shown_path(path: str) -> str:
    return (path[len(TREE) + 1 :] or ".") if f"{path}/".startswith(f"{TREE}/") else f".{path}"


def _text(state: Snapshot, path: str) -> str:
    entry = state.find(path)
    return os.fsdecode(state.read(entry)).strip() if entry and entry.size < 4096 else ""


def refs_in(state: Snapshot, git_dir: str) -> dict[str, str]:
    packed = os.fsdecode(state.read(state.find(f"{git_dir}/packed-refs")))
    refs = {name: value for value, name in re.findall(r"(?m)^([0-9a-f]{40,64}) (refs/[^\0\n]+)$", packed)}
    for path, entry in state.files_below(f"{git_dir}/refs"):
        if stat.S_ISREG(entry.mode) and not path.endswith(".lock"):
            refs[path[len(git_dir) + 1 :]] = _text(state, path) or "empty"
    # A sandbox may have written packed-refs, and each name becomes a path.
    return {name: value for name, value in refs.items() if not {"", ".", "..", ".git"} & {*name.lower().split("/")}}
