"""Finding what `deny` and `protect` patterns match: one walk for all of them, then events."""

import os

from autoiso.base import paths
from autoiso.base.errors import unsupported_policy
from autoiso.base.moves import Move
from autoiso.guard.masks import HIDE, Masks
from autoiso.linux import inotify, walk
from autoiso.linux.inotify import Event
from autoiso.plan.plan import Plan
from autoiso.policy import patterns

MAX_ENTRIES = walk.MAX_ENTRIES


class Search:
    def __init__(self, plan: Plan, masks: Masks, move: Move) -> None:
        """After a move, a file is judged by the path that it had when the plan was made."""
        self.masks = masks
        self.in_plan = move.backward() if move else Move({})
        self.plan = plan
        searches = [*each.searches() for each in plan.policy.pattern_lists]
        self.candidates = patterns.name_filter(searches)
        self.granted = plan.granted_roots
        tops = plan.search_tops(searches)
        moved = [folder for folder in move.folders if move(folder) != folder]
        self.tops = {
            *map(move, tops),
            *(move(each) for each in moved if any(paths.is_within(each, top) for top in tops)),
        }
        self.walked: set[str] = set()
        self.unsearched: set[str] = set()
        self.has_hidden = False

    def start(self) -> None:
        rules: list[tuple[str, str]] = []
        for top in self.tops:
            self.masks.triggers.add(top, self.masks.view.at(top).source or top, ("", top))
            self._visit(top, rules)
        self.masks.apply(rules)

    def notices(self) -> list[str]:
        notices = []
        if too_deep := [path for path in self.unsearched if len(os.fsencode(path)) > walk.MAX_PATH]:
            notices.append(f"{paths.shorten(min(too_deep))[:100]}... is too deep to search, so its end is hidden")
        typed = [
            pattern.target
            for each in self.plan.policy.pattern_lists
            for pattern in each.searches()
            if pattern.origin == "--deny" and not pattern.implied
        ]
        if typed and not self.has_hidden:
            notices.append(f"--deny: {', '.join(typed)} matches nothing that exists now")
        return notices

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
                if event.mask & inotify.IS_DIR or self.candidates(self.in_plan(event.folder), [event.name]):
                    self._visit(event.path, rules)
            elif any(paths.is_within(top, event.path) for top in self.tops):
                self.start()
        self.masks.apply(rules)

    def _judge(self, path: str, is_folder: bool, rules: list[tuple[str, str]]) -> bool:
        """Returns False if nothing below it needs a look."""
        planned = self.in_plan(path)
        actions = self.plan.rules_at(planned, is_folder, self.granted.root_for(planned))
        rules += [(action, path) for action in actions]
        self.has_hidden |= HIDE in actions
        return HIDE not in actions

    def _visit(self, top: str, rules: list[tuple[str, str]]) -> None:
        is_folder = os.path.isdir(top) and not os.path.islink(top)
        if not self._judge(top, is_folder, rules) or not is_folder:
            return
        try:
            for folder in walk.walk(top, MAX_ENTRIES, before_listing=self._watch):
                if not folder.is_listed:  # What cannot be searched must not be seen either.
                    rules.append((HIDE, folder.path))
                    self.unsearched.add(folder.path)
                names = folder.entries
                names.pop(".git", None)
                for name in self.candidates(self.in_plan(folder.path), list(names)):
                    if name in names and not self._judge(f"{folder.path}/{name}", names[name], rules):
                        del names[name]
        except walk.TooLarge:
            cause = f"the patterns would have to search more than {MAX_ENTRIES:,} entries under {top}"
            raise unsupported_policy(cause, 'Name paths instead ("./.env"), or deny the large folders.') from None

    def _watch(self, folder: str) -> None:
        self.masks.watcher.watch(folder, inotify.APPEARED)
        self.walked.add(folder)
