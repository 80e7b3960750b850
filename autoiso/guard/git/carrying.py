"""Which settings of a sandbox reach the host's config. Each key has its own list of values."""

import re

from autoiso.guard.git import settings
from autoiso.project.git_config import Setting, split

_NAME = r"\w[\w./-]*"
_BOOLEAN = r"true|false"
# These describe the shared files, which the host would misread without them. So they replace its values.
_NEEDED = {
    "core.repositoryformatversion": r"1",
    "core.sparsecheckout": _BOOLEAN,
    "core.sparsecheckoutcone": _BOOLEAN,
    "index.sparse": _BOOLEAN,
    "extensions.worktreeconfig": r"true",
    "extensions.relativeworktrees": r"true",
    "extensions.objectformat": r"sha256",
    "extensions.refstorage": r"reftable",
}
_OF_A_REMOTE = {"promisor": r"true", "partialclonefilter": r"blob:none|blob:limit=\d+[kmg]?|tree:\d+"}
_OF_A_SUBMODULE = {"url": settings.NETWORK_URL, "active": r"true"}
_LFS_FILTER: list[Setting] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
]


def changes(
    private: list[Setting], host: list[Setting], ours: set[Setting], git_dir: str
) -> tuple[set[str], list[Setting]]:
    """The keys to remove from the host's config, and the settings to make there. `ours` were made earlier."""
    persons = [setting for setting in host if setting not in ours]
    persons_keys, current = dict(persons), dict(host)
    wanted = {
        key: value
        for key, value in _harmless(dict(private), persons, git_dir)
        if key not in persons_keys or key in (*_NEEDED, "core.worktree")
    }
    # git can only remove all of a key's lines, so a key that the person also has is never removed.
    stale = {key for key, value in host if key not in persons_keys and key not in wanted}
    return stale, [(key, value) for key, value in wanted.items() if current.get(key) != value]


def _harmless(private: dict[str, str | None], persons: list[Setting], git_dir: str) -> list[Setting]:
    found: list[Setting] = []
    known = {split(key)[1] for key, _ in persons if key.startswith("remote.")}
    for name in sorted(settings.remotes(list(private.items())) - known):
        url = private[f"remote.{name}.url"] or ""
        if re.fullmatch(_NAME, name) and re.fullmatch(settings.NETWORK_URL, url):
            found += [(f"remote.{name}.url", url), (f"remote.{name}.fetch", f"+refs/heads/*:refs/remotes/{name}/*")]
    remotes, persons_keys = settings.remotes(persons + found), dict(persons)
    for key, value in private.items():
        section, name, variable = split(key)
        pattern = _NEEDED.get(key)
        if section == "remote" and name in remotes:
            pattern = _OF_A_REMOTE.get(variable)
        elif section == "submodule" and name:
            pattern = _OF_A_SUBMODULE.get(variable)
        names_a_remote = key == "extensions.partialclone" and value in remotes
        is_own_tree = key == "core.worktree" and settings.is_submodules_tree(value or "", git_dir)
        if names_a_remote or is_own_tree or (pattern and re.fullmatch(pattern, value or "")):
            found.append((key, value))
        elif (section, variable) == ("branch", "remote") and value in remotes and key not in persons_keys:
            merge = private.get(f"branch.{name}.merge") or ""
            if re.fullmatch(r"refs/\S+", merge):
                found += [(key, value), (f"branch.{name}.merge", merge)]
    return found + (_LFS_FILTER if any(key.startswith("filter.lfs.") for key in private) else [])
