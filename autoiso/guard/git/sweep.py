"""Looking over repositories for what a sandbox may have planted, and setting it aside.

Under a view that was there from the start, everything is the person's. Elsewhere the kernel does not say who
changed a file, so anything that can run code and appears while a sandbox lives is set aside, whoever made it.
"""

import os
import re
import stat
import sys
from contextlib import suppress

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.guard.git import lfs, private, settings, tool
from autoiso.guard.git.private import PrivateConfig
from autoiso.linux import entries, walk
from autoiso.linux.entries import Entry
from autoiso.linux.folders import HeldFolder
from autoiso.project import git_config, links, repository
from autoiso.state import reviews
from autoiso.state.journal import Journal
from autoiso.state.reviews import ReviewQueue

_COMMANDS = {"rebase-merge/git-rebase-todo": r"(?m)^\s*(?:x|exec)\s", "rebase-merge/strategy": r"/"}
_MAX_TRIES = 20
_MAX_DEPTH = 16  # of submodules, includes and names with slashes


def looks_like_git_dir(folder: str) -> bool:
    """git uses such a folder as a repository when it is run in it."""

    def has(name: str) -> bool:
        return os.path.lexists(f"{folder}/{name}")

    return has("HEAD") and (has("commondir") or (has("objects") and has("refs")))


def subfolders(folder: str, most_entries: int = sys.maxsize) -> list[str]:
    """A folder with more entries than that counts as having none, and is left to the last sweep."""
    try:
        listed = next(walk.walk(folder, most_entries), None)
    except walk.TooLarge:
        return []
    return [f"{folder}/{name}" for name, is_folder in listed.entries.items() if is_folder] if listed else []


