"""Acting on a project's panes, or on one."""

import json
import os
import signal
from contextlib import suppress
from typing import Annotated, Any

import typer

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal
from autoiso.cli import views
from autoiso.cli.markers import marked_location
from autoiso.cli.terminal import Yes, ask, confirm, require_host, show
from autoiso.host import panes
from autoiso.host.panes import TmuxPane
from autoiso.inside.control import ask_keeper, own_pane, request_instead
from autoiso.launcher import bypass, launch
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.loop import wait_readable
from autoiso.linux.process import Command
from autoiso.project import admin, programs, resolve
from autoiso.state import path_sets
from autoiso.state.instances import Instance

app = typer.Typer()

OnePane = Annotated[bool, typer.Option("--pane", help="Only this pane.")]
Target = Annotated[str | None, typer.Option("--target", "-t", metavar="%ID", help="That tmux pane instead.")]
_STOP_SECONDS = 10

Joined = tuple[Instance, dict[str, Any]]


def _joined(project: str | None) -> list[Joined]:
    return [(each, json.loads(row)) for each in Instance.all(project) for row in each.ask("panes")]


def _tmux_pane(target: str | None) -> TmuxPane | None:
    """None if this command does not run in tmux."""
    current = Pane.current()
    wanted = target or (current.id if current else None)
    found = next((each for each in panes.tmux_panes() if each.pane.id == wanted), None) if wanted else None
    if target and not found:
        raise Refusal(f"tmux has no pane {target}", "List them with `autoiso ps`.")
    return found


def _launcher_in(tmux_pane: TmuxPane) -> Joined | None:
    if panes.is_on_host(tmux_pane):
        return None
    in_pane = (
        j for j in _joined(None) if j[1]["pane"] == tmux_pane.pane.id and j[1]["leader"] == tmux_pane.pane.leader
    )
    return next((each for each in in_pane if each[1]["restartable"]), None)


def _confirm_ending(terminals: list[str], yes: bool) -> list[str]:
    """Returns the folder of each terminal's shell."""
    activities = [panes.activity(terminal) for terminal in terminals]
    if running := sorted({name for activity in activities for name in activity.programs}):
        confirm(f"That ends {', '.join(running)}. Go on?", yes)
    return [activity.folder for activity in activities]


def _switch(tmux_pane: TmuxPane, mode: str, yes: bool) -> None:
    joined = _launcher_in(tmux_pane)
    [folder] = _confirm_ending([joined[1]["terminal"] if joined else tmux_pane.terminal], yes)
    if joined:
        joined[0].ask("switch", str(joined[1]["pid"]), mode, folder)
    elif panes.is_on_host(tmux_pane):
        tmux_pane.respawn(launch.AUTO if mode == "restart" else mode, folder or paths.home())
    else:  # Its keeper has died. The folder is the sandbox's choice, so the anchor is used.
        tmux_pane.respawn(launch.ON if mode == "restart" else mode, tmux_pane.anchor)


@app.command()
def restart(pane: OnePane = False, target: Target = None, yes: Yes = False) -> None:
    """Give this project's open panes the current policy. Each keeps its folder, scrollback and history."""
    if paths.is_inside():
        rows = [
            r for r in ask_keeper("status")["panes"] if r["restartable"] and (not pane or str(r["pid"]) == own_pane())
        ]
        ask_keeper("restart", "" if pane else "all", *_with_folders(rows, yes))
    elif pane or target:
        tmux_pane = _tmux_pane(target)
        if tmux_pane is None:
            raise Refusal("this shell is neither isolated nor a tmux pane", "Isolate it with `autoiso on --pane`.")
        if tmux_pane.label == labels.BYPASSED:
            show("That pane was turned off, and stays so. `autoiso on --pane` isolates it.")
        else:
            _switch(tmux_pane, "restart", yes)
    else:
        _restart_project(resolve.locate(paths.working_dir()).project, yes)


def _with_folders(rows: list[dict[str, Any]], yes: bool) -> list[str]:
    folders = _confirm_ending([row["terminal"] for row in rows], yes)
    return [word for row, folder in zip(rows, folders, strict=True) for word in (str(row["pid"]), folder)]


