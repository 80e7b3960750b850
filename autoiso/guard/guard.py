"""The guard's life. It is a process of its own: it lives in the sandbox's user namespace, and it
goes on if the keeper dies."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple
lazy import pickle

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal, unsupported_policy
from autoiso.base.keeper_messages import HoldStill, Sweep
from autoiso.base.moves import Move
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.session_messages import Moved
from autoiso.base.wire import Channel, FromHost
from autoiso.bubblewrap.view import Kind
from autoiso.guard import last_sweep
from autoiso.guard.git import sweep, tool
from autoiso.guard.git.views import Views
from autoiso.guard.git.watch import LiveSweep
from autoiso.guard.granted_folders import GrantedFolders
from autoiso.guard.host_run import HostRun
from autoiso.guard.logins import SharedLogins
from autoiso.guard.masks import FREEZE, HIDE, PIN, Masks
from autoiso.guard.messages import (
    ChangePlan,
    Finish,
    GuardMarkers,
    PaneClosed,
    PaneOpened,
    Paused,
    PutBack,
    Rest,
    Resume,
    Wake,
)
from autoiso.guard.mounter import Handles, Mounter
from autoiso.guard.pause import Pause
from autoiso.guard.search import Search
from autoiso.guard.watching import Watcher
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import entries, inotify, process, walk
from autoiso.linux.folders import HeldFolder
from autoiso.linux.loop import Loop
from autoiso.plan import limits
from autoiso.plan.plan import Plan
from autoiso.project import repository
from autoiso.state import renames
from autoiso.state.journal import Journal
from autoiso.state.log import FAILED, Log
from autoiso.state.reviews import ReviewQueue
lazy from autoiso.guard import new_mounts

_MORE_WATCHES = "Raise the limit: sudo sysctl fs.inotify.max_user_watches=1048576"
_POLL_SECONDS = 1
_MAY_HAVE_MOVED = inotify.MOVE_SELF | inotify.OVERFLOW
_LOOK_AT_EVERYTHING = [inotify.Event("", "", inotify.OVERFLOW)]


class Listeners(NamedTuple):
    """These belong to the keeper, and are called in the guard's copy of its memory."""

    on_git_config: Callable[[], None]
    on_move: Callable[[Move], None]


