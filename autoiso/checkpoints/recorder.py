"""The process that takes a sandbox's checkpoints: before each command, and whenever the project falls quiet."""

import gc
import os
import time
from contextlib import nullcontext, suppress
from typing import NamedTuple

from autoiso.base import errors, files
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.checkpoints import scanning, snapshot, thinning
from autoiso.checkpoints.difference import Difference
from autoiso.checkpoints.messages import Alert, Progress, Recorded, Rests, RunBegins, RunEnds
from autoiso.checkpoints.scanning import Dirty
from autoiso.checkpoints.store import Checkpoint, Kind, Mark
from autoiso.checkpoints.timeline import UNDO, Timeline, place_for
from autoiso.linux import inotify, process
from autoiso.linux.folders import HeldFolder
from autoiso.linux.loop import Loop
from autoiso.policy.model import CheckpointBudget
from autoiso.project.resolve import Location
from autoiso.state import checkpoint_places
from autoiso.state.runs import Run, Runs
lazy from autoiso.checkpoints import losses

_CHANGES = (
    inotify.APPEARED | inotify.DELETE | inotify.MOVED_FROM | inotify.MODIFY | inotify.ATTRIB | inotify.CLOSE_WRITE
)
_QUIET_SECONDS, _LATEST_SECONDS = 2, 60
_LOOK_SECONDS = 0.25  # An event has no time, so a checkpoint can be late by this much.
_MANY = 10


class _Watch:
    """It knows where the project has changed, unless it has had to give up."""

    def __init__(self, timeline: Timeline) -> None:
        self.place = timeline.store.place
        self.watcher = inotify.Inotify()
        self.dirty = scanning.EVERYTHING
        self.is_blind = False
        # The guard cannot do without its watches, so most are left to it.
        self.most = int(files.read_text("/proc/sys/fs/inotify/max_user_watches") or 8192) // 4

    def add(self, folder: str) -> None:
        self.is_blind |= len(self.watcher.folders) >= self.most
        try:
            if not self.is_blind:
                self.watcher.watch(folder, _CHANGES)
        except OSError:
            self.is_blind = True

    def notice(self) -> bool:
        """Returns whether anything has happened. It is bounded, since a sandbox can make events without end."""
        has_events = False
        for _ in range(8):
            if not (events := self.watcher.read()):
                return has_events
            has_events = True
            if self.dirty is scanning.EVERYTHING or any(event.mask & inotify.OVERFLOW for event in events):
                self.dirty = scanning.EVERYTHING
                continue
            for folder, name in {(each.folder, each.name if each.mask & inotify.IS_DIR else "") for each in events}:
                path = snapshot.in_snapshot(self.place, folder) or ""
                self.dirty.folders.add(path)
                self.dirty.trees.update([f"{path}/{name}"] if name else [])
        self.dirty = scanning.EVERYTHING
        return True

    def take(self) -> Dirty:
        self.notice()
        dirty, self.dirty = self.dirty, Dirty(set(), set())
        return scanning.EVERYTHING if self.is_blind else dirty


class _Open(NamedTuple):
    begun: RunBegins
    time: float
    checkpoint: Checkpoint | None


