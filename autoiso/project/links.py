"""Following symbolic links one by one."""

import errno
import os
from typing import NamedTuple

from autoiso.project import resolve

_MAX_LINKS = 40  # the kernel's limit


class Trail(NamedTuple):
    links: dict[str, str]  # the real path of each link passed, and its text
    real: str
    status: os.stat_result | None  # None: nothing is there

    def planted_link(self) -> str | None:
        return next((link for link in self.links if resolve.could_be_planted(link)), None)


def follow(path: str) -> Trail:
    links: dict[str, str] = {}
    real = ""
    remaining = path.split("/")[::-1]
    hops = 0
    while remaining:
        part = remaining.pop()
        if part in ("", "."):
            continue
        if part == "..":
            real = real.rpartition("/")[0]
            continue
        try:
            text = os.readlink(f"{real}/{part}")
        except OSError as error:
            real = f"{real}/{part}"
            if error.errno == errno.ENOENT and ".." not in remaining:  # Most profile paths end here.
                return Trail(links, "/".join([real, *(p for p in remaining[::-1] if p not in ("", "."))]), None)
            continue
        hops += 1
        if hops > _MAX_LINKS:
            return Trail(links, path, None)
        links[f"{real}/{part}"] = text
        real = "" if text.startswith("/") else real
        remaining += text.split("/")[::-1]
    try:
        return Trail(links, real or "/", os.lstat(real or "/"))
    except OSError:
        return Trail(links, real, None)


def in_real_folder(path: str) -> str:
    """The real path of the name itself, even if it is a link."""
    folder, name = os.path.split(path)
    return os.path.join(follow(folder).real, name)
