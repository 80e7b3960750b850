"""What a project's ignore files leave out. A sandbox may have written them."""

import os
import re
from functools import cache

lazy from pathspec import GitIgnoreSpec

from autoiso.base import files, paths
from autoiso.guard.git import tool
from autoiso.linux.folders import HeldFolder
from autoiso.project import repository

# These can be fetched or built again, whether or not an ignore file says so.
_REMADE = ("node_modules", "__pycache__")
_SIGNS_OF_REMADE = ("pyvenv.cfg", "CACHEDIR.TAG")
# With more stars, matching a pattern could take for ever. Passing over a pattern only keeps more.
_MAX_STARS, _MAX_PATTERNS, _MAX_NESTED = 2, 2000, 20


class Ignoring:
    """It serves one scan."""

    def __init__(self, project: str, scratch: str) -> None:
        self.project = project
        self.scratch = scratch
        self._in_force: dict[str, list[tuple[str, GitIgnoreSpec]]] = {}
        self._tracked = cache(self._read_tracked_folders)

    def _read_rules(self, folder: str) -> GitIgnoreSpec | None:
        root = HeldFolder(os.open("/", os.O_PATH))
        text = root.read(f"{folder}/.gitignore")
        if repository.is_root(folder):
            own = files.try_read(f"{os.path.dirname(paths.config_dir())}/git/ignore") or b""
            text = b"\n".join([own, root.read(f"{folder}/.git/info/exclude"), text])
        os.close(root.fd)
        lines = [line for line in os.fsdecode(text).removeprefix("\ufeff").splitlines() if line and line[0] != "#"]
        if not lines:
            return None
        return GitIgnoreSpec.from_lines([line for line in lines[:_MAX_PATTERNS] if _is_usable(line)])

    def _read_tracked_folders(self, root: str) -> set[str]:
        return {*paths.lineage(parent) for parent in {*map(os.path.dirname, tool.index_entries(root, self.scratch))}}

    def _rules_for(self, folder: str) -> list[tuple[str, GitIgnoreSpec]]:
        """Innermost first, each with the folder that it starts from."""
        unread = [folder]
        while unread[-1] not in self._in_force and unread[-1] != self.project:
            unread.append(os.path.dirname(unread[-1]))
        for each in (each for each in reversed(unread) if each not in self._in_force):
            outer = [] if each == self.project or repository.is_root(each) else self._in_force[os.path.dirname(each)]
            self._in_force[each] = [(each, own), *outer[:_MAX_NESTED]] if (own := self._read_rules(each)) else outer
        return self._in_force[folder]

    def is_ignored(self, path: str, is_folder: bool = False) -> bool:
        for folder, rules in self._rules_for(os.path.dirname(path)):
            if (verdict := rules.check_file(path[len(folder) + 1 :] + ("/" if is_folder else "")).include) is not None:
                return verdict
        return False

    def leaves_out(self, folder: str) -> bool:
        is_remade = os.path.basename(folder) in _REMADE or any(
            os.path.lexists(f"{folder}/{sign}") for sign in _SIGNS_OF_REMADE
        )
        return (is_remade or self.is_ignored(folder, is_folder=True)) and not self._holds_tracked_files(folder)

    def _holds_tracked_files(self, folder: str) -> bool:
        root = repository.root_above(folder)
        git_dir = repository.git_dir(root) if root else None
        if not root or not git_dir:
            return False
        # Running git is slow, and most indexes hold each path in full.
        index = files.try_read(f"{git_dir}/index", 1 << 30) or b""
        is_plain = index[7:8] in (b"\2", b"\3") and not any(
            name.startswith("sharedindex.") for name in files.names(git_dir)
        )
        if is_plain and os.fsencode(folder[len(root) + 1 :]) + b"/" not in index:
            return False
        return folder in self._tracked(root)


def _is_usable(pattern: str) -> bool:
    if len(re.findall(r"\*+", pattern.removeprefix("**/"))) > _MAX_STARS:
        return False
    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError, re.error:
        return False
    return True
