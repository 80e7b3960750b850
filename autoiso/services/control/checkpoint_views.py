"""What a sandbox is shown of checkpoints: none from before it started, and no denied file."""

import json
from typing import Any

from autoiso.base.control_messages import AskDiff
from autoiso.base.errors import Refusal
from autoiso.base.wire import FromHost
from autoiso.checkpoints import reports
from autoiso.checkpoints.timeline import Timeline
from autoiso.plan.decide import File, Verdict, decide
from autoiso.plan.matches import with_link_targets
from autoiso.services.context import Context
from autoiso.state import checkpoint_places, path_sets


def _timeline(context: Context) -> Timeline:
    if context.project != context.policy.project:  # Another project may have had, or have now, either path.
        raise Refusal("this project has been moved", "Run `autoiso restart`, or ask on the host.")
    place = checkpoint_places.load(context.policy.project)
    if place is None or not context.first_checkpoint:
        raise Refusal("this sandbox has no checkpoint yet", "See `autoiso status`.")
    return Timeline(place, context.policy.checkpoints)


def listing(context: Context) -> list[dict[str, Any]]:
    with _timeline(context) as timeline:
        return [reports.row(each) for each in timeline.store.checkpoints() if each.id >= context.first_checkpoint]


def diff(context: Context, request: AskDiff) -> str:
    plan = with_link_targets(context.plan)
    plan.hidden.update(dict.fromkeys(path_sets.RENAMED.members(), "renamed"))

    def is_hidden(path: str) -> bool:
        return decide(plan, File(path)).verdict is Verdict.DENIED

    with _timeline(context) as timeline:
        asked = request.checkpoint, request.of_run, request.paths, request.with_lines
        text = json.dumps(reports.since(timeline, *asked, context.first_checkpoint, is_hidden))
    if len(text) > FromHost.max_size - 100:
        raise Refusal("that difference is too large to show inside", "Add --stat, or name a path after --.")
    return text
