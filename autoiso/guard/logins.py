"""One agent login for all sandboxes, for those who ask for it.

Only the login file is kept in step. Sharing its folder would let one project plant settings in another.
"""

import os

from autoiso.base import files, paths
from autoiso.linux import inotify
from autoiso.linux.inotify import Event, Inotify
from autoiso.plan.plan import Plan
from autoiso.state.private_files import PrivateFile

_SAVED = inotify.CLOSE_WRITE | inotify.MOVED_TO


def store(agent: str) -> str:
    return f"{paths.state_dir()}/logins/{agent}"


class SharedLogins:
    def __init__(self, plan: Plan, watcher: Inotify) -> None:
        self.pairs: list[tuple[PrivateFile, str]] = []
        for path, agent in plan.policy.shared_logins.items():
            if own := plan.view.private_file(path):
                shared = f"{store(agent)}/{os.path.basename(path)}"
                files.make_private_dirs(store(agent))
                own.make_folder()
                for file in (own.path, shared):
                    watcher.watch(os.path.dirname(file), _SAVED)
                self.pairs.append((own, shared))
                _copy(own, shared, outward=not files.exists(shared))

    def on_events(self, events: list[Event]) -> None:
        saved = {event.path for event in events if event.mask & _SAVED} if self.pairs else set()
        for own, shared in self.pairs:
            if own.path in saved or shared in saved:
                _copy(own, shared, outward=own.path in saved)


def _copy(own: PrivateFile, shared: str, outward: bool) -> None:
    mine, ours = own.read(), files.read(shared)
    if mine != ours and outward and mine:
        files.write(shared, mine)
    elif mine != ours and not outward and ours:
        own.write(ours)
