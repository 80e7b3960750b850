"""A project's git remotes, as the host's config has them."""

import os
import re
from typing import NamedTuple

from autoiso.linux import entries
from autoiso.project import repository, resolve
from autoiso.rules import hosts

_URL_LINE = r'(?mi)^[ \t]*(?:push)?url[ \t]*=[ \t]*"?([^\s"#;]+)'
_PATH = r"((?:[\w~+%@=,-][\w.~+%@=,-]*/)*[\w.~+%@=,-]+?)(?:\.git)?/*"
_HTTPS = rf"https://(?:([^/@]*)@)?([^/]+)/{_PATH}"
_SSH = rf"(?:ssh://)?(?:[\w.-]+@)?([\w.-]+)(?::\d+(?=/))?[:/]/?{_PATH}"


class Remote(NamedTuple):
    host: str  # with its port, if it has one
    path: str  # with no .git
    is_https: bool
    login: str = ""  # `user:password`, if the URL holds one

    @property
    def url(self) -> str:
        return f"{'https' if self.is_https else 'ssh'}://{self.host}/{self.path}"


def parse(url: str) -> Remote | None:
    if match := re.fullmatch(_HTTPS, url):
        return Remote(match[2], match[3], True, match[1] or "") if hosts.parse(match[2]) else None
    match = re.fullmatch(_SSH, url) if ":" in url and ("://" not in url or url.startswith("ssh://")) else None
    return Remote(match[1], match[2], False) if match else None


def of_project(project: str) -> list[Remote]:
    """Submodules' too, which their superproject's config names. git is not run: this is on the start path."""
    if not project:
        return []
    found = {}
    for root in [project] if repository.is_root(project) else resolve.repositories_under(project):
        git_dir = repository.worktree_common_dir(root) or f"{root}/.git"
        config = entries.read(os.path.join(git_dir, "config"))
        for url in re.findall(_URL_LINE, config.content)[:200] if config else ():
            if len(url) < 1000 and (remote := parse(url)):
                found[remote.url] = remote
    return list(found.values())
