"""Asking the host's git about a repository's files, without letting it read that repository's config."""

import os

from autoiso import files, programs, repository

_ENV = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_DIR": os.devnull, "LC_ALL": "C"}
MAX_INDEX = 1 << 30
_LINKED_PREFIX = "sharedindex."


def config_entries(content: bytes) -> list[tuple[str, str | None]] | None:
    """Keys and values in order, includes not followed. None if git cannot parse it."""
    git = programs.find("git")
    printed = programs.output([git, "config", "--file", "-", "--list", "-z"], _ENV, content) if git else None
    if printed is None:
        return None
    parts = (entry.partition("\n") for entry in os.fsdecode(printed).split("\0")[:-1])
    return [(key, value if has_value else None) for key, has_value, value in parts]


def index_entries(root: str, scratch: str) -> dict[str, str]:
    """The mode of each tracked path, by its absolute path."""
    git, git_dir = programs.find("git"), repository.git_dir(root)
    if not git or not git_dir or not os.path.isfile(f"{git_dir}/index"):
        return {}
    stand_in = f"{scratch}/git"
    for folder in ("objects", "refs"):
        files.make_private_dirs(f"{stand_in}/{folder}")
    files.write(f"{stand_in}/HEAD", b"ref: refs/heads/main\n", durable=False)
    for name in os.listdir(git_dir):
        if name.startswith(_LINKED_PREFIX) and os.path.isfile(f"{git_dir}/{name}"):
            files.remove(f"{stand_in}/{name}")
            os.symlink(f"{git_dir}/{name}", f"{stand_in}/{name}")
    env = _ENV | {"GIT_DIR": stand_in, "GIT_INDEX_FILE": f"{git_dir}/index"}
    for hash_name in _hash_names(f"{repository.worktree_common_dir(root) or git_dir}/config"):
        config = f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={hash_name}\n"
        files.write(f"{stand_in}/config", config.encode(), durable=False)
        printed = programs.output([git, "ls-files", "--stage", "--sparse", "-z"], env)
        if printed is not None:
            entries = (entry.partition("\t") for entry in os.fsdecode(printed).split("\0")[:-1])
            return {f"{root}/{path}": details[:6] for details, _, path in entries}
    return {}


def _hash_names(config: str) -> list[str]:
    mentions_sha256 = os.path.isfile(config) and b"sha256" in (files.read(config, MAX_INDEX) or b"").lower()
    return ["sha256", "sha1"] if mentions_sha256 else ["sha1"]
