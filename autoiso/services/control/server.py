"""What autoiso's commands ask of the keeper from inside. Anything in the sandbox can speak here."""

import json
import os
import socket
from typing import Any

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.keeper.panes import Members
from autoiso.keeper.services import Outlets
from autoiso.plan import describe, status
from autoiso.plan.plan import Plan
from autoiso.project import admin
from autoiso.rules import hosts
from autoiso.services.control import outside
from autoiso.services.questions import Request
from autoiso.state.instances import Instance

# They run on the person's terminal, where each shows its change and asks again.
REQUESTABLE = ("allow", "deny", "edit", "forget", "off", "on", "stop", "trust")
_MAX_MESSAGE = 1 << 16
_PATIENCE_SECONDS = 10


class Desk:
    def __init__(self, instance: Instance, plan: Plan, members: Members, outlets: Outlets) -> None:
        self.instance = instance
        self.plan = plan
        self.members = members
        self.outlets = outlets

    def serve(self, connection: socket.socket) -> None:
        client = Channel(connection)
        connection.settimeout(_PATIENCE_SECONDS)
        message = client.receive(_MAX_MESSAGE)
        connection.settimeout(None)
        try:
            client.send("reply", json.dumps(self._reply(client, message)))
        except (Refusal, OSError) as error:
            refusal = errors.as_refusal(error)
            client.send("refused", refusal.cause, refusal.hint)

    def _reply(self, client: Channel, message: list[str]) -> Any:
        plan, requests = self.plan, self.outlets.requests
        match message:
            case ["status"]:
                return status.status(plan.evaluation, True, "this is a sandbox") | {"panes": self.members.rows()}
            case ["plan"]:
                return describe.launch(plan, self.outlets.network is not None)
            case ["path", path] if path.startswith("/") and len(path) < 4096:
                return describe.path(plan, "/" + os.path.normpath(path).lstrip("/"))
            case ["host", name] if hosts.parse(name):
                granted = [subject for kind, subject in list(requests.granted) if kind == "host"]
                return status.host_verdict(plan.policy, name, granted)
            case ["restart", everything, *folders] if len(folders) % 2 == 0:
                # It needs no answer: the pane gets a policy that the person approved, and stays isolated.
                return self.instance.ask("restart-isolated", everything, *folders)
            case ["outside", pid, cwd, *argv] if argv:
                return outside.run(client, self.members.with_pid(pid), cwd, argv, self.outlets)
            case ["pane-off", pid, cwd] if self.members.with_pid(pid):
                return self._turn_pane_off(pid, cwd)
            case ["command", cwd, verb, *words] if verb in REQUESTABLE:
                return self._file_command(cwd, [verb, *words])
        raise Refusal("the keeper does not understand that", "Open a new pane, and try again.")

    def _turn_pane_off(self, pid: str, cwd: str) -> bool:
        admin.require_allowed("pane")
        [(launcher, member)] = self.members.with_pid(pid)
        question = [f"Turn isolation off for {outside.name_of(member)}?", "It becomes a shell on the host."]
        request = Request("pane", pid, question, {"off": "until `autoiso on --pane`"})
        requests = self.outlets.requests
        agreed = requests.wait(requests.file(request, f"{question[0]} Answer with `autoiso requests`.")) == "off"
        return agreed and launcher.send("switch", "off", cwd)

    def _file_command(self, cwd: str, words: list[str]) -> bool:
        location = self.plan.location
        real = os.path.realpath(cwd)
        folder = real if location.project and paths.is_within(real, location.project) else location.anchor
        shown = outside.quoted(["autoiso", *words])
        question = ["Review this change?", f"  {shown}", f"  in {paths.shorten(folder)}"]
        request = Request("command", shown, question, {"review": "run it here; it shows its change and asks again"})
        request.details = {"words": words, "folder": folder}
        self.outlets.requests.file(request, "a sandbox asks for a change; see `autoiso requests`")
        return True
