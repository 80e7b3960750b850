"""Adding rules to a marker."""

import os
from collections.abc import Callable

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.policy_changes import apply_to_open_panes, launchable_plan, own_file, show_change
from autoiso.cli.terminal import confirm, show
from autoiso.plan.plan import Plan
from autoiso.policy.evaluate import Evaluation, approve
from autoiso.project.resolve import Location
from autoiso.rules import editing
from autoiso.rules.keys import Key
from autoiso.rules.parse import parse
from autoiso.state import approvals


def project_marker(location: Location) -> str:
    """Never a collection's marker from within a project: that would reach every sibling."""
    return os.path.join(max([*location.marked[-1:], location.project or "/"], key=len), paths.MARKER)


def add(
    location: Location,
    path: str,
    additions: dict[Key, list[str]],
    yes: bool,
    check: Callable[[Plan], None] | None = None,
) -> Plan:
    """Nothing is written unless a launch would accept the result, and `check` does too."""
    own_file(path)
    location = Location(location.cwd, list(dict.fromkeys([*location.marked, os.path.dirname(path)])), location.project)
    location.markers = list(dict.fromkeys([*location.markers, path]))
    evaluation = Evaluation(location, [])
    old = next(marker for marker in evaluation.markers if marker.path == path)
    if old.is_bash:
        raise Refusal(f"{path} is a bash marker, which only you can change", "Use `autoiso edit`.")
    content = old.content or b""
    for key, items in additions.items():
        content = editing.with_items(content, path, key, items)
    new = old.with_approved_items(content, parse(content, path), additions, evaluation.policy.internet.listed)
    plan = launchable_plan(evaluation, [new if marker is old else marker for marker in evaluation.markers])
    if check:
        check(plan)
    after = plan.policy
    internet = after.internet
    in_force = internet.value if isinstance(internet.value, tuple) else ()
    if not set(additions.get(Key.INTERNET, ())) <= set(in_force):
        raise Refusal(f"{internet.origin} does not allow that", "Change it there, then run `autoiso trust`.")
    if show_change(evaluation.policy, after):
        confirm(f"Add this to {paths.shorten(path)}?", yes)
    with approvals.lock():
        if files.read(path) != old.content:
            raise Refusal(f"{path} changed meanwhile", "Run the command again.")
        files.rewrite(path, content)
        approve(new, location)
    show(f"Wrote {paths.shorten(path)}.")
    apply_to_open_panes(None)
    return plan
