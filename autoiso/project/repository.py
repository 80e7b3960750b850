"""How git lays out a repository, read from its files: running git would obey the repository's config."""

import os

from autoiso.base import files, paths


def is_root(folder: str) -> bool:
    # Not validated: a sandbox that empties .git must not make the project grow.
    return files.exists(f"{folder}/.git")


def root_above(path: str) -> str | None:
    """The nearest work tree that holds `path`."""
    return next(filter(is_root, paths.lineage(path)[1:]), None)


def pointer(file: str, prefix: str = "") -> str | None:
    """The real path that one of git's one-line files names."""
    line = os.fsdecode(files.try_read(file, follow=False) or b"").rstrip("\r\n")
    if not line.startswith(prefix) or line == prefix or "\0" in line:
        return None
    return paths.real(os.path.join(os.path.dirname(file), line[len(prefix) :]))


def git_dir(root: str) -> str | None:
    """The real path of the folder that `root/.git` is, links to or names."""
    entry = f"{root}/.git"
    if os.path.isdir(entry):
        return paths.real(entry) if os.path.islink(entry) else entry
    return pointer(entry, "gitdir: ")


def common_dir(own: str) -> str | None:
    """The git directory that a linked worktree's own one belongs to."""
    holder = os.path.dirname(own)
    common = os.path.dirname(holder)
    return common if os.path.basename(holder) == "worktrees" and pointer(f"{own}/commondir") == common else None


def worktree_common_dir(root: str) -> str | None:
    """The git directory that a linked worktree shares, if that directory names the worktree too."""
    own = git_dir(root)
    if own is None or own == f"{root}/.git":
        return None
    return common_dir(own) if pointer(f"{own}/gitdir") == f"{root}/.git" else None


def is_submodule_of(root: str, outer: str) -> bool:
    own, outer_dir = git_dir(root), git_dir(outer)
    return bool(own and outer_dir and own.startswith(f"{outer_dir}/modules/") and os.path.isdir(own))


def main_checkout(root: str) -> str:
    """The checkout that a linked worktree names, or "". The other side may deny it, so this only ever restricts."""
    if not os.path.isfile(f"{root}/.git"):
        return ""
    holder = os.path.dirname(pointer(f"{root}/.git", "gitdir: ") or "")
    return holder.removesuffix("/worktrees").removesuffix("/.git") if holder.endswith("/worktrees") else ""