class Guard:
    def __init__(
        self,
        plan: Plan,
        handles: Handles,
        journal: Journal,
        scratch: str,
        keeper: Channel,
        sandbox_ended: int,
        listeners: Listeners,
    ) -> None:
        self.keeper = keeper
        self.sandbox_ended = sandbox_ended
        self.plan = plan
        self.journal = journal
        self.scratch = scratch
        self.loop = Loop()
        self.watcher = Watcher()
        self.mounter = Mounter(handles)
        self.folders = GrantedFolders(self.watcher)
        self.masks = Masks(plan.view, self.mounter, self.watcher)
        self.search = Search(plan, self.masks, Move({}))
        self.views = Views(journal, scratch, self.masks, self.loop, sandbox_ended)
        self.listeners = listeners
        self.git = LiveSweep(self.views, listeners.on_git_config, self._on_tampering)
        self.views.secure = self._secure
        self.pause = Pause(handles.root, self.loop)
        self.host_run = HostRun(journal)
        self.logins = SharedLogins(plan, self.watcher)
        self.reviews = ReviewQueue(plan.location.project)
        self.hidden_sockets = {""}
        self.notices: list[str] = []  # Every new pane is shown these.
        self.pane: Pane | None = None
        self.moved: tuple[str, HeldFolder] | None = None
        self.announced = 0
        self.polling = False
        self.is_resting = self.is_disturbed = self.has_missed_events = False
        self.unfinished_sweep: Iterator[None] | None = None

    def start(self, is_root: bool, own_resolver: bool) -> None:
        plan = self.plan
        if is_root:
            self.mounter.freeze_devices()
        scratch = [mount.path for mount in plan.view.by_path.values() if mount.kind == Kind.SCRATCH]
        self.mounter.resize(
            {
                path: limits.scratch_size(plan.policy, path)
                for path in scratch
                if not paths.is_within(path, paths.INSIDE)
            }
        )
        if own_resolver:
            self.masks.supply("/etc/resolv.conf", f"{paths.INSIDE_SERVICES}/resolv.conf")
        self.folders.hold(plan)
        last_sweep.after_crashes(plan.location.project, self.scratch)
        # The views come first, so that the masks lie over them.
        self._start_watching_git()
        self.views.untracked_markers = self._untracked(plan.location.markers)
        self._note_tracked_marker()
        self.git.finish_looking()
        self.notices += self.git.notices
        self._mask()
        self.notices += self.search.notices()
        self.masks.apply((FREEZE, marker) for marker in self.views.untracked_markers)
        self._note_tracked_denials()
        if self.watcher.exhausted:
            raise unsupported_policy("there are too few inotify watches to guard this project's files", _MORE_WATCHES)

    def _mask(self) -> None:
        plan = self.plan
        nested = [m.path for m in plan.view.host_mounts if plan.view.under(m.path).kind == Kind.WRITABLE]
        self.masks.apply(
            [
                *((HIDE, path) for path in plan.hidden),
                *((FREEZE, path) for path in plan.frozen),
                *((PIN, os.path.dirname(path)) for path in nested),
            ]
        )
        self.search.start()

    def _change_plan(self, pickled: bytes) -> None:
        if self.folders.since_start:
            raise Refusal("a folder that it uses has been moved")
        plan, added, removed, _ = pickle.loads(pickled)
        earlier = self.plan, self.masks.view, self.search
        self.plan, self.masks.view, self.search = plan, plan.view, Search(plan, self.masks, Move({}))
        try:
            with new_mounts.NewMounts(self.mounter, plan.view, added).staged():
                self._watch_new_folders()
                self.masks.renew()
                self._mask()
        except Refusal, OSError:
            self.plan, self.masks.view, self.search = earlier
            raise
        new_mounts.remove(self.mounter, removed, plan.view)
        self.folders.hold(plan)
        self._guard_markers(plan.evaluation.location.markers)

    def _guard_markers(self, markers: list[str]) -> None:
        untracked = self._untracked(markers)
        self.masks.apply((FREEZE, marker) for marker in untracked)
        if new := [marker for marker in untracked if marker not in self.views.untracked_markers]:
            self.views.untracked_markers += new
            self.views.tell_surroundings()

    def _watch_new_folders(self) -> None:
        """What lies there is the person's own, since the sandbox could not write it until now."""
        journal = self.journal
        earlier = list(journal.writable)
        new = [folder for folder in self.plan.writable_roots() if not journal.is_writable(folder)]
        journal.writable = [*earlier, *new]
        self.git.learning = True
        try:
            self.git.start(new, [], earlier)
        finally:
            self.git.learning = False
        self.views.tell_surroundings()
        self.git.finish_looking()
        if new:
            self.host_run.compare(journal.places)
            journal.places |= {*new, *journal.roots}
            self.host_run.learn(journal.places, self.plan.home.in_writable)
        journal.save()

    def _start_watching_git(self) -> None:
        journal = self.journal
        journal.writable = self.plan.writable_roots()
        remembered = [path for path in last_sweep.remembered_places(journal.project) if journal.is_writable(path)]
        if journal.load():  # An earlier guard died. Look over what happened since, before trusting any of it.
            earlier = sweep.Sweep(journal, self.scratch)
            for root in sorted({*journal.roots, *journal.writable}):
                earlier.folder(root)
        self.git.learning = True
        self.git.start(journal.writable, [*remembered, *journal.roots], [])
        self.git.learning = False
        if not journal.places:
            journal.places = {*journal.writable, *journal.roots, *remembered}
            self.host_run.learn(journal.places, self.plan.home.in_writable)
        journal.save()

    def _note_tracked_marker(self) -> None:
        """The record of a marker goes by its path, so after a rename no shell hook would find that."""
        project = self.journal.project
        marker = f"{project}/{paths.MARKER}"
        if marker in self.plan.location.markers and not (
            marker in self.views.untracked_markers and os.path.lexists(marker)
        ):
            with suppress(OSError), entries.reach(f"{project}/{paths.MARKER_NOTE}") as name:
                os.mknod(name)

    def _note_tracked_denials(self) -> None:
        project = self.plan.location.project
        hidden = {path for path in self.masks.hidden if project and paths.is_within(path, project)}
        tracked = tool.tracked_among(project, hidden, self.scratch) if hidden else []
        if tracked:
            self.notices.append(tool.describe_tracked_denial(tracked))

    def serve(self) -> None:
        self.loop.add(self.watcher.fileno(), self._settle)
        self.loop.add(self.keeper.fileno(), self._hear)
        self.loop.run()

    def _secure(self, git_dir: str, names: list[str]) -> None:
        """The view's server names a git directory by its present path, perhaps before the event of a move is read."""
        self._follow_moves()
        self.git.secure(git_dir, names)

    def _on_tampering(self, cause: str, moved_git_dir: str) -> None:
        if self.loop.running and not self.pause.is_on:
            self.pause.begin()
            if moved_git_dir:
                self.moved = moved_git_dir, HeldFolder(os.dup(self.views.mounted[moved_git_dir].fd))
            self.keeper.send(Paused(cause, bool(moved_git_dir)))

    def _hear(self) -> None:
        keeper = self.keeper
        message = keeper.receive(
            Rest, Wake, ChangePlan, PaneOpened, PaneClosed, GuardMarkers, Sweep, HoldStill, Resume, PutBack, Finish
        )
        if message is None:
            Log(self.journal.project).add("helper", FAILED, "autoiso-keeper", "it died; open panes go on")
            self.loop.remove(keeper.fileno())
            self.loop.add(self.sandbox_ended, self._finish)
            return
        try:
            self._settle()
            if self.git.due and not isinstance(message, PaneOpened):  # The host may run git next.
                self._carefully(self.git.look_at_pending)
            if isinstance(message, Finish):
                self._finish()
            else:
                keeper.send(Done(self._obey(message)))
        except (Refusal, OSError) as error:
            keeper.send(Refused.of(error))

    def _obey(self, message: FromHost) -> list[str]:
        """Returns notices."""
        match message:
            case PaneOpened(terminal, tmux_socket, tmux):
                if tmux:
                    self.pane = Pane(tmux)
                if tmux_socket not in self.hidden_sockets:
                    self.masks.apply([(HIDE, tmux_socket)])
                    self.hidden_sockets.add(tmux_socket)
                if terminal:
                    self.mounter.add_terminal(terminal)
                return self.notices + self.reviews.notices()
            case PaneClosed(terminal):
                if terminal:
                    self.mounter.remove_terminal(terminal)
                if not self.is_resting:
                    self.host_run.compare(self.journal.places)
                return self.reviews.notices()
            case GuardMarkers(markers):
                self._guard_markers(markers)
            case ChangePlan(pickled):
                self._change_plan(pickled)
            case Rest():
                return self._rest()
            case Wake():
                self._wake()
            case Sweep() if self.is_resting and not self.unfinished_sweep:
                return self.reviews.notices()
            case HoldStill():
                self.pause.begin()
            case Resume() if obstacle := self._obstacle_to(self.folders.new_move()):
                self.keeper.send(Paused(obstacle, False))
            case Resume():
                self._handle(_LOOK_AT_EVERYTHING if self.has_missed_events else [])
                self.has_missed_events = False
                self.pause.end()
            case PutBack() if self.moved:
                self.git.put_back(*self.moved)
            case Sweep(folder, is_thorough) if self.journal.is_writable(folder):
                try:
                    for root in paths.lineage(folder):
                        self.git.expose(root)
                    self.git.look_below(folder, is_thorough)
                finally:
                    self.git.finish_looking()
                self.host_run.compare(self.journal.places)
                self.journal.save()
                return self.reviews.notices()
        return []

    def _rest(self) -> list[str]:
        """It makes the sweep of a sandbox that ends, and leaves the rest of a large tree for idle moments."""
        if self.folders.since_start or self.polling or self.git.lacking or not self._has_views_from_the_start():
            raise Refusal("the sandbox differs from a new one")
        self.masks.follow_renames()
        self.is_resting = True
        self.unfinished_sweep = last_sweep.steps(self.journal, self.scratch)
        self._go_on_sweeping()
        return self.reviews.notices()

    def _has_views_from_the_start(self) -> bool:
        return all(self.journal.is_covered(git_dir) for git_dir in self.views.mounted) and not self.views.restarts

    def _go_on_sweeping(self) -> None:
        if self.unfinished_sweep and next(self.unfinished_sweep, True):
            self.unfinished_sweep = None
            self.journal.close()
        elif self.unfinished_sweep:
            self.loop.later(0.001, self._go_on_sweeping)

    def _wake(self) -> None:
        if self.is_disturbed or not self._has_views_from_the_start():
            raise Refusal("the sandbox differs from a new one")
        self.is_resting = False
        if self.unfinished_sweep is None:  # Otherwise the journal goes on, and the next sweep covers both times.
            self.journal.begin_again()
            self._start_watching_git()
            self.git.finish_looking()
        self.unfinished_sweep = None

    def _settle(self) -> None:
        # This is bounded, so that a sandbox that floods events cannot keep the keeper waiting.
        for _ in range(8):
            if not (events := self.watcher.read()):
                break
            self._handle(events)

    def _handle(self, events: list[inotify.Event]) -> None:
        if self.is_resting:
            self._handle_at_rest(events)
            return
        if any(event.mask & _MAY_HAVE_MOVED for event in events) and self._follow_moves():
            events = [*events, *_LOOK_AT_EVERYTHING]  # Those that were read meanwhile have the former paths.
        for part in (self.masks, self.search, self.git, self.logins):
            self._carefully(partial(part.on_events, events))
        if self.git.due:
            self.loop.later(self.git.due - time.monotonic(), self._when_git_is_quiet)

    def _handle_at_rest(self, events: list[inotify.Event]) -> None:
        """What the host does to a repository's layout or config is for a new sandbox to learn."""
        if self.git.is_disturbed_by(events) or self.polling or any(event.mask & _MAY_HAVE_MOVED for event in events):
            self.is_disturbed = True
            process.kill(self.sandbox_ended, seconds=0)
            return
        for part in (self.masks, self.search, self.logins):
            self._carefully(partial(part.on_events, events))

    def _when_git_is_quiet(self) -> None:
        self._settle()
        if self.git.due and self.git.due <= time.monotonic():
            self._carefully(self.git.look_at_pending)
        elif self.git.due:
            self.loop.later(self.git.due - time.monotonic(), self._when_git_is_quiet)

    def _carefully(self, action: Callable[[], None]) -> None:
        try:
            action()
        except FileNotFoundError, NotADirectoryError:
            self.loop.later(0.05, self._look_at_everything)  # Something moved while it was looked at.
        except (Refusal, OSError) as error:
            self._degrade(f"the file guard failed ({errors.as_refusal(error).cause}), and retries each second")
        if self.watcher.exhausted:
            self._degrade(f"out of inotify watches, so new files are guarded only once a second. {_MORE_WATCHES}")
        if self.git.ledger.additions > self.announced:
            self.announced = self.git.ledger.additions
            self._tell("".join(self.reviews.notices()))

    def _look_at_everything(self) -> None:
        self.polling = self.watcher.exhausted = False
        self._handle(_LOOK_AT_EVERYTHING)

    def _degrade(self, notice: str) -> None:
        if notice not in self.notices[-8:]:
            self.notices = [*self.notices[-7:], notice]
            self._tell(notice)
        if not self.polling:
            self.polling = True
            self.loop.later(_POLL_SECONDS, self._look_at_everything)

    def _tell(self, text: str) -> None:
        if self.pane:
            self.pane.flash(text)

    def _finish(self) -> None:
        """The keeper is answered after the first step. The rest of a large tree is swept unawaited."""
        self.loop.stop()
        if self.is_resting and not self.unfinished_sweep:
            self.journal.remove()
            self.keeper.send(Done([]))
            return
        self._settle()
        self.masks.follow_renames()
        self._follow_moves()
        self.git.on_config()
        scratch = f"{paths.runtime_dir()}/sweeps/{self.journal.name}"  # The keeper is about to remove the usual one.
        steps = last_sweep.steps(self.journal, scratch)
        is_done = next(steps, True)
        if is_done:
            self.journal.remove()
        self.keeper.send(Done(self.reviews.notices()))
        if not is_done:
            os.nice(10)
            for _ in steps:
                pass
            self.journal.remove()
        walk.remove_tree(scratch)

    def _obstacle_to(self, move: Move) -> str:
        try:
            self.masks.view.after(move)
        except Refusal as refusal:
            return f"{refusal.cause}; move it back to resume"
        return ""

    def _follow_moves(self) -> bool:
        """The guard knows the host's files by path. Returns whether a granted folder has got another."""
        if not (move := self.folders.new_move()):
            return False
        if self.loop.running and (obstacle := self._obstacle_to(move)):
            self.has_missed_events = True
            self._on_tampering(obstacle, "")
            return False
        self.folders.follow(move)
        try:
            renames.follow_running(self.journal, move)
            self.listeners.on_move(self.folders.since_start)
            self.keeper.send(Moved(self.folders.since_start.folders))
            self.reviews = self.host_run.reviews = self.git.ledger = ReviewQueue(self.journal.project)
            self.announced = 0
            if self.loop.running:
                self.masks.relocate(move)
                self.search = Search(self.plan, self.masks, self.folders.since_start)
                self.search.start()
                self.git.relocate(move)
        except (Refusal, OSError) as error:
            cause = f"a moved folder could not be guarded, so the sandbox ended: {errors.as_refusal(error).cause}"
            Log(self.journal.project).add("helper", FAILED, "autoiso-guard", cause)
            process.kill(self.sandbox_ended, seconds=0)
        return True

    def _untracked(self, markers: list[str]) -> list[str]:
        """A checkout must be able to change a tracked marker. The ratchet covers that one."""
        project = self.journal.project
        own = {marker for marker in markers if project and paths.is_within(marker, project)}
        tracked = tool.tracked_among(project, own, self.scratch) if own and repository.is_root(project) else []
        return [marker for marker in markers if marker not in tracked]
