"""The keeper's side of the guard."""

import gc
import os

from autoiso.base import errors
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.guard.guard import Guard
from autoiso.guard.mounter import Handles
from autoiso.keeper.sandbox import Sandbox
from autoiso.linux import process
from autoiso.linux.loop import Loop
from autoiso.plan.plan import Plan
from autoiso.services.broker.git_settings import GitSettings
from autoiso.state.journal import Journal


class GuardHandle:
    def __init__(self, plan: Plan, sandbox: Sandbox, scratch: str, loop: Loop, git_settings: GitSettings) -> None:
        """Returns once every mask is in place."""
        self.plan = plan
        self.sandbox = sandbox
        self.scratch = scratch
        self.loop = loop
        self.git_settings = git_settings
        self.journal = Journal(plan.location.project, os.path.basename(scratch))
        self.journal_lock = self.journal.lock() or 0
        self.handles = Handles(sandbox.root, sandbox.namespaces["mnt"])
        self._start()

    def call(self, *message: str) -> list[str]:
        """Returns notices."""
        self.channel.send(*message)
        return self._reply()

    def try_call(self, *message: str) -> list[str]:
        try:
            return self.call(*message)
        except Refusal as refusal:
            return [refusal.cause]

    def _reply(self) -> list[str]:
        match self.channel.receive():
            case ["done", *notices]:
                return notices
            case ["refused", cause, hint]:
                raise Refusal(cause, hint)
        raise Refusal("the sandbox's file guard died", "Try again, or end the sandbox with `autoiso stop`.")

    def _start(self) -> None:
        self.channel, guard_end = Channel.pair()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._be_guard(guard_end)
            finally:
                os._exit(0)
        guard_end.close()
        self._reply()
        self.loop.add(self.channel.fileno(), self._replace)

    def _replace(self) -> None:
        """It speaks only when spoken to, so this is its death."""
        self.loop.remove(self.channel.fileno())
        self.channel.close()
        os.waitpid(self.pid, 0)
        try:
            self._start()
        except (Refusal, OSError):
            self.sandbox.kill()  # Unguarded, it could read what the host saves next.

    def _be_guard(self, keeper: Channel) -> None:
        # The keeper's sockets must close when the keeper dies.
        process.close_all_but([keeper.fileno(), self.sandbox.pidfd, self.journal_lock, *vars(self.handles).values()])
        process.set_title("autoiso-guard")
        try:
            is_root = os.getuid() == 0  # In the sandbox's outer user namespace, everyone is.
            guard = Guard(self.plan, self.handles, self.journal, self.scratch, self.git_settings.update)
            guard.start(is_root, self.sandbox.own_network)
        except (Refusal, OSError) as error:
            refusal = errors.as_refusal(error)
            keeper.send("refused", refusal.cause, refusal.hint)
            return
        keeper.send("done")
        gc.freeze()
        gc.enable()
        guard.serve(keeper, self.sandbox.pidfd)
