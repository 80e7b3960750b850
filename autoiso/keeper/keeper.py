"""The keeper's life: admit panes, and end the sandbox after the project's last one."""

import fcntl
import json
import os
import socket
from functools import partial

from autoiso.base import errors, files, paths, wire
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.inside.spawner import GRACE_SECONDS
from autoiso.keeper.guard_process import GuardHandle
from autoiso.keeper.panes import Member, Members
from autoiso.keeper.sandbox import Sandbox
from autoiso.keeper.services import Outlets
from autoiso.linux.loop import Loop
from autoiso.plan.plan import Plan
from autoiso.state.instances import Instance


class Keeper:
    def __init__(self, instance: Instance, plan: Plan, sandbox: Sandbox, remotes_are_own: bool) -> None:
        self.instance = instance
        self.plan = plan
        self.sandbox = sandbox
        self.loop = Loop()
        self.members = Members(instance.sandbox_id, self.loop)
        self.clients: set[Channel] = set()  # members, and those who may be about to join
        self.retired = False  # takes no new pane, and does not linger
        self.outlets = Outlets(plan.policy, instance.outlets, self.loop, self.members.panes, self.members.say)
        git_settings = self.outlets.open(sandbox.namespaces["net"] if sandbox.own_network else None)
        git_settings.update(remotes_are_own)
        self.outlets.listen(os.path.basename(paths.INSIDE_DESK), self._serve_desk)
        self.guard = GuardHandle(plan, sandbox, instance.folder, self.loop, git_settings)
        self.listener = wire.listen(instance.socket)
        # Each keeper with panes holds this shared, so that an idle one can tell whether it is the last.
        self.in_use = os.open(f"{paths.project_dir(plan.location.project)}/panes.lock", os.O_CREAT, 0o600)

    def serve(self, first: Channel) -> None:
        self._admit(first)
        self.loop.add(self.listener.fileno(), lambda: self._admit(wire.accept(self.listener)))
        self.loop.add(self.sandbox.pidfd, self._end)
        self.loop.run()

    def _serve_desk(self, connection: socket.socket) -> None:
        from autoiso.services.control.server import Desk

        Desk(self.instance, self.plan, self.members, self.outlets).serve(connection)

    def _admit(self, client: Channel) -> None:
        self.clients.add(client)
        self.loop.add(client.fileno(), partial(self._hear, client))

    def _hear(self, client: Channel) -> None:
        message, fds = client.receive_with_fds()
        try:
            match message:
                case ["join", *fields] if len(fds) == 1 and not self.retired:
                    self._join(client, Member.from_fields(fields), fds[0])
                case ["hold", ssh_agent, *markers] if not self.retired:
                    self.guard.call("markers", *markers)
                    self.outlets.host_ssh_agent = ssh_agent or self.outlets.host_ssh_agent
                    client.send("held", json.dumps(self.outlets.env))
                case _ if (reply := self._obey(message)) is not None:
                    client.send("done", *reply)
                case _:
                    self._leave(client, said_goodbye=bool(message))
        except (Refusal, OSError, ValueError, IndexError) as error:
            refusal = errors.as_refusal(error) if isinstance(error, Refusal | OSError) else Refusal("malformed message")
            client.send("refused", refusal.cause, refusal.hint)
        finally:
            for fd in fds:
                os.close(fd)

    def _obey(self, message: list[str]) -> list[str] | None:
        """What autoiso's commands ask from the host. None for anything else."""
        requests, network = self.outlets.requests, self.outlets.network
        match message:
            case ["sweep", folder]:
                return self.guard.try_call("sweep", folder)
            case ["requests"]:
                return [json.dumps(request.fields()) for request in list(requests.pending.values())]
            case ["answer", request_id, choice]:
                return ["taken" if requests.answer(request_id, choice) else "gone"]
            case ["allow", *patterns]:
                requests.granted.update(("host", pattern) for pattern in patterns)
            case ["log"]:
                if network:
                    network.log_refusals()
            case ["panes"]:
                return [json.dumps(row) for row in self.members.rows()]
            case ["restart" | "restart-isolated" as mode, everything, *folders]:
                self.retired |= bool(everything)
                for pid, folder in zip(folders[::2], folders[1::2], strict=True):
                    self._obey(["switch", pid, mode, folder])
            case ["switch", pid, mode, folder]:
                for launcher, _ in self.members.with_pid(pid):
                    launcher.send("switch", mode, folder)
            case ["stop"]:
                self.retired = True
                for launcher in self.members:
                    launcher.send("hang-up")
                self.loop.later(GRACE_SECONDS, self._end)  # A launcher that is stopped cannot leave.
            case _:
                return None
        return []

    def _join(self, client: Channel, member: Member, monitor_end: int) -> None:
        # First, so that the spawner forks meanwhile. The launcher sends its command only once it has joined.
        if not self.sandbox.spawner.send("pane", fds=[monitor_end]):
            raise Refusal("the project's sandbox does not answer", "End it with `autoiso stop`.")
        pane = member.pane.fields() if member.pane else []
        notices = self.guard.call("join", member.terminal, member.tmux_socket, *pane) + self.outlets.notices
        if self.outlets.network:
            notices += self.outlets.network.join_loopbacks()
        if not self.members:
            fcntl.flock(self.in_use, fcntl.LOCK_SH)
        client.send("joined", *notices)
        self.members[client] = member
        if member.pane:
            self.members.watch_policy(member, self.plan.evaluation.inputs)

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
        elif self.outlets.network:
            self.outlets.network.join_loopbacks()  # A sandbox that has ended may have freed a port.
        client.send("left", *notices)
        client.close()

    def _must_linger(self) -> bool:
        """Background jobs live as long as any sandbox of the project has a pane."""
        try:
            fcntl.flock(self.in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return not self.retired and self.sandbox.has_processes()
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