def _restart_project(project: str, yes: bool) -> None:
    joined = _joined(project)
    rows = [row for _, row in joined if row["restartable"]]
    paused = [p for p in panes.tmux_panes() if p.label == labels.PAUSED and resolve.locate(p.anchor).project == project]
    folders = _confirm_ending([each.terminal for each in paused], yes)
    message = _with_folders(rows, yes)
    for instance in Instance.all(project):
        instance.ask("restart", "all", *message)
    count, left = len(rows) + len(paused), len(joined) - len(rows)
    show(f"Restarted {count} pane{'s' * (count != 1)}." + f" {left} other commands keep their policy." * bool(left))
    for each, folder in zip(paused, folders, strict=True):
        each.respawn(launch.AUTO, folder or each.anchor)


@app.command()
def stop(yes: Yes = False) -> None:
    """End this project's sandboxes, and everything in them."""
    request_instead()
    project = resolve.locate(paths.working_dir()).project
    running = [(instance, info["pid"]) for instance in Instance.all(project) if (info := instance.info())]
    if not running:
        show("This project has no running sandbox.")
        return
    confirm(f"End {len(_joined(project))} open pane(s), and every background job of this project?", yes)
    for instance, pid in running:
        with suppress(ProcessLookupError):
            spawner = os.pidfd_open(pid)
            has_keeper = instance.has_keeper()
            instance.ask("stop")
            if instance.info() and not (has_keeper and wait_readable(spawner, _STOP_SECONDS)):
                signal.pidfd_send_signal(spawner, signal.SIGKILL)
                wait_readable(spawner, _STOP_SECONDS)
    show("Stopped.")


@app.command()
def off(pane: OnePane = False, target: Target = None, yes: Yes = False) -> None:
    """Let this project's new panes open on the host. With --pane, move just this pane there, now."""
    if paths.is_inside() and pane:
        if not ask_keeper("pane-off", own_pane(), paths.working_dir()):
            raise Refusal("that was not approved, so this pane stays isolated")
        return
    request_instead()
    admin.require_allowed("pane" if pane or target else "off")
    if pane or target:
        tmux_pane = _tmux_pane(target)
        if tmux_pane and (target or not panes.is_on_host(tmux_pane)):
            _switch(tmux_pane, launch.OFF, yes)
        else:
            bypass.record("pane")
            show("This shell is on the host, and now stays there when it changes folder.")
        return
    location = marked_location()
    if location.is_required:
        raise Refusal(f"{paths.ADMIN_POLICY} requires isolation here", "Ask this machine's administrator.")
    confirm(f"Open new panes of {paths.shorten(location.switch_name)} on the host, NOT isolated?", yes)
    path_sets.OFF.add(location.switch_name)
    show("Off for new panes; open ones stay as they are. `autoiso on` undoes it.")


@app.command()
def on(pane: OnePane = False, target: Target = None, yes: Yes = False) -> None:
    """Isolate this project's new panes again. With --pane, isolate just this pane, now."""
    if paths.is_inside() and pane:
        show("This pane is already isolated.")
    elif pane or target:
        if tmux_pane := _tmux_pane(target):
            _switch(tmux_pane, launch.ON if panes.is_on_host(tmux_pane) else "restart", yes)
        else:
            bypass.forget()
            Command.of([programs.own("isolate")]).exec()
    else:
        request_instead()
        path_sets.OFF.discard(marked_location().switch_name)
        show("On for new panes; open ones stay as they are.")


@app.command(context_settings={"allow_interspersed_args": False})
def outside(command: Annotated[list[str], typer.Argument(metavar="-- CMD...")]) -> None:
    """From inside, ask to run one command on the host. Its output and exit status come back."""
    if not paths.is_inside():
        Command.of(command).exec()
    raise typer.Exit(ask_keeper("outside", own_pane(), paths.working_dir(), *command))


@app.command(hidden=True)
def menu(action: str, target: str) -> None:
    """What the tmux menu runs, in a popup."""
    require_host("menu")
    try:
        tmux_pane = _tmux_pane(target)
        assert tmux_pane
        os.chdir(panes.activity(tmux_pane.terminal).folder if panes.is_on_host(tmux_pane) else tmux_pane.anchor)
        verb, _, scope = action.partition("-")
        if verb in ("on", "off", "restart"):
            {"on": on, "off": off, "restart": restart}[verb](target=target if scope == "pane" else None)
        else:
            (stop if verb == "stop" else views.status)()
        if scope == "pane":
            return
    except (Refusal, OSError) as error:
        errors.as_refusal(error).report()
    ask("Press Enter to close.")
