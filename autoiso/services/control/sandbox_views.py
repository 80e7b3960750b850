"""What a sandbox is told of itself: over its socket, or in a file where an agent's own sandbox forbids sockets."""

import os
import pickle
from typing import Any

from autoiso.base import files, paths
from autoiso.checkpoints import reports
from autoiso.plan import describe
from autoiso.plan.status import report
from autoiso.services.context import Context
from autoiso.state.log import REFUSED


def status(context: Context, pane: int) -> dict[str, Any]:
    plan = context.plan
    stale = any(each.stale for each in context.panes.reports() if pane in (each.pid, 0))
    found = report(plan.evaluation, True, "this is a sandbox", context.panes.environment(), context.project)
    in_plan = context.on_host.backward()
    checkpoints = reports.status(context.project, plan.policy.checkpoints, lambda path: plan.denies(in_plan(path)))
    return found | {"stale": stale, "checkpoints": checkpoints}


def log(context: Context) -> list[dict[str, Any]]:
    """It has only refusals, and none from before the sandbox started."""
    context.flush_log()
    return [row for row in context.log.rows() if row["verdict"] == REFUSED and row["time"] >= int(context.started)]


def write_file(context: Context) -> None:
    """The plan goes without what was read to make it: the config's text, variables' values, and commands for keys."""
    plan, policy = context.plan, context.policy
    keys = {name: key._replace(command=()) for name, key in policy.api_keys.items()}
    home = plan.home._replace(
        blanked={path: [] for path in plan.home.blanked}, stand_ins=dict.fromkeys(plan.home.stand_ins), left_out={}
    )
    public = plan._replace(evaluation=None, policy=policy.replace(api_keys=keys), home=home, home_update=None)  # type: ignore[arg-type]
    views = {
        "status": status(context, 0),
        "log": log(context),
        "launch": describe.launch(plan, context.own_network is not None),
        "plan": public,
        "answers": {kind: context.questions.allowed(kind) for kind in ("host", "local")},
    }
    files.write(
        f"{context.instance.services}/{os.path.basename(paths.INSIDE_VIEWS)}", pickle.dumps(views), durable=False
    )
