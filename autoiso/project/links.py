"""Following symbolic links one by one."""

import os
import stat
from typing import NamedTuple

from autoiso.base import paths
from autoiso.project import resolve


class Trail(NamedTuple):
    links: dict[str, str]  # This has the text of each link passed, by the link's real path.
    real: str
    status: os.stat_result | None  # It is None if nothing is there.

    def planted_link(self) -> str | None:
        return next((link for link in self.links if resolve.could_be_planted(link)), None)


def follow(path: str) -> Trail:
    links, real = paths.follow_links(path)
    try:
        status = os.lstat(real)
    except OSError:
        return Trail(links, real, None)
    return Trail(links, real, None if stat.S_ISLNK(status.st_mode) else status)


def in_real_folder(path: str) -> str:
    """The real path of the name itself, even if it is a link."""
    folder, name = os.path.split(path)
    return os.path.join(follow(folder).real, name)
