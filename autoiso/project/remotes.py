"""A project's git remotes, as the host's config has them."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from autoiso.base import paths
from autoiso.linux import entries, walk
from autoiso.project import git_config, programs, repository, resolve
from autoiso.rules import hosts
from autoiso.state.tickets import stamp_of

_ABOUT_REMOTES = r"^(remote|submodule)\..*\.(push)?url$|^url\..*\.(push)?insteadof$"
_PATH = r"((?:[\w~+%@=,-][\w.~+%@=,-]*/)*[\w.~+%@=,-]+?)(\.git)?/*"
_HTTPS = rf"https://(?:([^/@]*)@)?([^/]+)/{_PATH}"
_SSH = rf"(?:ssh://)?(?:[\w.-]+@)?([\w.-]+)(?::\d+(?=/))?[:/]/?{_PATH}"


class Remote(NamedTuple):
    host: str  # with its port, if it has one
    path: str  # with no .git
    is_https: bool
    login: str = ""  # `user:password`, if the URL holds one
    suffix: str = ""  # A credential helper may go by the path as it is spelled.

    @property
    def url(self) -> str:
        return f"{'https' if self.is_https else 'ssh'}://{self.host}/{self.path}"


def parse(url: str) -> Remote | None:
    if match := re.fullmatch(_HTTPS, url):
        return Remote(match[2], match[3], True, match[1] or "", match[4] or "") if hosts.parse(match[2]) else None
    match = re.fullmatch(_SSH, url) if ":" in url and ("://" not in url or url.startswith("ssh://")) else None
    return Remote(match[1], match[2], False) if match else None


def of_project(project: str) -> list[Remote]:
    """Submodules' too, which their superproject's config names."""
    if not project:
        return []
    found = {}
    for root in [project] if repository.is_root(project) else resolve.repositories_under(project):
        git_dir = repository.worktree_common_dir(root) or f"{root}/.git"
        config = entries.read(f"{git_dir}/config")
        # Most starts need not run git.
        if config and config.is_regular and re.search(r"(?i)url|include", config.content):
            of_the_person = [f"{paths.home()}/.gitconfig", f"{os.path.dirname(paths.config_dir())}/git/config"]
            for url in _urls(git_dir, config.content, *map(stamp_of, of_the_person))[:200]:
                if len(url) < 1000 and (remote := parse(url)):
                    found[remote.url] = remote
    return list(found.values())


@lru_cache(maxsize=4096)
def _urls(git_dir: str, *_versions: str) -> list[str]:
    """git follows the includes. Reading a config runs nothing that it names."""
    git = programs.find("git")
    env = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL") if name in os.environ}
    options = ["config", "--includes", "-z", "--get-regexp", _ABOUT_REMOTES]
    printed = programs.output([git, *options], env | {"GIT_DIR": git_dir}, seconds=2) if git else None
    settings = [entry.partition("\n")[::2] for entry in os.fsdecode(printed or b"").split("\0")[:-1]]
    found = []
    for key, url in settings:
        for kind in () if key.startswith("url.") else ("insteadof", "pushinsteadof"):
            rewrites = [
                (old, git_config.split(name)[1])
                for name, old in settings
                if name.endswith(f".{kind}") and url.startswith(old)
            ]
            old, new = max(rewrites, key=lambda each: len(each[0]), default=("", ""))
            found += [new + url[len(old) :]] if old or kind == "insteadof" else []
    return found


def submodule_git_dirs(project: str) -> list[str]:
    found = []
    for folder in walk.walk(f"{repository.git_dir(project)}/modules"):
        if "HEAD" in folder.entries:
            found.append(folder.path)
            folder.entries.clear()
    return found
