"""Finding what `deny` and `protect` patterns match: one walk for all of them, then events."""

import os

from autoiso.base import paths
from autoiso.base.errors import unsupported_policy
from autoiso.guard.masks import HIDE, Masks
from autoiso.linux import inotify
from autoiso.linux.inotify import Event
from autoiso.plan.plan import Plan
from autoiso.policy import patterns

MAX_ENTRIES = 3_000_000


class Search:
    def __init__(self, plan: Plan, masks: Masks) -> None:
        self.masks = masks
        self.lists = [each for each in plan.policy.pattern_lists if each.searches()]
        searches = [pattern for each in self.lists for pattern in each.searches()]
        self.candidates = patterns.name_filter(searches)
        self.granted = plan.granted_roots
        tops = set(self.granted) if any(not pattern.folder for pattern in searches) else set()
        for folder in {os.path.realpath(pattern.folder) for pattern in searches if pattern.folder}:
            tops.update(mount.source + inside[len(mount.path) :] for mount, inside in plan.view.showings(folder))
        self.tops = [top for top in tops if tops.isdisjoint(paths.lineage(top)[1:])]
        self.walked: set[str] = set()

    def start(self) -> None:
        rules: list[tuple[str, str]] = []
        for top in self.tops:
            self.masks.triggers.add(top, self.masks.view.at(top).source or top, ("", top))
            self._visit(top, rules)
        self.masks.apply(rules)

    def on_events(self, events: list[Event]) -> None:
        if not self.tops:
            return
        if any(event.mask & inotify.OVERFLOW for event in events):
            self.start()
            return
        rules: list[tuple[str, str]] = []
        for event in events:
            if not event.mask & inotify.APPEARED or event.name == ".git":
                continue
            if event.folder in self.walked:
                if event.mask & inotify.IS_DIR or self.candidates(event.folder, [event.name]):
                    self._visit(event.path, rules)
            elif any(paths.is_within(top, event.path) for top in self.tops):
                self.start()
        self.masks.apply(rules)

    def _judge(self, path: str, is_folder: bool, rules: list[tuple[str, str]]) -> bool:
        """False if nothing below it needs a look."""
        root = self.granted.root_for(path)
        actions = {each.action for each in self.lists if each.match(path, is_folder, root)}
        rules += [(action, path) for action in actions]
        return HIDE not in actions

    def _visit(self, top: str, rules: list[tuple[str, str]]) -> None:
        is_folder = os.path.isdir(top) and not os.path.islink(top)
        waiting = [top] if self._judge(top, is_folder, rules) and is_folder else []
        watch, candidates, seen = self.masks.watcher.watch, self.candidates, 0
        while waiting:
            folder = waiting.pop()
            watch(folder, inotify.APPEARED)
            self.walked.add(folder)
            try:
                with os.scandir(folder) as listed:
                    kinds = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listed}
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                # What cannot be searched, being another user's or too deep, must not be seen either.
                rules.append((HIDE, folder if len(os.fsencode(folder)) < 4000 else os.path.dirname(folder)))
                continue
            seen += len(kinds)
            if seen > MAX_ENTRIES:
                cause = f"the patterns would have to search more than {MAX_ENTRIES:,} entries under {top}"
                raise unsupported_policy(cause, 'Name paths instead ("./.env"), or deny the large folders.')
            kinds.pop(".git", None)
            for name in candidates(folder, list(kinds)):
                if name in kinds and not self._judge(f"{folder}/{name}", kinds[name], rules):
                    del kinds[name]
            waiting += [f"{folder}/{name}" for name, is_folder in kinds.items() if is_folder]
