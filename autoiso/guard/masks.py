"""Hidden and read-only paths, kept so when the host replaces them."""

import errno
import os
from collections.abc import Iterable

from autoiso.base import paths
from autoiso.base.errors import unsupported_policy
from autoiso.base.moves import Move
from autoiso.bubblewrap.view import HOST_KINDS, Kind, View
from autoiso.guard.mounter import Mounter
from autoiso.guard.watching import Triggers, Watcher
from autoiso.linux import inotify
from autoiso.linux.inotify import Event
from autoiso.policy import patterns
from autoiso.project import links
from autoiso.state import path_sets

HIDE, FREEZE, PIN = patterns.DENY, patterns.PROTECT, "pin"


class Masks:
    def __init__(self, view: View, mounter: Mounter, watcher: Watcher) -> None:
        self.view = view
        self.mounter = mounter
        self.watcher = watcher
        self.triggers: Triggers[tuple[str, str]] = Triggers(watcher, inotify.APPEARED | inotify.MOVED_FROM)
        self.supplied: dict[str, str] = {}
        self.hidden: set[str] = set()  # These are spelled as the sandbox sees them.

    def apply(self, rules: Iterable[tuple[str, str]]) -> None:
        """Each rule is an action and a host path. With no action, the path is only watched."""
        work: dict[str, set[str]] = {HIDE: set(), FREEZE: set(), PIN: set()}
        for action, path in (rule for rule in rules if rule[0]):
            trail = links.follow(path)
            for link in trail.links:
                self._plan((action, path), PIN, link, work)
            self._plan((action, path), action, trail.real, work)
        self.hidden |= work[HIDE]
        if any(work.values()):
            try:
                self._mount(work)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                hint = "Deny a folder instead of its files, or raise fs.mount-max."
                raise unsupported_policy("the file rules need more mounts than the kernel allows", hint) from None

    def _mount(self, work: dict[str, set[str]]) -> None:
        with self.mounter.inside():
            # A pin costs time for every mount on the project, so pins go first, unless one file waits to be hidden.
            steps = [(PIN, self.mounter.pin), (FREEZE, self.mounter.freeze), (HIDE, self.mounter.mask)]
            if len(work[HIDE]) == 1 and not work[FREEZE]:
                steps.reverse()
            for action, mount in steps:
                for path in sorted(work[action]):
                    mount(path)

    def _plan(self, rule: tuple[str, str], action: str, real: str, work: dict[str, set[str]]) -> None:
        for mount, inside in self.view.showings(real):
            writable = mount.kind == Kind.WRITABLE
            if action != HIDE and not writable:
                continue
            self.triggers.add(real, mount.source, rule)  # It comes before the look, so that nothing appears unseen.
            if os.path.lexists(real):
                work[action].add(inside)
                if writable:  # Renaming a parent would carry the path away from its rule.
                    work[PIN].update(p for p in paths.lineage(inside)[1:] if len(p) > len(mount.path))

    def rules_within(self, folder: str) -> list[tuple[str, str]]:
        """A new mount on `folder` lies over the masks of these."""
        return [*rules for path, rules in self.triggers.tokens.items() if paths.is_within(path, folder)]

    def renew(self) -> None:
        self.apply(self.rules_within("/"))

    def relocate(self, move: Move) -> None:
        """A rule goes along with its folder, and also stays for whatever may take that folder's place."""
        self.view = self.view.after(move)
        rules = self.triggers.take_all()
        self.apply(rules | {(action, move(path)) for action, path in rules})
        for path, source in self.supplied.items():
            self.supply(path, source)

    def supply(self, path: str, source: str) -> None:
        """Keep a file of the sandbox's over one of the host's."""
        self.supplied[path] = source
        self.triggers.add(path, os.path.dirname(path), ("", path))
        with self.mounter.inside():
            self.mounter.file_over(path, source)

    def is_read_only(self, path: str) -> bool:
        with self.mounter.inside():
            return all(self.mounter.is_read_only(inside) for _, inside in self.view.showings(path)[:1])

    def on_events(self, events: list[Event]) -> None:
        rules = self.triggers.fired(events)
        if not rules:
            return
        for event in events:
            self.mounter.pinned.pop(event.path, None)  # Its inode number may have been reused.
        self.apply(rules)
        for path in self.supplied.keys() & {path for _, path in rules}:
            self.supply(path, self.supplied[path])
        if any(event.mask & (inotify.MOVED_FROM | inotify.OVERFLOW) for event in events):
            self.follow_renames()

    def follow_renames(self) -> None:
        """A mask moves with its file, as when an editor keeps a backup. Later sandboxes must know where."""
        moved = []
        for inside in self.mounter.masked_paths() - self.hidden if self.hidden else ():
            holder = self.view.at(inside)
            if holder.kind in HOST_KINDS:
                moved.append(holder.source + inside[len(holder.path) :])
                path_sets.RENAMED.add(moved[-1])
        self.apply((HIDE, path) for path in moved)
