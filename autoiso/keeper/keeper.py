"""The keeper's life: it admits panes, and ends the sandbox after the project's last one."""

import os
import time
from functools import partial

from autoiso.base import crashes, files, wire
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import (
    Answer,
    AnswerTaken,
    EndIfResting,
    FlushLog,
    FollowPolicy,
    Hold,
    HoldStill,
    ListPanes,
    ListQuestions,
    PaneList,
    QuestionList,
    Stop,
    Sweep,
    SwitchPanes,
)
from autoiso.base.pane_messages import Done, Join, Joined, Leave, Refused
from autoiso.base.session_messages import Crashed, ForkMonitor, HangUp, Notice
from autoiso.base.wire import Channel, FromHost
from autoiso.checkpoints.messages import Recorded
from autoiso.guard.messages import GuardMarkers, PaneClosed, PaneOpened, Resume
from autoiso.inside.spawner import GRACE_SECONDS
from autoiso.keeper import rest
from autoiso.keeper.guard_process import GuardProcess, OnReply
from autoiso.keeper.in_use import InUse
from autoiso.keeper.panes import Panes
from autoiso.keeper.recording import Recording
from autoiso.keeper.rest import Resting
from autoiso.keeper.sandbox import Sandbox
from autoiso.keeper.staleness import PolicyWatch
from autoiso.launcher.keeper_client import KeeperClient
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import background_jobs, inotify, process
from autoiso.linux.loop import Loop
from autoiso.plan.plan import Plan
from autoiso.services.context import Context
from autoiso.services.registry import SERVICES
from autoiso.state.instances import Instance
from autoiso.state.log import FAILED
lazy from autoiso.keeper.live_policy import LivePolicy

_REQUESTS = (
    Join,
    Leave,
    Hold,
    HoldStill,
    Sweep,
    ListPanes,
    SwitchPanes,
    Stop,
    EndIfResting,
    ListQuestions,
    Answer,
    FollowPolicy,
    FlushLog,
)
_SHELL_WAITS_SECONDS = 0.1
_TOOLCHAIN_SECONDS = 1