class Sweep:
    """Works on the host's files alone. A running guard extends it with watches and mounts."""

    def __init__(self, journal: Journal, scratch: str) -> None:
        self.journal = journal
        self.scratch = scratch
        self.ledger = ReviewQueue(journal.project)
        self.learning = False  # before a sandbox runs, everything found is the person's
        self.is_taking_over = False  # A view is about to be served over files that a sandbox made.
        self.work_trees: dict[str, str] = {}  # by git directory
        self._depth = 0
        self._tracked: set[str] = set()

    def on_path(self, path: str, root: str) -> None:
        """`root` must be looked at again if `path` appears or changes."""

    def on_included(self, path: str) -> None:
        """Called for a file outside the git directory that a config includes."""

    def folder(self, root: str) -> None:
        """A folder that may be a work tree, or a bare repository."""
        if not self.journal.is_writable(root) or self._depth > _MAX_DEPTH:
            return
        self._depth += 1
        try:
            if looks_like_git_dir(root):
                self.journal.roots.add(root)
                self._bare_repository(root)
            if os.path.lexists(f"{root}/.git"):
                self.journal.roots.add(root)
                self.on_path(f"{root}/.git", root)
                if git_dir := self._follow_pointer(root):
                    self.work_trees[git_dir] = root
                    self.git_dir(git_dir)
                    self.gitlinks(git_dir)
        finally:
            self._depth -= 1

    def _bare_repository(self, root: str) -> None:
        """It may be a test fixture. The host's git uses it only when it is run in there."""
        outer = repository.root_above(root)
        if outer and not self.learning:
            self._tracked = {path for path in tool.index_entries(outer, self.scratch) if paths.is_within(path, root)}
        try:
            self.git_dir(root)
        finally:
            self._tracked = set()

    def gitlinks(self, git_dir: str) -> None:
        """The host's `git status` runs git in each nested repository that the index names."""
        root = self.work_trees.get(git_dir)
        if root is None or (self.learning and not tool.may_have_gitlinks(git_dir)):
            return
        is_canonical = self.journal.is_covered(git_dir) or self.journal.predates(f"{git_dir}/index")
        if not self.learning and is_canonical and not tool.may_have_gitlinks(git_dir):
            return
        for path, mode in tool.index_entries(root, self.scratch).items():
            if stat.S_IFMT(mode) == tool.GITLINK:
                self.gitlink(path, root)

    def gitlink(self, path: str, root: str) -> None:
        if paths.is_within(real := paths.real(path), root) and real != root:
            self.on_path(f"{real}/.git", real)
            self.folder(real)

    def git_dir(self, git_dir: str) -> None:
        if not self.journal.is_writable(git_dir):
            return
        holder = os.path.dirname(git_dir)
        common = entries.read(f"{git_dir}/commondir")
        is_worktree = os.path.basename(holder) == "worktrees"
        if common and common != Entry(entries.FILE) and not (is_worktree and common == Entry(entries.FILE, "../..\n")):
            self._keep_or_set_aside(f"{git_dir}/commondir", common, git_dir)
        elif common and is_worktree and not self.learning:
            self._own_files(os.path.dirname(holder))
        self._own_files(git_dir)
        if not self.learning and not self.journal.is_covered(git_dir):
            self._links_and_commands(git_dir)
        for worktree in subfolders(f"{git_dir}/worktrees"):
            self.git_dir(worktree)
        self._modules(f"{git_dir}/modules", git_dir, _MAX_DEPTH)

    def _links_and_commands(self, git_dir: str) -> None:
        """git writes through a link, and runs the `exec` lines of a rebase that it continues."""
        suspects = []
        for folder in walk.walk(git_dir, max_entries=sys.maxsize):
            if folder.path == git_dir:
                for name in ("hooks", "modules", "worktrees", "config", "config.worktree", "commondir"):
                    folder.entries.pop(name, None)
            if not self.journal.predates(folder.path):
                suspects += [path for name in folder.entries if os.path.islink(path := f"{folder.path}/{name}")]
        for name, pattern in _COMMANDS.items():
            if (entry := entries.read(f"{git_dir}/{name}")) and re.search(pattern, entry.content):
                suspects.append(f"{git_dir}/{name}")
        for path in suspects:
            if entry := entries.read(path):
                self._keep_or_set_aside(path, entry, git_dir)

    def _own_files(self, git_dir: str) -> None:
        if self.journal.is_writable(git_dir):
            for name in ("config", "config.worktree"):
                self._config(f"{git_dir}/{name}", git_dir, _MAX_DEPTH)
            self.hooks(git_dir)
            if not self.learning and "/modules/" in git_dir:
                self._work_tree(git_dir)

    def _work_tree(self, git_dir: str) -> None:
        """A checkout in a submodule writes wherever its core.worktree leads."""
        for tree in tool.named_paths(self.journal.git_files.get(f"{git_dir}/config"), "core.worktree", git_dir):
            link = links.follow(tree).planted_link()
            if link and (entry := entries.read(link)):
                self._keep_or_set_aside(link, entry, link)

    def _modules(self, folder: str, git_dir: str, depth: int) -> None:
        entry = entries.read(folder) if os.path.islink(folder) else None
        if entry:
            self._keep_or_set_aside(folder, entry, git_dir)
        elif os.path.lexists(f"{folder}/HEAD") and folder != f"{git_dir}/modules":
            self.git_dir(folder)
        elif depth and os.path.isdir(folder):
            for name in os.listdir(folder):
                self._modules(f"{folder}/{name}", git_dir, depth - 1)

    def _follow_pointer(self, root: str) -> str | None:
        """A new `.git` file or link must lead straight to a place that is looked over too."""
        path = f"{root}/.git"
        entry = entries.read(path)
        if entry is None or entry == Entry(entries.FILE):
            return None
        if entry.kind == entries.FOLDER:
            return path
        named = entry.content if entry.kind == entries.LINK else entry.content.removeprefix("gitdir: ").rstrip("\r\n")
        trail = links.follow(os.path.join(root, named.replace("\0", "")))
        is_plain = entry.kind != entries.OTHER and "\0" not in named and not trail.planted_link()
        leads_to_folder = trail.status is None or stat.S_ISDIR(trail.status.st_mode)
        # Any other folder may hold a config that is tracked, or that was planted before it looked like a repository.
        in_git_dir = "/.git/" in f"{trail.real}/" or bool(repository.common_dir(trail.real))
        is_expected = in_git_dir or self.journal.is_covered(trail.real) or self._is_the_persons(path, entry, path)
        if is_plain and leads_to_folder and is_expected and self.journal.is_writable(trail.real):
            self.on_path(trail.real, root)
            if self.learning:
                self.journal.git_files[path] = entry
            return trail.real
        self._keep_or_set_aside(path, entry, path)
        return repository.git_dir(root)

    def _is_the_persons(self, path: str, entry: Entry, git_dir: str) -> bool:
        journal = self.journal
        if journal.git_files.get(path) == entry:
            return True
        # An old file can be renamed into place with its folder, which changes that folder and its parent.
        between = [folder for folder in paths.lineage(path) if len(folder) > len(git_dir)] or [path]
        is_old = journal.predates(*between) and any(map(journal.predates, paths.lineage(git_dir)[:2]))
        if self.learning or is_old or journal.is_covered(path) or reviews.is_accepted(path, entry):
            journal.git_files[path] = entry
            return True
        return False

    def _keep_or_set_aside(self, path: str, entry: Entry, git_dir: str) -> None:
        if not self._is_the_persons(path, entry, git_dir):
            self._set_aside(path, entry)

    def _is_tracked(self, path: str, entry: Entry) -> bool:
        """A tracked file is never changed. It is put up for review instead."""
        if path not in self._tracked:
            return False
        self.ledger.changed(path, self.journal.git_files.get(path), entry)
        return True

    def _set_aside(self, path: str, entry: Entry) -> None:
        if self._is_tracked(path, entry):
            return
        try:
            self.ledger.set_aside(path, self.journal.git_files.get(path), entry)
        except FileNotFoundError, NotADirectoryError, Refusal:
            pass  # It changed again, which is another event.
        except OSError:
            _rename_in_place(path)

    def put_back(self, git_dir: str, moved: HeldFolder) -> None:
        """Whatever has taken the place of a git directory goes to review."""
        if moved.path == git_dir:
            return
        self.journal.git_files.pop(git_dir, None)
        if entry := entries.read(git_dir):
            self._set_aside(git_dir, entry)
        with entries.reach(moved.path) as source, entries.reach(git_dir) as destination:
            os.rename(source, destination)

    def _config(self, path: str, git_dir: str, depth: int, tries: int = _MAX_TRIES) -> None:
        entry = entries.read(path)
        if entry is None or entry.kind == entries.FOLDER:
            return
        if not entry.is_regular:
            self._keep_or_set_aside(path, entry, git_dir)
            included = [paths.real(path)] if os.path.islink(path) else []
        else:
            if not self._is_the_persons(path, entry, git_dir):
                self._take_out_risky_settings(path, entry, git_dir, tries)
            named = tool.named_paths(self.journal.git_files.get(path), "include", os.path.dirname(path))
            included = [paths.real(file) for file in named]
        for file in included:
            if depth and file != path and self.journal.is_writable(file):
                self.on_path(file, self.work_trees.get(git_dir, git_dir))
                self._config(file, git_dir, depth // 2)
                self.on_included(file)

    def _take_out_risky_settings(self, path: str, entry: Entry, git_dir: str, tries: int) -> None:
        before = self.journal.git_files.get(path, Entry(entries.FILE))
        allowed = set(git_config.parse(before.data) or ())

        def planted(found: list[settings.Setting]) -> list[settings.Setting]:
            return [
                s
                for s in settings.risky(found, git_dir, self.journal.is_writable)
                if s not in allowed and not reviews.is_accepted(path, s)
            ]

        found = git_config.parse(entry.data)
        if found is None:
            self._set_aside(path, entry)
            return
        if planted(found):
            if self._is_tracked(path, entry):
                return
            taken: list[settings.Setting] = []
            while more := planted(found):  # Taking out a remote makes a branch's mention of it a path.
                taken += more
                unwanted = set(more)
                found = [setting for setting in found if setting not in unwanted]
            # A setting that was overwritten gets its value back.
            keys = {key for key, _ in taken}
            found = found + [s for s in git_config.parse(before.data) or () if s[0] in keys and s not in found]
            harmless = Entry(entries.FILE, os.fsdecode(self._reduced(entry.data, found, keys)))
            try:
                self.ledger.settings_set_aside(path, settings.serialize(taken), entry)
                if path == f"{git_dir}/config":
                    PrivateConfig(self.journal.project, git_dir).keep(entry, harmless)
            except OSError:
                _rename_in_place(path)
                entry = Entry(entries.FILE)
            if not private.replace_under_lock(path, entry, harmless.data):
                if tries > 1 and entries.read(path) != entry:  # The host's git has written it meanwhile.
                    self._config(path, git_dir, 0, tries - 1)
                    return
                entries.put(path, harmless)  # A sandbox must not keep its setting by holding the lock.
            entry = harmless
        self.journal.git_files[path] = entry

    def _reduced(self, config: bytes, wanted: list[settings.Setting], keys: set[str]) -> bytes:
        """Comments and layout stay, wherever git's own edit of those keys gives what is wanted."""
        edited = tool.edited(config, keys, [each for each in wanted if each[0] in keys], self.scratch)
        return edited if set(git_config.parse(edited) or ()) == set(wanted) else settings.serialize(wanted)

    def hooks(self, git_dir: str) -> None:
        folder = f"{git_dir}/hooks"
        entry = entries.read(folder)
        if entry and entry.kind == entries.FOLDER:
            self._hooks_folder(folder, entry, git_dir)
        elif entry:
            self._keep_or_set_aside(folder, entry, git_dir)

    def _hooks_folder(self, folder: str, entry: Entry, git_dir: str) -> None:
        is_covered = self.journal.is_covered(folder)
        listed = entries.listing(folder)
        if len(listed) > entries.MAX_LISTED and not is_covered and not self.learning:
            self._set_aside(folder, entry)
            return
        planted = {}
        for path in (path for path in listed if not path.endswith(".sample")):
            hook = entries.read(path)
            if hook is None or self._is_the_persons(path, hook, git_dir):
                continue
            if not (hook.is_regular and lfs.is_standard_hook(hook.content)):
                planted[path] = hook
            elif self.is_taking_over:
                entries.put(path, hook)  # The sandbox may have the old file open, or under another name.
        # git runs only what is executable, but a hook of the person's may read the files beside it.
        matters = any(hook.kind != entries.FILE or path in self.journal.git_files for path, hook in planted.items())
        for path, hook in planted.items() if matters or self.is_taking_over else ():
            if not self._is_tracked(path, hook):
                with suppress(OSError):  # It goes on working inside, if there is room for a copy.
                    PrivateConfig(self.journal.project, git_dir).keep_hook(path[len(git_dir) + 1 :], hook)
                self._set_aside(path, hook)
        if f"{folder}/pre-push" in planted and os.path.isdir(f"{git_dir}/lfs/objects"):
            with suppress(OSError), entries.reach(git_dir) as name:
                held = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
                lfs.ensure_upload_hook(HeldFolder(held), "")
                os.close(held)


def _rename_in_place(path: str) -> None:
    """This needs no room on the disk, and git looks for no such name."""
    with suppress(FileNotFoundError), entries.reach(path) as name:
        os.rename(name, f"{name}.set-aside-{os.urandom(3).hex()}")
