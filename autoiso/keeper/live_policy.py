"""Applying a change that the person has approved to the running sandbox."""

import pickle
from collections.abc import Callable

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Done, Refused
from autoiso.guard.messages import ChangePlan
from autoiso.keeper import mount_points, writable
from autoiso.keeper.guard_process import GuardProcess
from autoiso.keeper.panes import Panes
from autoiso.plan import live
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Access, Grant
from autoiso.project import resolve
from autoiso.services.context import Context
from autoiso.services.service import Service


class LivePolicy:
    def __init__(self, context: Context, guard: GuardProcess, panes: Panes, services: list[Service]) -> None:
        self.context = context
        self.guard = guard
        self.panes = panes
        self.services = services
        self.once: dict[str, Grant] = {}
        self.waiting: list[tuple[list[tuple[str, str]], Callable[[Done], object]]] = []

    def follow(self, once: list[tuple[str, str]], on_done: Callable[[Done], object]) -> None:
        """Changes take turns, since each starts from the plan that the last one left."""
        self.waiting.append((once, on_done))
        if len(self.waiting) == 1:
            self._begin()

    def _begin(self) -> None:
        context, once = self.context, dict(self.once)
        for kind, subject in self.waiting[0][0]:
            if kind in (Access.READ, Access.WRITE, Access.DEVICE):
                once[subject] = live.granted_once(subject, kind)
            else:
                context.questions.granted.add((kind, subject))
        try:
            wanted = self._evaluate()
            evaluation = wanted.with_policy(live.attainable(context.policy, wanted.policy))
            change = live.change(context.plan, evaluation, once)
            if change.plan.policy.identity() == context.policy.identity() and not change.added:
                self._end("")
                return
            writable.record(change.plan)
            mount_points.prepare(change.plan.view, change.plan.home_owner, alone=False)
            context.instance.update_info(
                writable=sorted({*context.plan.writable_roots(), *change.plan.writable_roots()})
            )
        except (Refusal, OSError) as error:
            self._end(Refused.of(error).cause)
            return

        def on_mounted(reply: Done | Refused) -> None:
            if isinstance(reply, Done):
                self.once = once
                self._adopt(change, evaluation.sandbox_id())
            self._end(reply.cause if isinstance(reply, Refused) else "")

        self.guard.ask(ChangePlan(pickle.dumps(change)), on_mounted)

    def _evaluate(self) -> Evaluation:
        plan = self.context.plan
        if self.context.on_host:
            raise Refusal("a folder of theirs has been moved")
        places = {(pane.cwd, tuple(pane.flags)) for pane in self.panes.all()} or {
            (plan.location.cwd, tuple(plan.evaluation.given_flags))
        }
        first, *others = (Evaluation(resolve.locate(cwd), list(flags)) for cwd, flags in places)
        if first.location.project != plan.location.project:
            raise Refusal("its folder belongs to another project now")
        if any(other.sandbox_id() != first.sandbox_id() for other in others):
            raise Refusal("its panes stand under different markers")
        return first

    def _adopt(self, change: live.Change, sandbox_id: str) -> None:
        self.context.plan = change.plan
        for service in self.services:
            service.follow_policy()
        self.panes.is_outdated |= not change.is_complete
        self.panes.sandbox_id = "" if self.panes.is_outdated else sandbox_id
        once = {path: grant.access for path, grant in self.once.items()}
        self.context.instance.update_info(sandbox_id=self.panes.sandbox_id, once=once)

    def _end(self, failure: str) -> None:
        self.panes.relabel()
        notices = []
        if self.panes.joined and (failure or any(pane.stale for pane in self.panes.reports())):
            place = paths.shorten(self.context.project) or "a sandbox with no project"
            reason = f": {failure}" if failure else ""
            notices = [f"The open panes of {place} need `autoiso restart` to have all of their policy{reason}."]
        self.waiting.pop(0)[1](Done(notices))
        if self.waiting:
            self._begin()