class Keeper:
    def __init__(
        self, instance: Instance, plan: Plan, sandbox: Sandbox, recording: Recording, first_notices: list[str]
    ) -> None:
        self.recording = recording
        self.first_notices = first_notices  # Only the first pane is shown these.
        self.instance = instance
        self.sandbox = sandbox
        self.loop = Loop()
        self.panes = Panes(instance.first_sandbox_id)
        self.clients: set[Channel] = set()  # These are the panes, and whoever may be about to become one.
        self.policy_watch = PolicyWatch(self.loop, plan.evaluation.inputs, self.panes.relabel)
        network = sandbox.namespaces["net"] if sandbox.own_network else None
        self.context = Context(plan, instance, self.loop, self.panes, network)
        self.services = [service(self.context) for service in SERVICES]
        for service in self.services:
            service.start()
        self.guard = GuardProcess(self.context, sandbox, self._on_git_config, self.panes.tell_of_move)
        for service in self.services:
            service.finish_starting()
        self.live: LivePolicy | None = None
        self.holding_still: set[Channel] = set()
        self.awaiting_checkpoint: set[Channel] = set()
        recording.on_progress = self._tell_progress
        recording.attach(self.context)
        self.listener = wire.listen(instance.socket)
        self.in_use = InUse(plan.location.project)
        self.resting = Resting(self.context, sandbox, self.guard, self.services)
        self.context.watch(instance.folder, inotify.DELETE, self._on_removed)

    def serve(self, first: Channel) -> None:
        self._admit(first)
        self.loop.add(self.listener.fileno(), lambda: self._admit(wire.accept(self.listener)))
        self.loop.add(self.sandbox.spawner.fileno(), self._hear_spawner)
        self.loop.add(self.sandbox.pidfd, self._end)
        self.loop.run()

    def _live_policy(self) -> LivePolicy:
        self.live = self.live or LivePolicy(self.context, self.guard, self.panes, self.services)
        return self.live

    def _on_git_config(self) -> None:
        for service in self.services:
            service.on_git_config()

    def _log_if_killed(self) -> None:
        """The last pane may leave before the spawner's end is reported, but its socket has closed by then."""
        has_died = process.wait_for_any([self.sandbox.pidfd, self.sandbox.spawner.fileno()], 0)
        if has_died and self.resting.since is None and not self.panes.retired and not self.guard.tampering.cause:
            self.context.log.add("helper", FAILED, "autoiso-spawner", "it died, and the sandbox ended with it")

    def _hear_spawner(self) -> None:
        """After its start, the spawner speaks only as it dies."""
        self.loop.remove(self.sandbox.spawner.fileno())
        if crash := self.sandbox.spawner.receive(Crashed, seconds=0):
            crashes.record(f"autoiso-spawner{crashes.REPORTED_INSIDE}", crash.traceback)

    def _admit(self, client: Channel) -> None:
        self.clients.add(client)
        self.loop.add(client.fileno(), partial(self._hear, client))

    def _hear(self, client: Channel) -> None:
        message, fds = client.receive_with_fds(*_REQUESTS)
        try:
            match message:
                case Join() | Stop() | EndIfResting() | FollowPolicy() if not self._is_awake_for(message):
                    self._end()
                    if not isinstance(message, Join):  # A launcher whose keeper hangs up starts a new sandbox.
                        client.send(Done([]))
                case Join() if len(fds) == 1 and not self.panes.retired:
                    self._join(client, message, fds[0])
                case Hold(markers) if not self.panes.retired:
                    self.guard.ask(GuardMarkers(markers), partial(self._pass_on, client))
                case HoldStill():
                    self.holding_still.add(client)
                    self.guard.ask(message, partial(self._pass_on, client))
                case FollowPolicy(once):
                    self._live_policy().follow(once, partial(self._pass_on, client))
                case Sweep():
                    self.guard.ask(message, partial(self._pass_on, client))
                case Join() | Hold() | Leave() | None:
                    self._leave(client, message if isinstance(message, Leave) else None)
                case _:
                    client.send(self._obey(message))
        except (Refusal, OSError) as error:
            client.send(Refused.of(error))
        finally:
            for fd in fds:
                os.close(fd)

    def _is_awake_for(self, message: FromHost) -> bool:
        if self.resting.since is not None and isinstance(message, Join) and self.resting.wake(message):
            self.guard.is_resting = False
        return self.resting.since is None

    def _rest(self) -> list[str] | None:
        """Returns notices, or None if the sandbox must end instead."""
        has_lasting_policy = not (self.panes.is_outdated or self.live)
        notices = (
            self.resting.begin()
            if has_lasting_policy and not self.panes.retired and not self.guard.tampering.cause
            else None
        )
        if notices is not None:
            self.guard.is_resting = True
            self.recording.rest()
            self.loop.later(rest.SECONDS, self._end_if_rested)
            self._nudge_siblings()
        return notices

    def _end_if_rested(self) -> None:
        if self.resting.since is not None:
            if (left := self.resting.since + rest.SECONDS - time.monotonic()) > 0:
                self.loop.later(left, self._end_if_rested)
            else:
                self._end()

    def _on_removed(self, _: inotify.Event) -> None:
        """The runtime folder goes at logout, and nothing could reach this sandbox again."""
        if self.resting.since is not None and not files.exists(self.instance.socket):
            self._end()

    def _pass_on(self, client: Channel, reply: Done | Refused) -> None:
        if client in self.clients:
            client.send(reply)

    def _obey(self, message: FromHost) -> FromHost:
        questions = self.context.questions
        match message:
            case ListPanes():
                return PaneList(self.panes.reports())
            case ListQuestions():
                return QuestionList(questions.waiting())
            case Answer(question_id, choice):
                return AnswerTaken(questions.answer(question_id, choice))
            case FlushLog():
                self.context.flush_log()
            case SwitchPanes():
                self.panes.switch(message)
            case Stop():
                self.panes.retired = True
                for launcher in self.panes.joined:
                    launcher.send(HangUp(), seconds=0)
                self.loop.later(GRACE_SECONDS, self._end)  # A launcher that is stopped cannot leave.
        return Done([])

    def _join(self, client: Channel, pane: Join, monitor_end: int) -> None:
        if cause := self.guard.tampering.cause:
            raise Refusal(f"the project's sandbox is paused: {cause}", "Decide with `autoiso requests`.")
        for service in self.services:
            service.check_room()
        # The spawner forks while the guard works. The launcher sends its command only once it has joined.
        is_stopped = process.is_stopped(self.sandbox.pid)
        if is_stopped or not self.sandbox.spawner.send(ForkMonitor(), [monitor_end], seconds=0):
            raise Refusal("the project's sandbox does not answer", "End it with `autoiso stop`.")
        self._follow_toolchains()
        self.resting.note(pane)
        offer, self.first_notices = Joined(self.first_notices, {}), []
        self._record_start(client, pane, offer)
        # So do the services. The guard's answer is heard only after this returns.
        for service in self.services:
            offer.variables.update(service.variables(pane))
        for service in self.services:
            offer.notices.extend(service.refresh())

    def _follow_toolchains(self) -> None:
        if self.sandbox.layers.layered and self.resting.since is None:
            self.sandbox.layers.follow_host()
            self.loop.later(_TOOLCHAIN_SECONDS, self._follow_toolchains)

    def _record_start(self, client: Channel, pane: Join, offer: Joined) -> None:
        """A command waits for both the guard and its checkpoint. A shell gives the checkpoint only a moment."""
        guarded: list[Done | Refused] = []

        def on_guarded(reply: Done | Refused) -> None:
            guarded.append(reply)
            if client not in self.awaiting_checkpoint:
                self._welcome(client, pane, offer, reply)

        def stop_waiting() -> None:
            if client in self.awaiting_checkpoint:
                self.awaiting_checkpoint.remove(client)
                if guarded:
                    self._welcome(client, pane, offer, guarded[0])

        def on_recorded(reply: Recorded) -> None:
            for notice in reply.notices:
                (offer.notices.append if client in self.awaiting_checkpoint else self.panes.say)(notice)
            stop_waiting()

        self.awaiting_checkpoint.add(client)
        if pane.is_shell:
            self.loop.later(_SHELL_WAITS_SECONDS, stop_waiting)
        self.guard.ask(PaneOpened(pane.terminal, pane.tmux_socket, pane.tmux), on_guarded)
        self.recording.begin(pane, on_recorded)

    def _tell_progress(self, text: str) -> None:
        for client in self.awaiting_checkpoint & self.clients:
            client.send(Notice(text), seconds=0)

    def _welcome(self, client: Channel, pane: Join, offer: Joined, guarded: Done | Refused) -> None:
        if client not in self.clients or not self.loop.running:
            self._close_terminal(pane, lambda _: None)
            return
        if isinstance(guarded, Refused):
            client.send(guarded)
            return
        self.in_use.take()
        self.panes.add(client, pane)
        client.send(Joined(guarded.notices + offer.notices, offer.variables))
        if pane.tmux:
            try:
                self.policy_watch.add(pane.cwd)
            except OSError:
                self.panes.say("out of inotify watches, so the status line cannot show when a pane is stale")

    def _leave(self, client: Channel, goodbye: Leave | None) -> None:
        awaited, notices = {"guard"}, []

        def see_off(source: str, said: list[str]) -> None:
            notices.extend(said)
            awaited.discard(source)
            if not awaited:
                if goodbye:
                    client.send(Done(notices))
                client.close()

        def on_guarded(reply: Done | Refused) -> None:
            see_off("guard", reply.notices if isinstance(reply, Done) else [reply.cause])

        if client in self.holding_still:
            self.holding_still.remove(client)
            if not self.holding_still and not self.guard.tampering.cause:
                self.guard.ask(Resume(), lambda _: None)
        self.loop.remove(client.fileno())
        self.clients.discard(client)
        pane = self.panes.remove(client)
        if pane and pane.tmux and not goodbye and pane.tmux.leader != pane.pid:
            tmux_pane = Pane(pane.tmux)
            tmux_pane.label("")  # A host shell has that pane again.
            tmux_pane.wait()
        if pane and pane.can_ask:
            self.context.questions.leave_terminal()
        if pane:
            for service in self.services if goodbye else ():
                notices += service.on_leaving(pane, goodbye.status if goodbye else 0)
            awaited.add("recorder")
            self.recording.end(pane, goodbye.status if goodbye else -1, partial(see_off, "recorder"))
        if not self.panes.joined:
            self.in_use.release()
        if self.resting.since is not None:
            see_off("guard", [])
        elif not self.clients and not self._keeps_its_jobs():
            self._name_ended_jobs(pane, notices)
            if (swept := self._rest()) is None:
                swept = self._end()
                awaited.discard("recorder")
            elif pane and pane.terminal:
                self._close_terminal(pane, lambda _: None)
            see_off("guard", swept)
        elif pane:
            self._close_terminal(pane, on_guarded)
        else:
            for service in self.services:
                service.refresh()  # A sandbox that has ended may have freed a port.
            see_off("guard", [])

    def _close_terminal(self, pane: Join, on_reply: OnReply) -> None:
        if self.loop.running:
            # A new pane may already have been given the same terminal number.
            in_use = {other.terminal for other in self.panes.all()} | self.guard.terminals_being_opened()
            self.guard.ask(PaneClosed("" if pane.terminal in in_use else pane.terminal), on_reply)

    def _name_ended_jobs(self, pane: Join | None, notices: list[str]) -> None:
        if pane and pane.is_shell and (jobs := background_jobs.names(f"/proc/self/fd/{self.sandbox.root}/proc")):
            notices.append(f"that was the project's last pane, so this ends too: {', '.join(jobs)}")
            if pane.tmux and pane.tmux.leader == pane.pid:
                Pane(pane.tmux).flash(notices[-1])

    def _keeps_its_jobs(self) -> bool:
        """Background jobs live as long as any sandbox of the project has a pane."""
        return self.in_use.is_taken_elsewhere() and not self.panes.retired and self.sandbox.has_processes()

    def _end(self) -> list[str]:
        """Returns notices."""
        self.loop.stop()
        files.remove(self.instance.socket)
        self.listener.close()
        self.in_use.release()
        self._log_if_killed()
        self.sandbox.end()
        self.context.questions.store_unanswered()
        for service in self.services:
            service.stop()
        notices = self.guard.finish()
        self.recording.finish()
        self.instance.remove()
        self._nudge_siblings()
        return notices

    def _nudge_siblings(self) -> None:
        for sibling in Instance.all(self.context.project):
            if sibling.name != self.instance.name and (keeper := KeeperClient.connect(sibling.socket)):
                keeper.close()  # A client that leaves makes it look again at whether its jobs may go on.
