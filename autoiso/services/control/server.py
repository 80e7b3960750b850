"""Answering autoiso's commands inside. Anything in the sandbox can speak here."""

import json
import os
import socket

from autoiso.base import paths
from autoiso.base.control_messages import (
    AskCheckpoints,
    AskDiff,
    AskLog,
    AskPanes,
    AskPlan,
    AskStatus,
    ExitStatus,
    ExplainHost,
    ExplainPath,
    ExplainVariable,
    Report,
    RequestCommand,
    RequestGrant,
    RequestWorktree,
    Restart,
    RunOutside,
    TurnPaneOff,
)
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import PaneList, RequestedCommand
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.wire import Channel, FromHost, FromSandbox
from autoiso.plan import describe
from autoiso.rules import hosts
from autoiso.services.context import Context
from autoiso.services.control import checkpoint_views, grant_requests, outside, pane_changes, sandbox_views, wording
from autoiso.services.questions import OpenQuestion

# These run on the person's terminal, where each shows its change and asks again.
REQUESTABLE = ("allow", "deny", "edit", "forget", "off", "on", "stop", "trust", "undo", "checkpoint")
_REQUESTS = (
    AskCheckpoints,
    AskLog,
    ExplainVariable,
    RequestGrant,
    RequestWorktree,
    AskDiff,
    AskStatus,
    AskPlan,
    AskPanes,
    ExplainPath,
    ExplainHost,
    Restart,
    RunOutside,
    TurnPaneOff,
    RequestCommand,
)
_MAX_PATH = 4096


def serve(context: Context, connection: socket.socket) -> None:
    client = Channel(connection)
    try:
        client.send(_reply(context, client, client.receive(*_REQUESTS)))
    except (Refusal, OSError) as error:
        client.send(Refused.of(error))


def _reply(context: Context, client: Channel, request: FromSandbox | None) -> FromHost:
    plan, env = context.plan, context.panes.environment()
    match request:
        case AskStatus(pane):
            return Report(json.dumps(sandbox_views.status(context, pane)))
        case AskLog():
            return Report(json.dumps(sandbox_views.log(context)))
        case ExplainVariable(name):
            return Report(json.dumps(describe.variable(plan, name)))
        case RequestGrant():
            return ExitStatus(int(not grant_requests.ask(context, client, request)))
        case RequestWorktree(name):
            return ExitStatus(int(not grant_requests.ask_for_worktree(context, client, name)))
        case AskPlan():
            return Report(json.dumps(describe.launch(plan, context.own_network is not None)))
        case AskPanes():
            return PaneList([each.replace(tmux=None) for each in context.panes.reports()])
        case ExplainPath(path) if path.startswith("/") and len(path) < _MAX_PATH:
            return Report(json.dumps(describe.file(plan, "/" + os.path.normpath(path).lstrip("/"))))
        case ExplainHost(target) if hosts.parse(target):
            return Report(json.dumps(describe.host(plan, target, context.questions.allowed, env)))
        case AskDiff():
            return Report(checkpoint_views.diff(context, request))
        case AskCheckpoints():
            return Report(json.dumps(checkpoint_views.listing(context)))
        case Restart():
            pane_changes.restart(context, client, request)
            return Done([])
        case TurnPaneOff():
            pane_changes.turn_off(context, client, request)
            return Done([])
        case RunOutside(argv=[_, *_]):
            return ExitStatus(outside.run(context, client, request))
        case RequestCommand(cwd, [verb, *_] as words) if verb in REQUESTABLE:
            _file_command(context, cwd, words)
            return Done([])
    raise Refusal("the keeper does not understand that", "Open a new pane, and try again.")


def _file_command(context: Context, cwd: str, words: list[str]) -> None:
    real, anchor = paths.real(context.on_host(cwd)), context.on_host(context.plan.location.anchor)
    folder = real if context.project and paths.is_within(real, context.project) else anchor
    shown = wording.quoted(["autoiso", *words])
    lines = ["Review this change?", f"  {shown}", f"  in {folder}"]
    choices = {"review": "run it here; it shows its change and asks again"}
    question = OpenQuestion("command", shown, lines, choices, RequestedCommand(words, folder))
    context.questions.file(question, "a sandbox asks for a change; see `autoiso requests`")
