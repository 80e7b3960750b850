"""Where each path of a git directory leads. Whatever is not listed here is private to the sandbox."""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Route(Enum):
    FILE = auto()  # This is a regular file of the host's.
    TREE = auto()  # This is a regular file or a folder of the host's.
    FOLDER = auto()  # This is a folder of the host's, whose entries have routes of their own.
    CHECKED = auto()  # The host gets a copy of this file, once its content has passed a check.
    CHECKED_LOCK = auto()  # The host sees this lock, but not what is written into it.
    READ_ONLY = auto()
    PRIVATE = auto()  # The sandbox sees the host's until it changes it.
    UNDECIDED = auto()  # This lies under modules/, in no git directory yet. Only a folder reaches the host.


CONFIGS = ("config", "config.worktree")
_CHECKED = r"HEAD|index|sharedindex\.[0-9a-f]+|reftable/tables\.list"
_FILES = (
    r"[A-Z_]+_HEAD|AUTO_MERGE|MERGE_(?:MSG|MODE|AUTOSTASH)|SQUASH_MSG|(?:COMMIT|TAG|NOTES)_EDITMSG|"
    r"packed-refs(?:\.new)?|shallow|gc\.pid|info/(?:exclude|sparse-checkout)|objects/maintenance"
)
# The first match decides.
_ROUTES = [
    (Route.CHECKED, re.compile(_CHECKED)),
    (Route.CHECKED_LOCK, re.compile(rf"(?:{_CHECKED})\.lock")),
    (Route.FILE, re.compile(rf"(?:{_FILES})(?:\.lock)?")),
    (Route.FOLDER, re.compile(r"|refs|logs|reftable|objects|objects/info|info|lfs|modules|worktrees")),
    (Route.TREE, re.compile(r"(?s)objects/info/(?:packs|commit-graph|tmp_graph_).*")),
    # Case is ignored because a file system may ignore it.
    (Route.READ_ONLY, re.compile(r"(?is)objects/info(?:/.*)?|reftable/tables\.list.*")),
    (Route.TREE, re.compile(r"(?s)(?:refs|logs|reftable|objects)/.*|lfs/(?:objects|tmp|incomplete)(?:/.*)?")),
]
_OF_A_WORKTREE = {"gitdir": Route.CHECKED, "commondir": Route.CHECKED, "locked": Route.FILE}


class Place(NamedTuple):
    git_dir: str  # It is "" for the top of the view, or else a submodule's or a worktree's folder below that.
    name: str  # This is the path within `git_dir`.
    route: Route

    @property
    def path(self) -> str:
        return f"{self.git_dir}/{self.name}".strip("/") or "."


def is_worktree(git_dir: str) -> bool:
    return git_dir.split("/")[-2:-1] == ["worktrees"]


@lru_cache(maxsize=4096)
def _route(name: str) -> Route:
    return next((route for route, pattern in _ROUTES if pattern.fullmatch(name)), Route.PRIVATE)


def locate(path: str, is_module: Callable[[str], bool]) -> Place:
    """A submodule's name may hold slashes, so `is_module` says where its git directory starts."""
    git_dir, name, in_worktree = "", path.strip("/"), False
    while name.startswith(("modules/", "worktrees/")):
        parts = name.split("/")
        in_worktree = parts[0] == "worktrees"
        for length in range(2, len(parts) + 1):
            inner = "/".join([git_dir, *parts[:length]]).lstrip("/")
            if in_worktree or is_module(inner):
                git_dir, name = inner, "/".join(parts[length:])
                break
        else:
            return Place(git_dir, name, Route.UNDECIDED)
    if in_worktree and name in _OF_A_WORKTREE:
        return Place(git_dir, name, _OF_A_WORKTREE[name])
    return Place(git_dir, name, _route(name))
