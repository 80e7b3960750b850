"""Asking the host's git about a repository's files, without letting it read that repository's config."""

import os
import re
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.linux.entries import Entry
from autoiso.project import programs, repository
from autoiso.project.git_config import ISOLATED, Setting, parse

GITLINK = 0o160000
_MAX_FILE = 1 << 30
_MAX_EDITS = 1000
_MOST_COMMITS = 10_000
_LINKED_PREFIX = "sharedindex."


def list_index(index: str, git_dir: str, scratch: str) -> bytes | None:
    """What `git ls-files --stage -z` prints for an index of that git directory. None if git cannot read it."""
    git = programs.find("git")
    if git is None:
        return None
    common = repository.common_dir(git_dir) or git_dir
    for hash_name in _hash_names(f"{common}/config"):
        stand_in = _stand_in(scratch, hash_name)
        for name in os.listdir(git_dir):
            if name.startswith(_LINKED_PREFIX) and os.path.isfile(f"{git_dir}/{name}"):
                files.remove(f"{stand_in}/{name}")
                os.symlink(f"{git_dir}/{name}", f"{stand_in}/{name}")
        # The objects are needed to expand a sparse index.
        env = ISOLATED | {"GIT_DIR": stand_in, "GIT_INDEX_FILE": index, "GIT_OBJECT_DIRECTORY": f"{common}/objects"}
        if (printed := programs.output([git, "ls-files", "--stage", "-z"], env, seconds=60)) is not None:
            return printed
    return None


def _stand_in(scratch: str, hash_name: str) -> str:
    """An empty repository, whose config is ours."""
    folder = f"{scratch}/git-{hash_name}"
    if not os.path.exists(f"{folder}/HEAD"):
        files.make_private_dirs(f"{folder}/refs")
        config = f"[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\nobjectformat={hash_name}\n"
        files.write(f"{folder}/config", config.encode(), durable=False)
        files.write(f"{folder}/HEAD", b"ref: refs/heads/main\n", durable=False)
    return folder


def index_entries(root: str, scratch: str) -> dict[str, int]:
    """The mode of each tracked path, by its absolute path."""
    git_dir = repository.git_dir(root)
    if not git_dir or not os.path.isfile(f"{git_dir}/index"):
        return {}
    printed = list_index(f"{git_dir}/index", git_dir, scratch) or b""
    rows = (entry.partition("\t") for entry in os.fsdecode(printed).split("\0")[:-1])
    return {f"{root}/{path}": int(details.split()[0], 8) for details, _, path in rows}


def _hash_names(config: str) -> list[str]:
    """git does not say which hash an index has, so a config that mentions sha256 gets both tried."""
    mentions_sha256 = os.path.isfile(config) and b"sha256" in (files.read(config, _MAX_FILE) or b"").lower()
    return ["sha256", "sha1"] if mentions_sha256 else ["sha1"]


def may_have_gitlinks(git_dir: str) -> bool:
    """Saves running git on an index that git itself wrote."""
    names = [name for name in files.names(git_dir) if name == "index" or name.startswith(_LINKED_PREFIX)]
    indexes = [f"{git_dir}/{name}" for name in names if os.path.isfile(f"{git_dir}/{name}")]
    return any(GITLINK.to_bytes(4) in (files.read(index, _MAX_FILE) or b"") for index in indexes)


def tracked_among(root: str, candidates: set[str], scratch: str) -> list[str]:
    """Those that git tracks, or that hold a file which it tracks."""
    found = set()
    for path in index_entries(root, scratch):
        while len(path) > len(root) and path not in candidates:
            path = path.rpartition("/")[0]
        found.add(path)
    return sorted(found & candidates)


def describe_tracked_denial(tracked: list[str]) -> str:
    more = f" and {len(tracked) - 1} more" if len(tracked) > 1 else ""
    return (
        f"git tracks the denied {paths.shorten(tracked[0])}{more}: inside, `git show` still reads the committed "
        "version, and `git add -A` and `git stash` fail; untrack it with `git rm --cached`"
    )


def named_paths(config: Entry | None, kind: str, folder: str) -> list[str]:
    """The paths that a config names, in the keys that start with `kind`."""
    if config is None or kind.rpartition(".")[2] not in config.content.lower():
        return []
    named = [
        os.path.join(folder, os.path.expanduser(value))
        for key, value in parse(config.data) or ()
        if value and key.startswith(kind)
    ]
    return named[:100]


def edited(content: bytes, removed: set[str], changed: list[Setting], scratch: str) -> bytes:
    """git makes the edits, so that comments and layout stay."""
    draft = f"{scratch}/config"
    files.write(draft, content, durable=False)
    edits = [["--unset-all", "--", key] for key in sorted(removed)]
    edits += [["--replace-all", "--", key, value or ""] for key, value in changed]
    for edit in edits[:_MAX_EDITS]:
        programs.output([programs.require("git"), "config", "--file", draft, *edit], ISOLATED)
    return files.read(draft, _MAX_FILE) or b""


class Commit(NamedTuple):
    tree: bytes
    authorship: bytes


def commits(tip: str, others: list[str], git_dir: str, scratch: str) -> list[Commit] | None:
    """Those that only `tip` leads to, newest first. It is None if git cannot tell."""
    git = programs.find("git")
    if git is None or not all(re.fullmatch(r"[0-9a-f]{40,64}", name) for name in (tip, *others)):
        return None
    stand_in = _stand_in(scratch, "sha1" if len(tip) == 40 else "sha256")
    env = ISOLATED | {"GIT_DIR": stand_in, "GIT_OBJECT_DIRECTORY": f"{git_dir}/objects"}
    options = [f"--max-count={_MOST_COMMITS}", "--format=%T %at %ae"]
    listed = programs.output([git, "log", *options, tip, "--not", *others], env)
    return None if listed is None else [Commit(*line.partition(b" ")[::2]) for line in listed.splitlines()]
