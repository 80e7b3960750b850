"""What the keeper gives every service."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from autoiso.base import files, paths, wire
from autoiso.base.keeper_messages import PaneReport, SwitchPanes
from autoiso.base.moves import Move
from autoiso.base.pane_messages import Join
from autoiso.linux.inotify import Event, Inotify
from autoiso.linux.loop import Loop
from autoiso.plan.plan import Plan
from autoiso.policy.model import Consent, Policy
from autoiso.project import programs
from autoiso.rules.keys import Key
from autoiso.services.questions import Questions
from autoiso.services.transport import relay
from autoiso.state.answers import Answers
from autoiso.state.instances import Instance
from autoiso.state.log import ALLOWED, REFUSED, Log
lazy from autoiso.services.transport.dialer import Dialer


class OpenPanes(Protocol):
    def all(self) -> list[Join]: ...

    def reports(self) -> list[PaneReport]: ...

    def switch(self, request: SwitchPanes) -> None: ...

    def say(self, text: str) -> None: ...

    def note_typing(self, pane: Join) -> bool: ...
    def ask_on_terminal(self, question_id: str) -> bool: ...

    def environment(self) -> dict[str, str]:
        """The host's variables as the open panes have them. The keeper's own are only those of the first."""


class Context:
    def __init__(self, plan: Plan, instance: Instance, loop: Loop, panes: OpenPanes, own_network: int | None) -> None:
        self.plan = plan
        self.instance = instance
        self.loop = loop
        self.panes = panes
        self.own_network = own_network  # This is the sandbox's network namespace, unless it shares the host's.
        self.on_host = Move({})  # The sandbox and its policy keep a folder's first path when the host moves it.
        self.log = Log(plan.policy.project)
        self.questions = Questions(plan.policy.project, panes.all, panes.say, panes.ask_on_terminal)
        # It makes a socket in the sandbox's network. The network service replaces it if that is not the host's.
        self.make_socket: Callable[[int, int], socket.socket] = socket.socket
        # By host and port, the broker takes these connections, whichever way a program makes them.
        self.brokered: dict[tuple[str, int], relay.Handler] = {}
        self._watched: dict[str, Callable[[Event], object]] = {}
        self.started = time.time()
        self.flush_log: Callable[[], None] = lambda: None  # The network service replaces it.
        self.first_checkpoint = 0  # The sandbox is shown none from before it started.
        self.private_ports: set[int] = set()  # The host is never offered these ports of the sandbox.

    @property
    def policy(self) -> Policy:
        return self.plan.policy

    @property
    def project(self) -> str:
        """Where the host has it now. Another project may have taken the path that the policy names."""
        return self.on_host(self.policy.project)

    @cached_property
    def dialer(self) -> Dialer:
        return Dialer(lambda: self.plan, self.questions, self.log, self.panes.environment, self.brokered)

    def follow(self, move: Move) -> None:
        self.on_host = move
        self.log.project = self.questions.project = self.project
        self.questions.answers = Answers(self.project)

    def listen(self, name: str, handler: relay.Handler) -> None:
        """Serves the socket that the sandbox has under that name in `paths.INSIDE_SERVICES`."""
        listener = wire.listen(f"{self.instance.services}/{name}")
        relay.serve(self.loop, socket.socket(fileno=listener.detach()), handler)

    def watch(self, folder: str, mask: int, handler: Callable[[Event], object]) -> None:
        """A user may have few inotify instances, so the services share one, and go without if there is none."""
        self._watched[folder] = handler
        with suppress(OSError):
            self._watcher.watch(folder, mask)

    @cached_property
    def _watcher(self) -> Inotify:
        watcher = Inotify()
        self.loop.add(watcher.fileno(), self._on_events)
        return watcher

    def _on_events(self) -> None:
        for event in self._watcher.read():
            if event.folder in self._watched:
                self._watched[event.folder](event)

    def supply_command(self, name: str, script: str) -> None:
        """It comes first on PATH inside. The script is for sh, and has autoiso's own path in `$autoiso`."""
        program = programs.own("autoiso").replace("'", "'\\''")
        folder = f"{self.instance.services}/{os.path.basename(paths.INSIDE_COMMANDS)}"
        files.write(
            f"{folder}/{name}", os.fsencode(f"#!/bin/sh\nautoiso='{program}'\n{script}\n"), 0o700, durable=False
        )

    def listen_on_loopback(self, handler: relay.Handler) -> int:
        """Returns the port."""
        listener = self.make_socket(socket.AF_INET, socket.SOCK_STREAM)
        listener.bind(("127.0.0.1", 0))
        port: int = listener.getsockname()[1]
        self.private_ports.add(port)
        relay.serve(self.loop, listener, handler)
        return port

    def may_use_keys(self, key: Key, question: list[str]) -> bool:
        """Asks the person if the policy says so, and logs the outcome."""
        credential = key.word
        consent = self.policy.credential(key)
        allowed = consent is Consent.ALWAYS or (
            consent is Consent.ASK and self.questions.ask(credential, "keys", question)
        )
        if allowed:
            self.log.note("credentials", credential)
            self.log.add(credential, ALLOWED, "use a key")
        else:
            self.log.add(credential, REFUSED, "use a key", "not approved")
        return allowed
