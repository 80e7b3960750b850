"""A sandbox with no pane rests, so that the next command is warm. It wakes only if a new one would be the same."""

import os
import time

from autoiso.base import files
from autoiso.base.pane_messages import Join
from autoiso.guard.messages import Rest, Wake
from autoiso.home import contents
from autoiso.keeper import home_copies
from autoiso.keeper.guard_process import GuardProcess
from autoiso.keeper.sandbox import Sandbox
from autoiso.services.context import Context
from autoiso.services.service import Service
from autoiso.state import path_sets
from autoiso.state.tickets import stamp_of

SECONDS = 600
# An agent on the host is unlikely to have had a conversation within a shorter rest.
_COPY_AFTER_SECONDS = 2
# These differ from pane to pane, and no part of a sandbox depends on them.
_PASSING = (
    "PWD",
    "OLDPWD",
    "_",
    "SHLVL",
    "TMUX",
    "TERM",
    "AUTOISO_",
    "WINDOWID",
    "GPG_TTY",
    "SSH_TTY",
    "COLUMNS",
    "LINES",
)


def _lasting(environment: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith(_PASSING)}


class Resting:
    def __init__(self, context: Context, sandbox: Sandbox, guard: GuardProcess, services: list[Service]) -> None:
        self.context = context
        self.sandbox = sandbox
        self.guard = guard
        self.services = services
        self.since: float | None = None
        # The services keep the keys and agents of every pane that has joined.
        self.environment = _lasting(dict(os.environ))
        self.has_one_environment = True
        self.renamed = self._renamed()

    @staticmethod
    def _renamed() -> str:
        return stamp_of(path_sets.RENAMED.folder)

    def note(self, pane: Join) -> None:
        self.has_one_environment &= self._is_like(pane)

    def _is_like(self, pane: Join) -> bool:
        return _lasting(pane.environment) | {"LC_CTYPE": ""} == self.environment | {"LC_CTYPE": ""}

    def begin(self) -> list[str] | None:
        """Returns the last sweep's notices, or None if the sandbox must end instead."""
        context = self.context
        if (
            context.questions.granted
            or not self.has_one_environment
            or not files.exists(context.instance.socket)
            or not all(each.can_rest() for each in self.services)
        ):
            return None
        notices = self.guard.ask_and_wait(Rest()) if self.sandbox.end_jobs() else None
        if notices is None:
            return None
        try:
            os.close(os.open(context.instance.resting_file, os.O_CREAT, 0o600))
        except OSError:
            return None  # Without this file, nothing would end the sandbox when it is in the way.
        context.questions.store_unanswered()
        for service in self.services:
            service.set_resting(True)
        self.since = time.monotonic()
        return notices

    def wake(self, pane: Join) -> bool:
        """Returns False if the sandbox must end instead."""
        context, plan = self.context, self.context.plan
        assert self.since is not None
        if not (self._is_like(pane) and self.renamed == self._renamed() and self.sandbox.has_current_mounts()):
            return False
        if any(map(os.path.exists, plan.view.left_out)):
            return False
        if not contents.is_current(plan.home_key, plan.home, plan.home_owner):
            return False
        copier = home_copies.ProjectCopier(plan) if time.monotonic() - self.since > _COPY_AFTER_SECONDS else None
        if self.guard.ask_and_wait(Wake()) is None:
            return False
        self.since, context.started, context.first_checkpoint = None, time.time(), 0
        files.remove(context.instance.resting_file)
        for service in self.services:
            service.set_resting(False)
        if copier:
            copier.wait()
        return True
