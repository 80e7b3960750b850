"""`ps`."""

from autoiso.cli.terminal import require_host, show, show_json, show_table
from autoiso.host import sandboxes
from autoiso.host.sandboxes import KeeperState, RunningSandbox
from autoiso.services.limits import usage

_WITHOUT_PANES = {
    KeeperState.ANSWERS: "background jobs",
    KeeperState.SILENT: "its keeper does not answer; `autoiso stop` ends it",
    KeeperState.GONE: "lost its keeper",
}


def ps(as_json: bool = False) -> None:
    require_host("ps")
    running = sandboxes.running(None, with_resting=True)
    if as_json:
        show_json([_sandbox_as_json(sandbox) for sandbox in running])
    elif running:
        _show_sandboxes(running)
    else:
        show("No sandbox is running.")


def _sandbox_as_json(sandbox: RunningSandbox) -> dict[str, object]:
    panes = [
        {
            "pid": pane.pid,
            "command": pane.command,
            "terminal": pane.terminal,
            "pane": pane.tmux and pane.tmux.id,
            "leader": pane.tmux and pane.tmux.leader,
            "restartable": pane.restartable,
            "stale": pane.stale,
        }
        for pane in sandbox.panes
    ]
    return {
        "project": sandbox.info.project or None,
        "pid": sandbox.info.pid,
        "has_keeper": sandbox.keeper is not KeeperState.GONE,
        "keeper": sandbox.keeper,
        "panes": panes,
        "resting": sandbox.instance.is_resting,
        "use": usage.of_sandbox(sandbox.info.pid)._asdict(),
    }


def _show_sandboxes(running: list[RunningSandbox]) -> None:
    rows = [["PROJECT", "SANDBOX", "PROCESSES", "MEMORY", "PANE", "COMMAND", "POLICY"]]
    for sandbox in running:
        use = usage.of_sandbox(sandbox.info.pid)
        start_of_row = [
            sandbox.info.project or "(none)",
            str(sandbox.info.pid),
            str(use.processes),
            f"{use.memory // 10**6:,} MB",
        ]
        for pane in sandbox.panes:
            where = pane.tmux.id if pane.tmux else f"pid {pane.pid}"
            rows.append([*start_of_row, where, pane.command, "stale" if pane.stale else "current"])
        if sandbox.instance.is_resting:
            rows.append([*start_of_row, "-", "resting", "-"])
        elif not sandbox.panes:
            rows.append([*start_of_row, "-", _WITHOUT_PANES[sandbox.keeper], "stale"])
    show_table(rows, {"stale": "yellow"})
