"""The keeper's side of the guard. The keeper never waits for it while panes are open, so no service stalls."""

import gc
import os
import signal
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.session_messages import Moved
from autoiso.base.wire import Channel, FromHost
from autoiso.guard import last_sweep
from autoiso.guard.guard import Guard, Listeners
from autoiso.guard.messages import Finish, PaneOpened, Paused, PutBack, Resume
from autoiso.guard.mounter import Handles
from autoiso.keeper.sandbox import Sandbox
from autoiso.keeper.tampering import Outcomes, Tampering
from autoiso.linux import helpers, process
from autoiso.services.context import Context
from autoiso.state.journal import Journal
from autoiso.state.log import FAILED
from autoiso.state.reviews import ReviewQueue

_NAME = "autoiso-guard"
# Its start and its answers may each need a search of a very large tree.
_START_SECONDS, _ANSWER_SECONDS = 120, 60
_CHECK_SECONDS = 0.5
_FAILURE = Refused("the sandbox's file guard died or hung", "Try again; `autoiso doctor` shows any crash.")

type OnReply = Callable[[Done | Refused], object]


class _Pending(NamedTuple):
    request: FromHost
    on_reply: OnReply
    is_retry: bool = False


class GuardProcess:
    def __init__(
        self, context: Context, sandbox: Sandbox, on_git_config: Callable[[], None], on_move: Callable[[Moved], None]
    ) -> None:
        """Returns once every mask is in place."""
        self.context = context
        self.loop = context.loop
        self.sandbox = sandbox
        self.on_git_config = on_git_config
        self.on_move = on_move
        self.has_moved = False
        self.journal = Journal(context.plan.location.project, context.instance.name)
        self.journal_lock = self.journal.lock() or 0
        self.handles = Handles(sandbox.root, sandbox.namespaces["mnt"])
        self.pending: deque[_Pending] = deque()
        outcomes = Outcomes(
            undo=lambda: self.ask(PutBack(), lambda _: sandbox.kill()),
            stop=sandbox.kill,
            resume=lambda: self.ask(Resume(), lambda _: None),
        )
        self.tampering = Tampering(context, outcomes)
        self.deadline = 0.0
        self.is_resting = False
        self.pid = 0
        self._start()
        self.child_signals = process.signal_pipe([signal.SIGCHLD])
        self.loop.add(self.child_signals, self._replace_if_stopped)

    def ask(self, request: FromHost, on_reply: OnReply) -> None:
        self._send(_Pending(request, on_reply))

    def ask_and_wait(self, request: FromHost) -> list[str] | None:
        """This is only for a sandbox with no pane. Returns notices, or None for a refusal."""
        if not self.pid:
            return None
        self.channel.send(request)
        while self.pending and (reply := self._wait(_ANSWER_SECONDS)):
            self.pending.popleft().on_reply(reply)
        reply = None if self.pending else self._wait(_ANSWER_SECONDS)
        return reply.notices if isinstance(reply, Done) else None

    def terminals_being_opened(self) -> set[str]:
        return {each.request.terminal for each in self.pending if isinstance(each.request, PaneOpened)}

    def finish(self) -> list[str]:
        """Waits for the last sweep of a sandbox that has ended, and returns its notices."""
        if (notices := self.ask_and_wait(Finish())) is not None:
            return notices
        # The host may run git next, so the sweep that the guard owes is made here.
        self._end_guard()
        os.close(self.journal_lock)
        try:
            last_sweep.after_crashes(self.context.project, self.context.instance.folder)
        except (Refusal, OSError) as error:
            return [f"the project could not be checked: {Refused.of(error).cause}"]
        return ReviewQueue(self.context.project).notices()

    def _send(self, pending: _Pending) -> None:
        if not self.pid:  # No new guard could start, so the sandbox is ending.
            pending.on_reply(_FAILURE)
            return
        if not self.pending:
            self.deadline = time.monotonic() + _ANSWER_SECONDS
        self.pending.append(pending)
        self.channel.send(pending.request)
        self.loop.later(_CHECK_SECONDS, self._check)

    def _wait(self, seconds: float) -> Done | Refused | None:
        while process.wait_for_answer(self.channel.fileno(), self.pid, seconds):
            reply = self.channel.receive(Done, Refused, Paused, Moved)
            if isinstance(reply, Moved):
                self._follow(reply)
            elif not isinstance(reply, Paused):
                return reply if isinstance(reply, Done | Refused) else None
        return None

    def _hear(self) -> None:
        if not process.wait_readable(self.channel.fileno(), 0):
            return  # `ask_and_wait` has taken the message.
        reply = self.channel.receive(Done, Refused, Paused, Moved)
        if isinstance(reply, Paused):
            self.tampering.ask(reply)
            return
        if isinstance(reply, Moved):
            self._follow(reply)
            return
        if not isinstance(reply, Done | Refused) or not self.pending:
            self._replace()
            return
        self.deadline = time.monotonic() + _ANSWER_SECONDS
        self.pending.popleft().on_reply(reply)

    def _follow(self, moved: Moved) -> None:
        self.has_moved = True
        self.context.follow(Move(moved.folders))
        self.on_move(moved)

    def _replace_if_stopped(self) -> None:
        """A stopped guard would not hide the next file that the host saves."""
        os.read(self.child_signals, 4096)
        if self.pid and process.is_stopped(self.pid):
            self._replace()

    def _check(self) -> None:
        if not self.pending:
            return
        if time.monotonic() > self.deadline or process.is_stopped(self.pid):
            self._replace()
        else:
            self.loop.later(_CHECK_SECONDS, self._check)

    def _end_guard(self) -> None:
        if self.pid:
            self.loop.remove(self.channel.fileno())
            self.channel.close()
            helpers.reap(_NAME, self.pid, seconds=0.1)
            self.pid = 0

    def _replace(self) -> None:
        self._end_guard()
        self.context.log.add("helper", FAILED, _NAME, "it died or hung, and was replaced")
        if self.is_resting or self.has_moved:  # A new guard would look for the folders where the plan has them.
            self.sandbox.kill()
            return
        unanswered, self.pending = self.pending, deque()
        try:
            self._start()
        except Refusal, OSError:
            self.sandbox.kill()  # Without a guard, it could read what the host saves next.
        if self.tampering.cause:
            self.sandbox.kill()  # The new guard would take what was tampered with for the person's.
        for each in unanswered:
            if each.is_retry:  # This very request may be what ends each guard.
                each.on_reply(_FAILURE)
            else:
                self._send(each._replace(is_retry=True))

    def _start(self) -> None:
        self.channel, theirs = Channel.pair()
        # The guard keeps none of the keeper's sockets, which must close when the keeper dies.
        kept = [theirs.fileno(), self.sandbox.pidfd, self.journal_lock, *self.handles.descriptors()]
        self.pid = helpers.start(_NAME, lambda: self._be_guard(theirs), keep=kept)
        theirs.close()
        reply = self._wait(_START_SECONDS) or _FAILURE
        if isinstance(reply, Refused):
            self.channel.close()
            process.wait_or_kill(self.pid, 1)
            self.pid = 0
            raise reply.as_refusal()
        self.loop.add(self.channel.fileno(), self._hear)

    def _be_guard(self, keeper: Channel) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        try:
            is_root = os.getuid() == 0  # In the sandbox's outer user namespace, everyone is.
            scratch = self.context.instance.folder
            services = Listeners(self.on_git_config, self.context.follow)
            guard = Guard(self.context.plan, self.handles, self.journal, scratch, keeper, self.sandbox.pidfd, services)
            guard.start(is_root, self.sandbox.own_network)
        except (Refusal, OSError) as error:
            keeper.send(Refused.of(error))
            return
        keeper.send(Done([]))
        gc.freeze()
        gc.enable()
        guard.serve()
