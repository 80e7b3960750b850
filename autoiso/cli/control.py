"""Acting on a project's panes, or on one."""

import os
from typing import Annotated, Literal

import typer

from autoiso.base import errors, paths
from autoiso.base.control_messages import AskPanes, ExitStatus, Restart, RunOutside, TurnPaneOff
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import PaneList, PaneReport, SwitchPanes
from autoiso.base.pane_messages import Done, PaneMode
from autoiso.base.wire import UNTIL_CLOSED
from autoiso.cli import checkpoints, views
from autoiso.cli.options import Yes
from autoiso.cli.policy_changes import marked_location
from autoiso.cli.terminal import ask, confirm, require_host, show
from autoiso.host import panes, sandboxes
from autoiso.host.panes import TmuxPane
from autoiso.host.sandboxes import RunningSandbox
from autoiso.inside import control
from autoiso.inside.control import request_instead
from autoiso.launcher import bypass, keeper_client, resting
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.command import Command
from autoiso.plan import home
from autoiso.project import admin, programs, resolve
from autoiso.state import path_sets
from autoiso.state.instances import project_lock

app = typer.Typer()

OnePane = Annotated[bool, typer.Option("--pane", help="Only this pane.")]
Target = Annotated[str | None, typer.Option("--target", "-t", metavar="%ID", help="That tmux pane instead.")]


def _tmux_pane(target: str | None) -> TmuxPane | None:
    """None if this command does not run in tmux."""
    current = Pane.current()
    wanted = target or (current.id if current else None)
    found = next((each for each in panes.tmux_panes() if each.pane.id == wanted), None) if wanted else None
    if target and not found:
        raise Refusal(f"tmux has no pane {target}", "List them with `autoiso ps`.")
    return found


def _launcher_in(tmux_pane: TmuxPane) -> tuple[RunningSandbox, PaneReport] | None:
    wanted = tmux_pane.pane
    for sandbox in [] if panes.is_on_host(tmux_pane) else sandboxes.running(None):
        for pane in sandbox.panes:
            if pane.restartable and pane.tmux and (pane.tmux.id, pane.tmux.leader) == (wanted.id, wanted.leader):
                return sandbox, pane
    return None


def _confirm_ending(terminals: list[str], yes: bool) -> list[str]:
    """Returns the folder of each terminal's shell."""
    activities = [panes.activity(terminal) for terminal in terminals]
    if running := sorted({*activity.programs for activity in activities}):
        confirm(f"That ends {', '.join(running)}. Go on?", yes)
    return [activity.folder for activity in activities]


def _switch(tmux_pane: TmuxPane, change: PaneMode | Literal["restart"], yes: bool) -> None:
    if joined := _launcher_in(tmux_pane):
        sandbox, pane = joined
        keeper_client.ask(sandbox.instance.socket, SwitchPanes(change, _folders([pane], yes), retire=False), Done)
        return
    [folder] = _confirm_ending([tmux_pane.terminal], yes)
    if panes.is_on_host(tmux_pane):
        tmux_pane.respawn("auto" if change == "restart" else change, folder or paths.home())
    else:  # Its keeper has died. The folder is the sandbox's choice, so the anchor is used.
        tmux_pane.respawn("on" if change == "restart" else change, tmux_pane.anchor)


@app.command()
def restart(pane: OnePane = False, target: Target = None, yes: Yes = False) -> None:
    """Give this project's open panes the current policy. Each keeps its folder, scrollback and history."""
    if paths.is_inside():
        restartable = [each for each in control.ask(AskPanes(), PaneList).panes if each.restartable]
        chosen = [each for each in restartable if not pane or each.pid == control.own_pane()]
        control.ask(Restart(_folders(chosen, yes), whole_project=not pane), Done, seconds=UNTIL_CLOSED)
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


def _folders(joined: list[PaneReport], yes: bool) -> dict[int, str]:
    """Asks before it ends a program, and returns where each pane stands."""
    folders = _confirm_ending([pane.terminal for pane in joined], yes)
    return {pane.pid: folder for pane, folder in zip(joined, folders, strict=True)}


def _restart_project(project: str, yes: bool) -> None:
    resting.end_all()
    running = sandboxes.running(project)
    if any(sandbox.keeper is not sandboxes.KeeperState.ANSWERS for sandbox in running):
        # A sandbox that is starting has no keeper to answer yet.
        with project_lock(home.owner_of(resolve.locate(project)) if project else project):
            running = sandboxes.running(project)
    if any(sandbox.keeper is not sandboxes.KeeperState.ANSWERS for sandbox in running):
        cause = "a sandbox of this project has no keeper that answers, so no pane was restarted"
        raise Refusal(cause, "Restart each with `autoiso restart --target %ID`, or end them with `autoiso stop`.")
    joined = [*sandbox.panes for sandbox in running]
    restartable = [pane for pane in joined if pane.restartable]
    paused = [p for p in panes.tmux_panes() if p.label == labels.PAUSED and resolve.locate(p.anchor).project == project]
    folders = _confirm_ending([each.terminal for each in paused], yes)
    sandboxes.ask_each(project, SwitchPanes("restart", _folders(restartable, yes), retire=True), Done)
    show(f"Restarted {errors.counted(len(restartable) + len(paused), 'pane')}.")
    if left := len(joined) - len(restartable):
        show(f"The earlier policy stays in force for {errors.counted(left, 'other command')}.")
    for each, folder in zip(paused, folders, strict=True):
        each.respawn("auto", folder or each.anchor)


@app.command()
def stop(
    every: Annotated[bool, typer.Option("--all", help="Those of every project.")] = False, yes: Yes = False
) -> None:
    """End this project's sandboxes, and everything in them."""
    request_instead()
    if every:
        running = sandboxes.running(None, with_resting=True)
    else:
        running = sandboxes.running(resolve.locate(paths.working_dir()).project, with_resting=True)
    if not running:
        show("No sandbox is running." if every else "This project has no running sandbox.")
        return
    open_panes = errors.counted(sum(len(sandbox.panes) for sandbox in running), "open pane")
    if not all(sandbox.instance.is_resting for sandbox in running):
        confirm(f"End {open_panes}, and every background job{'' if every else ' of this project'}?", yes)
    for sandbox in running:
        sandbox.stop()
    show("Stopped.")


@app.command()
def off(pane: OnePane = False, target: Target = None, yes: Yes = False) -> None:
    """Let this project's new panes open on the host. With --pane, move just this pane there, now."""
    if paths.is_inside() and pane:
        control.ask(TurnPaneOff(control.own_pane(), paths.working_dir()), Done, seconds=UNTIL_CLOSED)
        return
    request_instead()
    admin.require_allowed("pane" if pane or target else "off")
    if pane or target:
        tmux_pane = _tmux_pane(target)
        if tmux_pane and (target or not panes.is_on_host(tmux_pane)):
            _switch(tmux_pane, "off", yes)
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
            _switch(tmux_pane, "on" if panes.is_on_host(tmux_pane) else "restart", yes)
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
    request = RunOutside(control.own_pane(), paths.working_dir(), command)
    raise typer.Exit(control.ask(request, ExitStatus, seconds=UNTIL_CLOSED).status)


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
        elif verb == "stop":
            stop()
        elif verb == "diff":
            checkpoints.diff()
        elif verb == "undo":
            checkpoints.undo()
        else:
            views.status()
        if scope == "pane":
            return
    except (Refusal, OSError) as error:
        errors.as_refusal(error).report()
    ask("Press Enter to close.")
