"""Watching paths that may not exist yet, or whose folders may be replaced."""

import errno
import os

from autoiso.base import paths
from autoiso.linux import inotify
from autoiso.linux.inotify import Event, Inotify


class Watcher(Inotify):
    exhausted = False  # some folder could not be watched

    def watch(self, folder: str, mask: int) -> None:
        try:
            super().watch(folder, mask)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            self.exhausted = True


class Triggers[Token]:
    def __init__(self, watcher: Watcher, mask: int = inotify.APPEARED) -> None:
        self.watcher = watcher
        self.mask = mask
        self.tokens: dict[str, set[Token]] = {}
        self.watched: dict[str, int] = {}

    def add(self, path: str, top: str, token: Token, only_appearing: bool = False) -> None:
        """Fire `token` on an event at `path`, or when a folder between `top` and it appears."""
        for step in reversed([step for step in paths.lineage(path) if len(step) > len(top)]):
            folder = os.path.dirname(step)
            mask = self.mask if step == path and not only_appearing else inotify.APPEARED
            if mask & ~self.watched.get(folder, 0):
                self.watcher.watch(folder, mask)
                self.watched[folder] = mask | self.watched.get(folder, 0)
            self.tokens.setdefault(step, set()).add(token)

    def take_all(self) -> set[Token]:
        """The caller adds their paths again."""
        tokens = {*each for each in self.tokens.values()}
        self.tokens, self.watched = {}, {}
        return tokens

    def fired(self, events: list[Event]) -> set[Token]:
        """Whoever handles a token adds its path again, which renews the watches."""
        hit = {event.path for event in events if event.mask & self.mask} & self.tokens.keys()
        if any(event.mask & inotify.OVERFLOW for event in events):
            hit = set(self.tokens)
        if not hit.isdisjoint(self.watched):
            self.watched = {f: mask for f, mask in self.watched.items() if hit.isdisjoint(paths.lineage(f))}
        return {*self.tokens[path] for path in hit}
