"""Hidden and read-only paths, kept so when the host replaces them."""

import os
from collections.abc import Iterable

from autoiso import paths
from autoiso.keeper.guard.mounter import Mounter
from autoiso.linux import inotify
from autoiso.linux.inotify import Event, Inotify
from autoiso.plan import links
from autoiso.plan import view as kinds
from autoiso.plan.view import View

HIDE, FREEZE, PIN = "hide", "freeze", "pin"


class Masks:
    def __init__(self, view: View, mounter: Mounter, watcher: Inotify) -> None:
        self.view = view
        self.mounter = mounter
        self.watcher = watcher
        # For each host path, the rules to apply again when something appears there.
        self.triggers: dict[str, set[tuple[str, str]]] = {}

    def apply(self, rules: Iterable[tuple[str, str]]) -> None:
        """Each rule is an action and a host path."""
        work: dict[str, set[str]] = {HIDE: set(), FREEZE: set(), PIN: set()}
        for action, path in rules:
            trail = links.follow(path)
            for link in trail.links:
                self._plan((action, path), PIN, link, work)
            self._plan((action, path), action, trail.real, work)
        if any(work.values()):
            with self.mounter.inside():
                # Pins first: cloning a folder costs time for each mount already on the project.
                for path in sorted(work[PIN]):
                    self.mounter.pin(path)
                for path in sorted(work[FREEZE]):
                    self.mounter.freeze(path)
                for path in sorted(work[HIDE]):
                    self.mounter.mask(path)

    def _plan(self, rule: tuple[str, str], action: str, real: str, work: dict[str, set[str]]) -> None:
        for mount, inside in self.view.showings(real):
            writable = mount.kind == kinds.WRITABLE
            if action != HIDE and not writable:
                continue
            # The watch comes before the look, so that nothing appears unseen between them.
            for host_path in reversed([p for p in paths.lineage(real) if len(p) > len(mount.source)]):
                if host_path not in self.triggers:
                    self.watcher.watch(os.path.dirname(host_path), inotify.APPEARED)
                self.triggers.setdefault(host_path, set()).add(rule)
            if os.path.lexists(real):
                work[action].add(inside)
                if writable:  # Renaming a parent would carry the path away from its rule.
                    work[PIN].update(p for p in paths.lineage(inside)[1:] if len(p) > len(mount.path))

    def on_events(self, events: list[Event]) -> None:
        appeared = {event.path for event in events if event.mask & inotify.APPEARED}
        if any(event.mask & inotify.OVERFLOW for event in events):
            appeared = set(self.triggers)
        rules = {rule for path in appeared for rule in self.triggers.get(path, ())}
        for _, path in rules:
            for folder in paths.lineage(links.follow(path).real):
                if not appeared.isdisjoint(paths.lineage(folder)[1:]):
                    self.watcher.watch(os.path.dirname(folder), inotify.APPEARED)
        for path in appeared:
            self.mounter.pinned.pop(path, None)  # Its inode number may have been reused.
        self.apply(rules)
