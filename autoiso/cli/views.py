"""`status`, `explain` and `ps`."""

import json
import os
from typing import Annotated, Any

import typer

from autoiso.base import paths
from autoiso.bubblewrap import support
from autoiso.cli.terminal import Json, require_host, show, show_json, show_table
from autoiso.inside.control import ask_keeper, own_pane
from autoiso.keeper import start
from autoiso.launcher import bypass
from autoiso.plan import describe
from autoiso.plan import status as report
from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.project.resolve import Location
from autoiso.rules import hosts
from autoiso.state.instances import Instance

app = typer.Typer()


def _here() -> Location:
    resolve.note_collections(resolve.locate(paths.working_dir()))
    return resolve.locate(paths.working_dir())


def _why_not(location: Location) -> str:
    if not location.marked:
        return "no .isolate marks this folder"
    if bypass.is_bypassed():
        return "this shell was bypassed; `autoiso on --pane` isolates it"
    if location.is_off:
        return "this project is off; `autoiso on` turns it on"
    return "this shell is on the host, though new panes here are isolated; `autoiso on --pane` isolates it"


@app.command()
def status(as_json: Json = False) -> None:
    """Show whether this shell is isolated, why, and under which policy."""
    if paths.is_inside():
        found = ask_keeper("status")
        found["stale"] = any(row["stale"] for row in found.pop("panes") if str(row["pid"]) == own_pane())
    else:
        location = _here()
        found = report.status(Evaluation(location, [], reviewing=True), False, _why_not(location))
        found["stale"] = any(row["stale"] for sandbox in _sandboxes(location.project) for row in sandbox["panes"])
    if as_json:
        show_json(found)
    else:
        _show_status(found)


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
        "To review": [[f"{found['to_review']}; see `autoiso review`"]] * bool(found["to_review"]),
    }
    for title, table in sections.items():
        if table:
            show(f"{title}:", "cyan")
            show_table(table, indent="  ")


@app.command()
def explain(target: Annotated[str | None, typer.Argument(metavar="[PATH|HOST]")] = None, as_json: Json = False) -> None:
    """Show what a sandbox may do with a path or a host, and which rule says so. With neither, the whole plan."""
    found = _plan() if target is None else _verdict(target)
    if as_json:
        show_json(found)
    elif target is None:
        _show_plan(found)
    else:
        _show_verdict(found)


def _verdict(target: str) -> Any:
    looks_like_host = target == "localhost" or "." in target.strip(".") or ":" in target
    is_host = looks_like_host and hosts.parse(target) is not None and not os.path.lexists(target)
    real = os.path.realpath(os.path.expanduser(target))
    if paths.is_inside():
        return ask_keeper("host", target) if is_host else ask_keeper("path", real)
    evaluation = Evaluation(_here(), [])
    return report.host_verdict(evaluation.policy, target, []) if is_host else describe.path(make_plan(evaluation), real)


def _show_verdict(found: dict[str, Any]) -> None:
    is_open = found["verdict"].startswith(("writable", "allowed", "usable"))
    show(f"{paths.shorten(found['subject'])}: {found['verdict']}", "green" if is_open else "yellow")
    show_table(
        [["decided by", found["decided_by"]], ["to change it", found["change"] or "it cannot be changed"]], indent="  "
    )


def _plan() -> Any:
    if paths.is_inside():
        return ask_keeper("plan")
    plan = make_plan(Evaluation(_here(), []))
    start.add_own_mounts(plan, Instance("SANDBOX"))
    return describe.launch(plan, support.needs_own_network(plan.policy))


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


def _sandboxes(project: str | None) -> list[dict[str, Any]]:
    return [
        {"project": info["project"] or None, "pid": info["pid"], "has_keeper": instance.has_keeper()}
        | {"panes": [json.loads(row) for row in instance.ask("panes")]}
        for instance in Instance.all(project)
        if (info := instance.info())
    ]


@app.command()
def ps(as_json: Json = False) -> None:
    """List running sandboxes and their panes."""
    require_host("ps")
    sandboxes = _sandboxes(None)
    if as_json:
        show_json(sandboxes)
    elif sandboxes:
        _show_sandboxes(sandboxes)
    else:
        show("No sandbox is running.")


def _show_sandboxes(sandboxes: list[dict[str, Any]]) -> None:
    rows = [["PROJECT", "SANDBOX", "PANE", "COMMAND", "POLICY"]]
    for sandbox in sandboxes:
        start_of_row = [paths.shorten(sandbox["project"] or "(none)"), str(sandbox["pid"])]
        for pane in sandbox["panes"]:
            where = pane["pane"] or f"pid {pane['pid']}"
            rows.append([*start_of_row, where, pane["command"], "stale" if pane["stale"] else "current"])
        if not sandbox["panes"]:
            rows.append(
                [*start_of_row, "-", "background jobs" if sandbox["has_keeper"] else "lost its keeper", "stale"]
            )
    show_table(rows, {"stale": "yellow"})
