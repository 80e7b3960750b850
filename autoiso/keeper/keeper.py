"""The keeper's life: admit panes, and end the sandbox after the project's last one."""

import fcntl
import json
import os
from functools import partial
from typing import NamedTuple

from autoiso import errors, files, paths, protocol
from autoiso.errors import Refusal
from autoiso.keeper.guard.handle import GuardHandle
from autoiso.keeper.instances import Instance
from autoiso.keeper.loop import Loop
from autoiso.keeper.outlets import Outlets
from autoiso.keeper.sandbox import Sandbox
from autoiso.launch.pane import Pane
from autoiso.plan.plan import Plan
from autoiso.protocol import Channel

_MAX_SAID = 100


class Member(NamedTuple):
    """A launcher that has joined."""

    pid: int
    terminal: str
    pane: Pane | None


class Keeper:
    def __init__(self, instance: Instance, plan: Plan, sandbox: Sandbox, remotes_are_own: bool) -> None:
        self.instance = instance
        self.plan = plan
        self.sandbox = sandbox
        self.loop = Loop()
        self.members: dict[Channel, Member] = {}
        self.clients: set[Channel] = set()  # members, and those who may be about to join
        self.unsaid = _MAX_SAID
        self.outlets = Outlets(plan.policy, instance.outlets, self.loop, self._panes, self._say)
        git_settings = self.outlets.open(sandbox.namespaces["net"] if sandbox.own_network else None)
        git_settings.update(remotes_are_own)
        self.guard = GuardHandle(plan, sandbox, instance.folder, self.loop, git_settings)
        self.listener = protocol.listen(instance.socket)
        # Each keeper with panes holds this shared, so that an idle one can tell whether it is the last.
        self.in_use = os.open(f"{paths.project_dir(plan.location.project)}/panes.lock", os.O_CREAT, 0o600)

    def serve(self, first: Channel) -> None:
        self._admit(first)
        self.loop.add(self.listener.fileno(), lambda: self._admit(protocol.accept(self.listener)))
        self.loop.add(self.sandbox.pidfd, self._end)
        self.loop.run()

    def _panes(self) -> list[Pane]:
        return [member.pane for member in list(self.members.values()) if member.pane]

    def _say(self, text: str) -> None:
        """Called from any thread. In tmux it goes to the status line, where it disturbs no program."""
        self.unsaid -= 1
        if self.unsaid < 0:
            return  # A stopped launcher reads nothing, and the screen must not be buried.
        for client, member in list(self.members.items()):
            if not member.pane:
                client.send("say", text)
        for pane in self._panes()[-1:]:
            Pane(pane.socket, pane.program, pane.id, pane.leader).flash(text)

    def _admit(self, client: Channel) -> None:
        self.clients.add(client)
        self.loop.add(client.fileno(), partial(self._hear, client))

    def _hear(self, client: Channel) -> None:
        message, fds = client.receive_with_fds()
        try:
            match message:
                case ["join", pid, terminal, tmux_socket, *pane] if len(fds) == 1:
                    self._join(client, Member(int(pid), terminal, Pane.from_fields(pane)), tmux_socket, fds[0])
                case ["hold", ssh_agent, *markers]:
                    self.guard.call("markers", *markers)
                    self.outlets.host_ssh_agent = ssh_agent or self.outlets.host_ssh_agent
                    client.send("held", json.dumps(self.outlets.env))
                case ["requests"]:
                    waiting = list(self.outlets.requests.pending.values())
                    client.send("requests", *(json.dumps(request.fields()) for request in waiting))
                case ["answer", request_id, choice]:
                    client.send("answered", "taken" if self.outlets.requests.answer(request_id, choice) else "gone")
                case ["allow", *patterns]:
                    self.outlets.requests.granted.update(("host", pattern) for pattern in patterns)
                    client.send("allowed")
                case ["log"]:
                    if self.outlets.network:
                        self.outlets.network.log_refusals()
                    client.send("logged")
                case ["sweep", folder]:
                    client.send("swept", *self.guard.try_call("sweep", folder))
                case _:
                    self._leave(client, said_goodbye=bool(message))
        except (Refusal, OSError) as error:
            refusal = errors.as_refusal(error)
            client.send("refused", refusal.cause, refusal.hint)
        finally:
            for fd in fds:
                os.close(fd)

    def _join(self, client: Channel, member: Member, tmux_socket: str, monitor_end: int) -> None:
        notices = self.guard.call("join", member.terminal, tmux_socket, *(member.pane.fields() if member.pane else []))
        notices += self.outlets.notices + (self.outlets.network.join_loopbacks() if self.outlets.network else [])
        if not self.sandbox.spawner.send("pane", fds=[monitor_end]):
            raise Refusal("the project's sandbox does not answer", "End it with `autoiso stop`.")
        if not self.members:
            fcntl.flock(self.in_use, fcntl.LOCK_SH)
        client.send("joined", *notices)
        self.members[client] = member

    def _leave(self, client: Channel, said_goodbye: bool) -> None:
        self.loop.remove(client.fileno())
        self.clients.discard(client)
        member = self.members.pop(client, None)
        if member and member.pane and not said_goodbye and member.pane.leader != member.pid:
            member.pane.label("")  # A host shell has that pane again.
            member.pane.wait()
        if not self.members:
            fcntl.flock(self.in_use, fcntl.LOCK_UN)
        notices = []
        if not self.clients and not self._must_linger():
            notices = self._end()
        elif member:
            # A new pane may already have been given the same terminal number.
            reused = any(other.terminal == member.terminal for other in self.members.values())
            notices = self.guard.try_call("leave", "" if reused else member.terminal)
        client.send("left", *notices)
        client.close()

    def _must_linger(self) -> bool:
        """Background jobs live as long as any sandbox of the project has a pane."""
        try:
            fcntl.flock(self.in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return self.sandbox.has_processes()
        fcntl.flock(self.in_use, fcntl.LOCK_UN)
        return False

    def _end(self) -> list[str]:
        self.loop.stop()
        files.remove(self.instance.socket)
        self.listener.close()
        os.close(self.in_use)
        self.sandbox.end()
        if self.outlets.network:
            self.outlets.network.close()
        notices = self.guard.try_call("finish")
        self.instance.remove()
        for sibling in Instance.all(self.plan.location.project):
            if keeper := sibling.connect():
                keeper.close()  # A client leaving makes it look again at whether to linger.
        return notices
