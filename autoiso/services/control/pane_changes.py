"""A sandbox's requests to restart panes, or to move one to the host."""

from autoiso.base.control_messages import Restart, TurnPaneOff
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import SwitchPanes
from autoiso.base.pane_messages import Join
from autoiso.base.wire import Channel
from autoiso.linux import process
from autoiso.project import admin
from autoiso.services.context import Context
from autoiso.services.control import wording
from autoiso.services.questions import OpenQuestion
from autoiso.state.log import ALLOWED, REFUSED


def asking_pane(context: Context, pid: int) -> Join:
    for pane in context.panes.all():
        if pane.pid == pid:
            return pane
    raise Refusal("the pane that asked has closed", "Ask from an open pane.")


def restart(context: Context, client: Channel, request: Restart) -> None:
    """A pane may restart itself, as it may exit. Ending what runs in another needs the person's answer."""
    panes = [pane for pane in context.panes.all() if pane.restartable and pane.pid in request.folders]
    subject = ", ".join(map(wording.name_of, panes)) or "no pane"
    own_terminal = int(process.stat_fields(client.peer_pid())[process.TERMINAL])
    if any(process.terminal_device(pane.terminal) != own_terminal for pane in panes):
        lines = [f"Restart {subject}?", "That ends whatever runs there."]
        question = context.questions.file(OpenQuestion("restart", subject, lines, {"restart": "they stay isolated"}))
        if context.questions.wait(question, withdrawn=client.fileno()) != "restart":
            context.log.add("restart", REFUSED, subject, "not approved")
            raise Refusal(
                "that was not approved, so no pane was restarted", "`autoiso restart --pane` needs no answer."
            )
    context.log.add("restart", ALLOWED, subject, "asked for from inside")
    folders = {pane.pid: request.folders[pane.pid] for pane in panes}
    context.panes.switch(SwitchPanes("restart-isolated", folders, retire=request.whole_project and bool(panes)))


def turn_off(context: Context, client: Channel, request: TurnPaneOff) -> None:
    admin.require_allowed("pane")
    pane = asking_pane(context, request.pane)
    name = wording.name_of(pane)
    lines = [f"Turn isolation off for {name}?", "It becomes a shell on the host."]
    question = context.questions.file(OpenQuestion("pane", str(pane.pid), lines, {"off": "until `autoiso on --pane`"}))
    if context.questions.wait(question, withdrawn=client.fileno()) != "off":
        context.log.add("off", REFUSED, name, "not approved")
        raise Refusal("that was not approved, so this pane stays isolated")
    context.log.add("off", ALLOWED, name, "asked for from inside")
    context.panes.switch(SwitchPanes("off", {pane.pid: request.cwd}, retire=False))
