"""A project's checkpoints: taking one, and choosing one."""

import os
from collections.abc import Callable
from itertools import pairwise

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.checkpoints import scanning, snapshot, thinning
from autoiso.checkpoints.difference import Difference, shown_path
from autoiso.checkpoints.scanning import Dirty, Scan
from autoiso.checkpoints.store import Checkpoint, Kind, Mark, Store
from autoiso.linux import walk
from autoiso.policy.model import CheckpointBudget
from autoiso.project import repository
from autoiso.project.resolve import Location
from autoiso.state import checkpoint_places
from autoiso.state.checkpoint_places import Place

UNDO = "autoiso undo"


def place_for(location: Location) -> Place:
    common = location.common_git_dir
    own = repository.git_dir(location.project) if common else None
    return checkpoint_places.provide(location.project, common or "", own or "")


class Timeline:
    def __init__(self, place: Place, budget: CheckpointBudget) -> None:
        self.store = Store(place)
        self.budget = budget
        self.scratch = f"{paths.runtime_dir()}/sweeps/checkpoints-{os.urandom(4).hex()}"
        self.before_listing: Callable[[str], None] = lambda _: None
        self.on_progress: Callable[[int, int], None] = lambda *_: None
        self.spares: Callable[[str], bool] = lambda _: False
        self.is_short_of_room = False
        self.vanished = 0  # So many files were removed while the last scan was reading them.

    def __enter__(self) -> Timeline:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()
        walk.remove_tree(self.scratch)

    def move_to(self, place: Place) -> None:
        earlier, self.store = self.store, Store(place)
        earlier.close()

    def difference(self, old: str, new: str, within: list[str] | None = None) -> Difference:
        return Difference(self.store, old, new, self.scratch, within, self.spares)

    def _scan(self, dirty: Dirty, kind: Kind) -> str:
        while True:
            scan = Scan(self.store, thinning.room(self.store, self.budget, kind), self.scratch)
            scan.before_listing, scan.on_progress = self.before_listing, self.on_progress
            root = scan.run(self.store.mark(Mark.HEAD), dirty)
            # A folder that has been moved would pass for one whose files were all deleted.
            if not os.path.isdir(project := self.store.place.project):
                raise Refusal(f"{paths.shorten(project)} has been moved or deleted", "Open a pane where it is now.")
            self.store.set_mark(Mark.HEAD, root)
            self.vanished = scan.vanished
            self.is_short_of_room, dirty = scan.is_short_of_room, scanning.EVERYTHING
            if not scan.is_short_of_room or not thinning.make_room(self.store, self.budget, kind):
                return root

    def now(self) -> str:
        """The root of the project as it is, without a checkpoint."""
        with self.store.writing():
            return self._scan(scanning.EVERYTHING, Kind.LATER)

    def take(self, command: str, kind: Kind, dirty: Dirty = scanning.EVERYTHING) -> Checkpoint:
        """The caller is writing. It returns the newest checkpoint, if nothing has changed since."""
        store = self.store
        earlier = store.mark(Mark.HEAD)
        root = self._scan(dirty, kind) if any(dirty) or not earlier else earlier
        newest = next(iter(store.checkpoints(most=1)), None)
        if newest is None:
            newest = store.add(root, command, (0, 0, 0))
        elif root not in (newest.root, store.mark(Mark.COMPARED)):
            if (found := self.difference(newest.root, root)).is_felt() or found.unkept:
                newest = store.add(root, command, found.counts())
            store.set_mark(Mark.COMPARED, root)
        if kind is Kind.START and newest.kind != kind:
            store.update(newest := newest._replace(kind=kind))
        return newest

    def choose(
        self, wanted: str, of_run: bool, now: str, within: list[str] | None, since: int = 0
    ) -> Checkpoint | None:
        """`wanted` is an id or a name, or "". Nothing before the checkpoint `since` is chosen."""
        every = [each for each in self.store.checkpoints() if each.id >= since]
        if of_run and wanted:
            raise Refusal("--run chooses a checkpoint itself", "Leave out either it or the id.")
        if of_run:  # A command that has changed nothing is passed over.
            last = int(self.store.mark(Mark.RUN) or 0)
            every = [each for each in every if each.id <= last and each.kind == Kind.START]
        if not wanted and (of_run or not self.store.mark(Mark.UNDOING)):
            differing = (
                each for each in every if each.root != now and self.difference(each.root, now, within).is_felt()
            )
            return next(differing, None)
        wanted = wanted or self.store.mark(Mark.UNDOING)
        if found := next((each for each in every if wanted and wanted in (str(each.id), each.name)), None):
            return found
        raise Refusal(f'there is no checkpoint "{wanted}"', "List them with `autoiso checkpoints`.")

    def changed_between_runs(self, since: int, is_idle: bool) -> set[str]:
        """The files that changed after that checkpoint while no pane was open, so most likely by the person's hand."""
        later = [each for each in self.store.checkpoints()[::-1] if each.id >= since]
        steps = [(old.root, new.root) for old, new in pairwise(later) if not new.command]
        if is_idle and later:
            steps.append((later[-1].root, self.store.mark(Mark.HEAD)))
        return {shown_path(change.path) for step in steps for change in self.difference(*step).files}

    def left_out(self) -> dict[str, str]:
        found = snapshot.Snapshot(self.store, self.store.mark(Mark.HEAD)).left_out()
        return {snapshot.on_host(self.store.place, path): why for path, why in sorted(found.items())}
