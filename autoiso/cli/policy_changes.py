"""The steps that every change of a policy takes: checking it, showing it, and applying it."""

import os

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import FollowPolicy
from autoiso.base.pane_messages import Done
from autoiso.bubblewrap import arguments
from autoiso.cli import locating
from autoiso.cli.terminal import show, show_table
from autoiso.host import sandboxes
from autoiso.launcher.keeper_client import GUARDED_SECONDS
from autoiso.plan import grants
from autoiso.plan.plan import Plan, make_plan
from autoiso.policy import permissions
from autoiso.policy.evaluate import Evaluation, Marker
from autoiso.policy.model import Policy
from autoiso.project import links, once_writable
from autoiso.project.resolve import Location


def marked_location(folder: str = ".") -> Location:
    real = paths.real(folder)
    if not os.path.isdir(real):
        raise Refusal(f"{folder}: is not a folder", "Give a folder in the marked tree.")
    location = locating.of(real)
    if not location.marked and not os.environ.get("ISOLATE_EXTRA_CONFIG"):
        raise Refusal(f"no {paths.MARKER} marks {real}", "Create one with `autoiso init`.")
    return location


def apply_to_open_panes(project: str | None, once: list[tuple[str, str]] | None = None) -> None:
    """With no project, every sandbox looks at its policy again, since a marker can lie above many."""
    for _, reply in sandboxes.ask_each(project, FollowPolicy(once or []), Done, GUARDED_SECONDS):
        for notice in reply.notices:
            show(notice, "yellow")


def launchable_plan(evaluation: Evaluation, markers: list[Marker]) -> Plan:
    """The plan that a launch would have with these markers. It raises the refusal that the launch would."""
    proposed = evaluation.with_policy(evaluation.merge(markers))
    proposed.markers = markers
    plan = make_plan(proposed)
    arguments.for_mounts(plan.view.mounts(), own_network=False)  # This enforces the limit on mounts.
    return plan


def own_file(marker: str) -> str:
    if link := links.follow(marker).planted_link():
        hint = f"If you mean {paths.real(marker)}, edit that and run `autoiso trust`. {once_writable.way_back(link)}"
        raise Refusal(f"{link} is a link that a sandbox could have planted", hint)
    files.read(marker)  # An editor would hang on a FIFO.
    return marker


def show_change(before: Policy, after: Policy) -> bool:
    old, new = permissions.of(before), permissions.of(after)
    rows = [["+", each.describe(), origin] for each, origin in new.items() if each not in old]
    rows += [["-", each.describe(), origin] for each, origin in old.items() if each not in new]
    show_table(rows, {"+": "green", "-": "red"})
    for path, grant in after.grants.items():
        if path not in before.grants or before.grants[path].access != grant.access:
            real = paths.real(path)
            if real != path:
                show(f"! {paths.shorten(path)} leads to {paths.shorten(real)}", "yellow")
            for warning in grants.warnings_before(grant):
                show(f"! {warning}", "yellow")
    return bool(rows)
