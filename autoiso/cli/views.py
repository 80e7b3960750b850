"""`status` and `explain`."""

import os
import re
from typing import Any

from autoiso.base import paths
from autoiso.base.control_messages import AskPlan, AskStatus, ExplainHost, ExplainPath, ExplainVariable
from autoiso.cli import inside_views, locating
from autoiso.cli.terminal import require_host, show, show_json, show_table
from autoiso.host import sandboxes
from autoiso.inside import control
from autoiso.launcher import bypass
from autoiso.plan import describe, live, network_needs
from autoiso.plan.decide import Verdict
from autoiso.plan.plan import make_plan
from autoiso.plan.status import report
from autoiso.policy import targets
from autoiso.policy.evaluate import Evaluation
from autoiso.project.resolve import Location
from autoiso.rules import hosts
from autoiso.state.answers import Answers
from autoiso.state.instances import Instance
lazy from autoiso.checkpoints import reports
lazy from autoiso.host import undoing
lazy from autoiso.keeper import own_mounts


def _here() -> Location:
    return locating.of(paths.working_dir())


def _in_force(evaluation: Evaluation) -> Evaluation:
    """A new pane would have what was granted `once` too."""
    once = sandboxes.granted_once(evaluation.location.project)
    grants = {path: live.granted_once(path, access) for path, access in once.items()}
    return evaluation.with_policy(live.with_once(evaluation.policy, grants))


def _why_not(location: Location) -> str:
    if not location.marked:
        return "no .isolate marks this folder"
    if bypass.is_bypassed():
        return "this shell was bypassed; `autoiso on --pane` isolates it"
    if location.is_off:
        return "this project is off; `autoiso on` turns it on"
    return "this shell is on the host, though new panes here are isolated; `autoiso on --pane` isolates it"


def status(as_json: bool = False) -> None:
    if paths.is_inside():
        found = inside_views.report(AskStatus(control.own_pane()))
    else:
        location = _here()
        found = report(_in_force(Evaluation(location, [], reviewing=True)), False, _why_not(location), os.environ)
        found["stale"] = any(pane.stale for sandbox in sandboxes.running(location.project) for pane in sandbox.panes)
        found["checkpoints"] = _of_checkpoints(location)
    if as_json:
        show_json(found)
    else:
        _show_status(found)


def _of_checkpoints(location: Location) -> dict[str, Any]:
    return reports.status(location.project, undoing.budget_for(location.project), lambda _: False)


def _show_status(found: dict[str, Any]) -> None:
    isolated = found["isolated"]
    show(f"{'Isolated' if isolated else 'NOT isolated'}: {found['why']}", "green" if isolated else "yellow")
    if found["stale"]:
        show(f"{'This' if isolated else 'An open'} pane has an older policy; it needs `autoiso restart`.", "yellow")
    if not isolated and not found["markers"]:
        return
    show(f"Project: {paths.shorten(found['project']) if found['project'] else 'none, only a private home'}")
    rows = found["policy"]
    sections = {
        "Markers": [[paths.shorten(marker["path"]), marker["trust"]] for marker in found["markers"]],
        "Effective policy": [[row["permission"], row["origin"]] for row in rows if row["effective"]],
        f"Requested, but capped by {paths.ADMIN_POLICY}": [
            [r["permission"], r["origin"]] for r in rows if not r["effective"]
        ],
        "Forbidden bypasses": [[name] for name in found["forbidden_bypasses"]],
        "Your answers": [[subject, "always" if yes else "never"] for subject, yes in found["answers"].items()],
        "gh's token comes from": [[site, source] for site, source in found["gh_tokens"].items()],
        "Weaker on this host": [[line] for line in found["weaker"]],
        "Checkpoints": [[found["checkpoints"]["state"]]],
        "In no checkpoint": [[row["path"], row["why"]] for row in found["checkpoints"]["left_out"]],
        "To review": [[f"{found['to_review']}; see `autoiso review`"]] if found["to_review"] else [],
    }
    _show_sections(sections)


def _show_sections(sections: dict[str, list[list[str]]]) -> None:
    for title, table in sections.items():
        if table:
            show(f"{title}:", "cyan")
            show_table(table, indent="  ")


def explain(target: str | None = None, home: bool = False, as_json: bool = False) -> None:
    if home:
        _explain_home(as_json)
        return
    found = _plan() if target is None else _verdict(target)
    if as_json:
        show_json(found)
    elif target is None:
        _show_plan(found)
    else:
        _show_verdict(found)


def _explain_home(as_json: bool) -> None:
    require_host("explain --home")
    found = describe.home(make_plan(Evaluation(_here(), [])))
    if as_json:
        show_json(found)
        return
    sections = {
        "Enters": [[row["path"], row["how"], row["why"]] for row in found["entering"]],
        "Blanked, as each line reads inside": [
            [f"{row['path']}:{row['line']}", row["text"]] for row in found["blanked"]
        ],
        "Left out": [[row["path"], row["why"]] for row in found["left_out"]],
    }
    _show_sections(sections)


def _verdict(target: str) -> Any:
    if re.fullmatch(r"\$\w+", target) or (re.fullmatch(r"[A-Z][A-Z0-9_]+", target) and not os.path.lexists(target)):
        name = target.removeprefix("$")
        if paths.is_inside():
            return inside_views.report(ExplainVariable(name))
        return describe.variable(make_plan(Evaluation(_here(), [])), name)
    target = targets.without_url(target)
    looks_like_host = target == "localhost" or "." in target.strip(".") or ":" in target
    is_host = looks_like_host and hosts.parse(target) is not None and not os.path.lexists(target)
    real = paths.real(os.path.expanduser(target))
    if paths.is_inside():
        return inside_views.report(ExplainHost(target) if is_host else ExplainPath(real))
    plan = make_plan(_in_force(Evaluation(_here(), [])))
    if is_host:
        return describe.host(plan, target, Answers(plan.location.project).allowed, os.environ)
    return describe.file(plan, real)


def _show_verdict(found: dict[str, Any]) -> None:
    is_open = Verdict(found["verdict"]).is_open
    show(f"{paths.shorten(found['subject'])}: {found['verdict']}", "green" if is_open else "yellow")
    rows = [["decided by", found["decided_by"]], ["to change it", found["change"] or "it cannot be changed"]]
    rows += [
        [title, found[name]] for name, title in (("kept_at", "kept on the host at"), ("caveat", "but")) if name in found
    ]
    show_table(rows, indent="  ")


def _plan() -> Any:
    if paths.is_inside():
        return inside_views.report(AskPlan())
    plan = make_plan(Evaluation(_here(), []))
    own_mounts.add(plan, Instance("SANDBOX"))
    return describe.launch(plan, network_needs.needs_own_network(plan.policy))


def _show_plan(plan: dict[str, Any]) -> None:
    rows, parents = [], ["/"]
    for mount in plan["mounts"]:
        while not paths.is_within(mount["path"], parents[-1]):
            parents.pop()
        name = paths.shorten(mount["path"]) + (f" -> {mount['source']}" if mount["kind"] == "link" else "")
        rows.append(["  " * (len(parents) - 1) + name, mount["kind"], mount["origin"]])
        parents.append(mount["path"])
    show_table(rows, {"writable": "yellow", "device": "yellow"})
    if plan["guards"]:
        show("Over these:", "cyan")
        show_table([[g["action"], paths.shorten(g["path"]), g["origin"]] for g in plan["guards"]], indent="  ")
    network = "its own" if "--unshare-net" in plan["bubblewrap"] else "the host's"
    show(f"Network: {network}. --json has bubblewrap's arguments.")
