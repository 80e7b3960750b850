"""The keeper's side of the recorder. The keeper never waits for it while panes are open."""

import time
from collections import deque
from collections.abc import Callable

from autoiso.base.pane_messages import Join
from autoiso.base.wire import Channel, FromHost
from autoiso.checkpoints.messages import Alert, Progress, Recorded, Rests, RunBegins, RunEnds
from autoiso.linux import helpers, process
from autoiso.plan.plan import Plan
from autoiso.state.log import FAILED
lazy from autoiso.checkpoints import recorder
lazy from autoiso.services.context import Context

_NAME = "autoiso-record"
# A command's end waits this long for word of what it has deleted. The checkpoint itself goes on.
_END_SECONDS = 2
_SILENCE_SECONDS = 60
_FAILED = Recorded(0, ["no checkpoint was taken, since the recorder died or hung; see `autoiso doctor`"])

type OnReply = Callable[[Recorded], object]


class Recording:
    def __init__(self, plan: Plan) -> None:
        """The recorder starts at once, beside the sandbox."""
        self.plan = plan
        self.pending: deque[OnReply] = deque()
        self.begun: dict[int, float] = {}
        self.heard = time.monotonic()
        self.on_progress: Callable[[str], None] = lambda _: None
        self._start()

    def _start(self) -> None:
        self.channel, theirs = Channel.pair()

        def be_recorder() -> None:
            recorder.run(theirs, self.plan.location, self.plan.policy.checkpoints)

        self.pid = helpers.start(_NAME, be_recorder, keep=[theirs.fileno()])
        self.is_running = True
        theirs.close()

    def attach(self, context: Context) -> None:
        self.context = context
        context.loop.add(self.channel.fileno(), self._hear)

    def begin(self, pane: Join, on_reply: OnReply) -> None:
        def note(reply: Recorded) -> None:
            self.context.first_checkpoint = self.context.first_checkpoint or reply.checkpoint
            on_reply(reply)

        self.begun[pane.pid] = time.time()
        self._ask(RunBegins(pane.pid, pane.command, pane.line, not pane.is_shell), note)

    def end(self, pane: Join, status: int, on_reply: Callable[[list[str]], object]) -> None:
        waiting = [on_reply]

        def answer(notices: list[str]) -> None:
            if waiting:
                waiting.pop()(notices)

        start, noted = self.begun.pop(pane.pid, 0), self.context.log.noted_since
        ended = RunEnds(pane.pid, status, noted("hosts", start), noted("credentials", start), noted("refusals", start))
        self._ask(ended, lambda reply: answer(reply.notices))
        self.context.loop.later(_END_SECONDS, lambda: answer([]))

    def rest(self) -> None:
        self.channel.send(Rests(), seconds=0)

    def finish(self) -> None:
        """Takes the answers that come soon. The loop has stopped."""
        deadline = time.monotonic() + _END_SECONDS
        while self.pending and (
            message := self.channel.receive(Recorded, Progress, Alert, seconds=deadline - time.monotonic())
        ):
            if isinstance(message, Recorded):
                self.pending.popleft()(message)
        self.channel.close()

    def _ask(self, request: FromHost, on_reply: OnReply) -> None:
        self._revive()
        if not self.pending:
            self.heard = time.monotonic()
            self.context.loop.later(_END_SECONDS, self._check)
        self.pending.append(on_reply)
        self.channel.send(request, seconds=0)

    def _revive(self) -> None:
        if not self.is_running:
            self._start()
            self.attach(self.context)

    def _check(self) -> None:
        if self.pending and (time.monotonic() - self.heard > _SILENCE_SECONDS or process.is_stopped(self.pid)):
            self._replace()
        elif self.pending:
            self.context.loop.later(_END_SECONDS, self._check)

    def _hear(self) -> None:
        self.heard = time.monotonic()
        match self.channel.receive(Recorded, Progress, Alert):
            case Recorded() as reply if self.pending:
                self.pending.popleft()(reply)
            case Progress(text):
                self.on_progress(text)
            case Alert(text):
                self.context.panes.say(text)
            case _:
                self._replace()

    def _replace(self) -> None:
        self.context.loop.remove(self.channel.fileno())
        self.channel.close()
        helpers.reap(_NAME, self.pid, seconds=0.1)
        self.context.log.add("helper", FAILED, _NAME, "it died or hung, and is replaced")
        unanswered, self.pending = self.pending, deque()
        self.is_running = False
        self.context.loop.later(_END_SECONDS, self._revive)  # One that fails as it starts must not do so without pause.
        for on_reply in unanswered:
            on_reply(_FAILED)
