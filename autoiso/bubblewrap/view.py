"""The file system that a sandbox sees, as typed mounts."""

import os
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.project.links import Trail
from autoiso.state.private_files import PrivateFile


class Kind(StrEnum):
    READ_ONLY = "read-only"
    WRITABLE = "writable"
    DEVICE = "device"
    PRIVATE = "private"  # This is a folder of autoiso's that persists for the project.
    LAYERED = "copy-on-write"  # The host's folder shows, and what is written stays in the private home.
    SUPPLIED = "supplied"  # This is a read-only file or folder of autoiso's.
    SCRATCH = "scratch"
    PARENTS = "parents"  # This is an empty read-only folder that only leads to other mounts.
    LINK = "link"
    PROC = "proc"
    DEV = "dev"


HOST_KINDS = (Kind.READ_ONLY, Kind.WRITABLE, Kind.DEVICE)


class Ambient(StrEnum):
    """The origins of what every sandbox has without a grant."""

    SYSTEM = "system"
    ROOT = "root"
    CODE = "autoiso's code"
    TOOLCHAIN = "toolchain"
    DOTFILE = "dotfile"


class Mount(NamedTuple):
    kind: Kind
    path: str
    origin: str  # This is the rule or reason behind it.
    source: str = ""  # This is a path on the host, or a link's text.
    status: os.stat_result | None = None  # This is the source's, when it was checked.


_ROOT = Mount(Kind.PARENTS, "/", "not granted")


class View:
    def __init__(self) -> None:
        self.by_path = {"/": _ROOT}
        self.left_out: list[str] = []  # These are granted, but the host did not have them.

    def add(self, mount: Mount) -> None:
        self.by_path[mount.path] = mount

    def add_links(self, trail: Trail, origin: str) -> None:
        for path, text in trail.links.items():
            self.by_path.setdefault(path, Mount(Kind.LINK, path, origin, text))

    def expose(self, trail: Trail, kind: Kind, origin: str) -> None:
        """The target at its real path, and the same links to it as the host has."""
        self.add_links(trail, origin)
        self.add(Mount(kind, trail.real, origin, trail.real, trail.status))

    def offer(self, trail: Trail, origin: str) -> None:
        """Make something readable, unless a rule already decides about it."""
        if trail.status:
            self.add_links(trail, origin)
            if not self.shows_host(trail.real) and trail.real not in self.by_path:
                self.expose(trail, Kind.READ_ONLY, origin)

    def after(self, move: Move) -> View:
        """The same mounts, once the host has moved folders. One that lies in a granted folder moves inside too."""
        view, placed = View(), {"/": ""}
        for path in sorted(self.by_path.keys() - {"/"}, key=len):
            mount, holder = self.by_path[path], self.under(path)
            below = path[len(holder.path.rstrip("/")) :]
            if holder.kind in HOST_KINDS:
                point, top = move(holder.source + below), move(holder.source)
                if not paths.is_within(point, top):
                    raise Refusal(f"{paths.shorten(path)} has left {paths.shorten(holder.path)}, which is granted too")
                below = point[len(top) :]
            placed[path] = placed[holder.path] + below
            view.add(
                mount._replace(
                    path=placed[path], source=move(mount.source) if mount.kind in HOST_KINDS else mount.source
                )
            )
        return view

    def at(self, path: str) -> Mount:
        """The mount that decides what is at `path`."""
        while not (mount := self.by_path.get(path)) or mount.kind is Kind.LINK:
            path = path.rpartition("/")[0] or "/"
        return mount

    def through_links(self, path: str) -> str:
        """It follows a link that the view itself has, such as /bin, by its recorded text. The host is not asked."""
        for step in reversed(paths.lineage(path)):
            if (mount := self.by_path.get(step)) and mount.kind is Kind.LINK:
                return os.path.normpath(os.path.join(os.path.dirname(step), mount.source)) + path[len(step) :]
        return path

    def under(self, path: str) -> Mount:
        """The mount that holds the mount point `path`."""
        return self.at(os.path.dirname(path))

    def private_file(self, path: str) -> PrivateFile | None:
        """Returns None unless `path` is in one of the project's private folders."""
        holder = self.at(path.removesuffix("/."))
        relative = path[len(holder.path) + 1 :]
        return PrivateFile(holder.source, relative) if holder.kind == Kind.PRIVATE and relative else None

    def shows_host(self, path: str) -> bool:
        mount = self.at(path)
        return mount.kind in HOST_KINDS and mount.source == mount.path

    def showings(self, host_path: str) -> list[tuple[Mount, str]]:
        """Each place inside where a real host path, or a granted part of it, appears."""
        by_source, below = self._host_index
        found = [(mount, mount.path) for mount in below.get(host_path, ())]
        for folder in paths.lineage(host_path):
            for mount in by_source.get(folder, ()):
                inside = mount.path + host_path[len(folder) :]
                if self.at(inside) is mount:
                    found.append((mount, inside))
        return found[::-1]

    @cached_property
    def host_mounts(self) -> list[Mount]:
        """It is computed once, so the view must be finished."""
        return [mount for mount in self.by_path.values() if mount.kind in HOST_KINDS]

    @cached_property
    def _host_index(self) -> tuple[dict[str, list[Mount]], dict[str, list[Mount]]]:
        """The host mounts of each source, and those below each folder."""
        by_source: dict[str, list[Mount]] = {}
        below: dict[str, list[Mount]] = {}
        for mount in self.host_mounts:
            by_source.setdefault(mount.source, []).append(mount)
            for folder in paths.lineage(mount.source)[1:]:
                below.setdefault(folder, []).append(mount)
        return by_source, below

    def seal_parents(self, path: str) -> None:
        """Make the folders that lead to `path` read-only, so that nothing is saved there by mistake."""
        holder = self.under(path)
        if holder.kind in (Kind.PRIVATE, Kind.SCRATCH):
            top = paths.lineage(path)[-len(paths.lineage(holder.path)) - 1]
            # Dot-folders and /run hold what programs write for themselves.
            if top not in self.by_path and "/." not in top[len(holder.path) :] and holder.path != "/run":
                self.add(Mount(Kind.PARENTS, top, "leads to a mount"))

    def mounts(self) -> list[Mount]:
        """Parents first, without what a parent already provides."""
        needed = (m for m in self.by_path.values() if m is not _ROOT and not self._is_provided(m))
        return sorted(needed, key=lambda mount: mount.path.split("/"))

    def _is_provided(self, mount: Mount) -> bool:
        holder = self.under(mount.path)
        if not self.shows_host(holder.path):
            return False
        return mount.kind == Kind.LINK or (mount.kind == holder.kind and mount.source == mount.path)
