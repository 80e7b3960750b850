"""What sandboxes did, and what they were refused."""

import os
import time
from typing import Any

import typer

from autoiso.base import crashes, paths
from autoiso.base.control_messages import AskLog
from autoiso.base.crashes import Crash
from autoiso.base.keeper_messages import FlushLog
from autoiso.base.pane_messages import Done
from autoiso.cli import inside_views
from autoiso.cli.checkpoints import changed_files
from autoiso.cli.options import Json
from autoiso.cli.terminal import show, show_json, show_table
from autoiso.host import sandboxes
from autoiso.project import resolve
from autoiso.state import log as logs
from autoiso.state.runs import Run, Runs
lazy from autoiso.home.secrets import blanking

app = typer.Typer()


@app.command()
def log(as_json: Json = False) -> None:
    """Show each run in this project's sandboxes, what they were refused, the credentials used, and any crash."""
    crashed: list[Crash] = []
    if paths.is_inside():
        rows = inside_views.report(AskLog())
    else:
        project = resolve.locate(paths.working_dir()).project
        sandboxes.ask_each(project, FlushLog(), Done)
        crashed = crashes.recorded()
        rows = [*logs.Log(project).rows(), *map(_crash_row, crashed), *map(_run_row, Runs(project).all())]
    rows.sort(key=lambda row: row["time"])
    if as_json:
        show_json(rows)
    elif rows:
        columns = ("verdict", "kind", "subject", "detail")
        table = [[time.strftime("%F %T", time.localtime(r["time"])), *(r[c] for c in columns)] for r in rows]
        show_table(table, {logs.REFUSED: "red", logs.FAILED: "red", logs.ALLOWED: "green"})
        if crashed:
            show(f"\nThe last crash, of {crashed[-1].process}; --json has each:", "red")
            for line in crashed[-1].traceback.splitlines():
                show(f"  {line}")
    else:
        show("Nothing is logged for this project.")


def _run_row(run: Run) -> dict[str, Any]:
    fields = run._asdict() | {"command": os.fsdecode(blanking.blank(os.fsencode(run.command), "").content)}
    parts = [f"from {time.strftime('%T', time.localtime(run.start))}", changed_files(fields)]
    parts += [f"{topic}: {', '.join(fields[topic])}" for topic in ("hosts", "credentials", "refusals") if fields[topic]]
    verdict = f"exit {run.status}" if run.status >= 0 else "ended"
    row = {"time": run.end, "kind": "run", "verdict": verdict, "subject": fields["command"]}
    return row | {"detail": "; ".join(filter(None, parts))} | fields


def _crash_row(crash: Crash) -> dict[str, Any]:
    row = {"time": crash.time, "kind": "crash", "verdict": logs.FAILED, "subject": crash.process}
    return row | {"detail": crash.cause, "traceback": crash.traceback}
