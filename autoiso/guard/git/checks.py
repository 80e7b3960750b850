"""The checks on files that tell the host's git where to look. Each reads what a sandbox wrote."""

import errno
import hashlib
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from autoiso.guard.git import tool
from autoiso.guard.git.routes import Place
from autoiso.linux.folders import HeldFolder, error

_MAX_FILE = 1 << 31
_CONTENTS = {
    # With any other HEAD, git would not take this for a repository, and would look for one that a sandbox made.
    "HEAD": rb"(?:ref: refs/[^\0\n]{1,200}|[0-9a-f]{40}|[0-9a-f]{64})\n?",
    "commondir": rb"\.\./\.\.\n?",
    "gitdir": rb"[^\0\n]*/\.git\n?",
    "reftable/tables.list": rb"(?:\w[\w.-]*\n)*",
}
# These search the output of `git ls-files --stage -z`.
_ODD_MODE = re.compile(rb"\0(?!100[0-7]{3} |120000 |160000 |040000 |\Z)")
_ODD_NAME = re.compile(rb"\.(?<=[\t/]\.)(?:\.|[gG][iI][tT])?[/\0]")
_GITLINK = re.compile(rb"\x00160000 [^\t]*\t([^\0]*)")


class Surroundings(NamedTuple):
    """What a view needs to know of its sandbox."""

    project: str
    scratch: str
    untracked_markers: list[str]
    is_visible: Callable[[str], bool]
    is_writable: Callable[[str], bool]
    # It takes a git directory and the paths of its gitlinks, and returns whether the guard has made them safe.
    secure: Callable[[str, list[str]], bool]


def _is_whole(index: bytes) -> bool:
    """Only `git fsck` reads an index's checksum, so other commands would take damage at its end for an extension."""
    if index.endswith(bytes(20)):  # This is what index.skipHash writes.
        return True
    lengths = {"sha1": 20, "sha256": 32}
    return any(hashlib.new(name, memoryview(index)[:-size]).digest() == index[-size:] for name, size in lengths.items())


class Checks:
    def __init__(self, host: HeldFolder, surroundings: Surroundings) -> None:
        self.host = host
        self.surroundings = surroundings
        self.scratch = f"{surroundings.scratch}/view-{os.urandom(4).hex()}"
        self.secured: dict[str, set[bytes]] = {}

    def require_safe(self, place: Place, draft: str) -> None:
        if not self._is_safe(place, draft):
            raise error(errno.EPERM)

    def _is_safe(self, place: Place, draft: str) -> bool:
        git_dir = f"{self.host.path}/{place.git_dir}".rstrip("/")
        content = self.host.read(draft, _MAX_FILE)
        if place.name == "index":
            return _is_whole(content) and self._is_safe_index(git_dir, f"{self.host.path}/{draft}")
        if place.name.startswith("sharedindex."):
            # Its name then fixes its content, so the check of an index that includes it stays true.
            name = place.name.partition(".")[2]
            algorithm = "sha1" if len(name) == 40 else "sha256"
            return hashlib.new(algorithm, content[: -len(name) // 2]).hexdigest() == name
        if not re.fullmatch(_CONTENTS[place.name], content):
            return False
        if place.name == "gitdir":  # `git worktree repair` writes the file that this names.
            tree = os.path.dirname(os.path.normpath(os.path.join(git_dir, os.fsdecode(content.rstrip(b"\n")))))
            return self.surroundings.is_writable(tree) or not os.path.lexists(tree)
        return True

    def _is_safe_index(self, git_dir: str, index: str) -> bool:
        listed = tool.list_index(index, git_dir, self.scratch)
        if listed is None:
            return False
        listed = b"\0" + listed
        if _ODD_MODE.search(listed) or _ODD_NAME.search(listed) or b"\t/" in listed:
            return False
        gitlinks = set(_GITLINK.findall(listed))
        if new := gitlinks - self.secured.get(git_dir, set()):
            if not self.surroundings.secure(git_dir, [os.fsdecode(name) for name in new]):
                return False
            self.secured[git_dir] = gitlinks
        return True