class Recorder:
    def __init__(self, keeper: Channel, project: str, timeline: Timeline | None) -> None:
        """Without a timeline it only records the runs."""
        self.keeper = keeper
        self.runs = Runs(project)
        self.timeline = timeline
        self.watch = _Watch(timeline) if timeline else None
        self.loop = Loop()
        self.open: dict[int, _Open] = {}
        self.newest: Checkpoint | None = None
        self.changing_since = self.last_change = self.told_progress = 0.0
        self.trouble = ""
        self.is_resting = False
        if timeline and self.watch:
            timeline.before_listing, timeline.on_progress = self.watch.add, self._tell_progress
            self.first_place = timeline.store.place
            self.folder = HeldFolder(os.open(project, os.O_PATH))

    def serve(self) -> None:
        self.loop.add(self.keeper.fileno(), self._hear)
        self._take(Kind.START)  # This goes on while the sandbox starts.
        self.is_late = process.wait_readable(self.keeper.fileno(), 0)
        self._await_change()
        self.loop.run()

    def _tell_progress(self, done: int, total: int) -> None:
        if time.monotonic() - self.told_progress > 1:
            self.told_progress = time.monotonic()
            self.keeper.send(Progress(f"taking a checkpoint: {done:,} of {total:,} files"), seconds=0)

    def _follow_move(self, timeline: Timeline, watch: _Watch) -> None:
        """The sandbox goes on writing to its project wherever the host moves that."""
        if self.folder.is_deleted:  # Another folder may have taken its name.
            raise Refusal("the project's folder has been deleted")
        now, earlier = self.folder.path, timeline.store.place
        if now == self.first_place.project == earlier.project:
            return
        place, owner = checkpoint_places.after_move(self.first_place, now)
        self.runs = Runs(owner)
        if place != earlier:
            timeline.move_to(place)
            watch.place, watch.dirty = place, scanning.EVERYTHING
        if place.tree != earlier.tree or place.store != earlier.store:
            self.newest = None
            self.open = {pane: run._replace(checkpoint=None) for pane, run in self.open.items()}

    def _take(self, kind: Kind, starts_run: bool = False, looks: bool = True) -> Checkpoint | None:
        """A failure stops no command. The person is told."""
        if not self.timeline or not self.watch:
            return None
        self.told_progress = time.monotonic()
        command = ", ".join(dict.fromkeys(each.begun.command for each in self.open.values()))
        try:
            self._follow_move(self.timeline, self.watch)
            store, dirty = self.timeline.store, self.watch.take() if looks else Dirty(set(), set())
            with store.writing():
                self.newest = self.timeline.take(errors.printable(command), kind, dirty)
                if starts_run:
                    store.set_mark(Mark.RUN, self.newest.id)
            self.trouble = (
                "the checkpoint lacks files for want of room; see `autoiso status`"
                if self.timeline.is_short_of_room
                else ""
            )
            if kind is Kind.START and self.timeline.vanished >= _MANY:
                self.trouble = (
                    f"the checkpoint lacks {self.timeline.vanished:,} files that were removed while it was taken"
                )
        except (Refusal, OSError) as error:
            self.trouble = f"no checkpoint was taken: {errors.as_refusal(error).cause}"
            self.watch.dirty = scanning.EVERYTHING
            return None
        return self.newest

    def _hear(self) -> None:
        match self.keeper.receive(RunBegins, RunEnds, Rests):
            case RunBegins(pane) as begun:
                # A shell that has not waited may have changed the project since, so the first checkpoint is its own.
                checkpoint = self._take(Kind.START, starts_run=True, looks=begun.waits or not self.is_late)
                self.is_late = self.is_resting = False
                self._await_change()
                self.open[pane] = _Open(begun, time.time(), checkpoint)
                self.keeper.send(Recorded(checkpoint.id if checkpoint else 0, [self.trouble] if self.trouble else []))
            case Rests():
                self.is_resting = True
                self._take(Kind.LATER)  # Background jobs have ended since the last run did.
                self.loop.later(_QUIET_SECONDS, self._tidy)
            case RunEnds() as ended:
                self._end(ended)
            case None:
                if not self.is_resting:
                    self._take(Kind.LATER)
                self._tidy()
                self.loop.stop()

    def _end(self, ended: RunEnds) -> None:
        earlier = self.newest
        checkpoint, run = self._take(Kind.LATER), self.open.pop(ended.pane, None)
        counts, notices = (0, 0, 0), []
        if self.timeline and run and run.checkpoint and checkpoint and checkpoint.id != run.checkpoint.id:
            with suppress(Refusal):
                found = self.timeline.difference(run.checkpoint.root, checkpoint.root)
                counts = found.counts()
                if not run.begun.waits:  # A shell may hold a day's work, and its earlier losses have been named.
                    notices = self._latest_loss(earlier, checkpoint)
                elif loss := _warning(found):
                    is_last = self.timeline.store.mark(Mark.RUN) == str(run.checkpoint.id)
                    undo = f"autoiso undo {'--run' if is_last else run.checkpoint.id}"
                    notices = [f"{run.begun.command} {loss}; `{undo}` takes that back"]
        if run:
            before = run.checkpoint.id if run.checkpoint else None
            times = int(run.time), int(time.time())
            self.runs.add(
                Run(
                    run.begun.line,
                    *times,
                    ended.status,
                    before,
                    *counts,
                    ended.hosts,
                    ended.credentials,
                    ended.refusals,
                )
            )
        self.keeper.send(
            Recorded(checkpoint.id if checkpoint else 0, notices + ([self.trouble] if self.trouble else []))
        )

    def _await_change(self) -> None:
        if self.watch and self.watch.is_blind:
            self.loop.later(_LATEST_SECONDS, self._when_quiet)
        elif self.watch:
            self.loop.add(self.watch.watcher.fileno(), self._on_change)

    def _on_change(self) -> None:
        """Until the project is quiet, the kernel gathers the events, and a build does not wake this for each."""
        assert self.watch
        self.loop.remove(self.watch.watcher.fileno())
        self.changing_since = self.last_change = time.monotonic()
        self.watch.notice()
        self.loop.later(_LOOK_SECONDS, self._when_quiet)

    def _when_quiet(self) -> None:
        assert self.watch and self.timeline
        if self.is_resting:
            return  # These are the person's changes, and the next run's checkpoint has them.
        now = time.monotonic()
        if self.watch.notice():
            self.last_change = now
        if now - self.last_change < _QUIET_SECONDS and now - self.changing_since < _LATEST_SECONDS:
            self.loop.later(_LOOK_SECONDS, self._when_quiet)
            return
        earlier, trouble = self.newest, self.trouble
        checkpoint = self._take(Kind.LATER)
        if self.trouble and self.trouble != trouble:
            self.keeper.send(Alert(self.trouble))
        self._tidy()
        self._await_change()
        # A shell's commands are not seen, so this is the moment to speak of one.
        for notice in self._latest_loss(earlier, checkpoint):
            self.keeper.send(Alert(notice))

    def _latest_loss(self, earlier: Checkpoint | None, latest: Checkpoint | None) -> list[str]:
        if self.timeline and earlier and latest and latest.id == earlier.id + 1 and latest.command != UNDO:
            with suppress(Refusal):
                if loss := _warning(self.timeline.difference(earlier.root, latest.root)):
                    return [f"something {loss}; `autoiso undo {earlier.id}` takes that back"]
        return []

    def _tidy(self) -> None:
        if self.timeline:
            store = self.timeline.store
            with suppress(Refusal):
                if thinning.is_due(store):
                    with store.writing():
                        thinning.by_age(store, self.timeline.budget)
                    store.shrink()
                store.settle()


def _warning(found: Difference) -> str:
    if not (found.refs or found.remade or found.counts()[2]):
        return ""
    return losses.warning(found)


def run(keeper: Channel, location: Location, budget: CheckpointBudget) -> None:
    gc.freeze()  # What is shared with the keeper stays shared.
    gc.enable()
    project, timeline = location.project, None
    try:
        if project and budget.is_on:
            os.stat(project)  # After a move, a replaced recorder must not start a history under the former name.
            timeline = Timeline(place_for(location), budget)
        recorder = Recorder(keeper, project, timeline)
    except (Refusal, OSError) as error:
        recorder = Recorder(keeper, project, None)
        recorder.trouble = f"no checkpoint is taken: {errors.as_refusal(error).cause}"
    with timeline or nullcontext():
        recorder.serve()
