"""The launchers that have joined a sandbox. The services use this from their threads."""

import os
import threading

from autoiso.base.keeper_messages import PaneReport, SwitchPanes
from autoiso.base.pane_messages import Join
from autoiso.base.session_messages import Ask, Moved, Notice, Staleness, Switch, TypedInto
from autoiso.base.wire import Channel
from autoiso.keeper import staleness
from autoiso.keeper.notices import NoticeLimit
from autoiso.launcher.tmux_pane import Pane


class Panes:
    def __init__(self, sandbox_id: str) -> None:
        self.sandbox_id = sandbox_id
        self.joined: dict[Channel, Join] = {}
        self.retired = False  # A retired sandbox takes no new pane, and does not linger.
        self.is_outdated = False  # A program may still hold a right that the policy has withdrawn.
        self._leaving = threading.Lock()
        self._limit = NoticeLimit()
        self._last_environment = dict(os.environ)

    def add(self, launcher: Channel, pane: Join) -> None:
        self.joined[launcher] = pane
        self._last_environment = pane.environment

    def all(self) -> list[Join]:
        return list(self.joined.values())

    def environment(self) -> dict[str, str]:
        """Each variable has the value of the newest open pane that has one."""
        merged: dict[str, str] = {}
        for pane in self.all():
            merged |= pane.environment
        return merged or self._last_environment

    def reports(self) -> list[PaneReport]:
        panes = self.all()
        stale = staleness.stale_pids(panes, self.sandbox_id)
        return [PaneReport(p.pid, p.command, p.terminal, p.tmux, p.restartable, p.pid in stale) for p in panes]

    def relabel(self) -> None:
        in_tmux = {launcher: pane for launcher, pane in self.joined.items() if pane.tmux}
        stale = staleness.stale_pids(list(in_tmux.values()), self.sandbox_id)
        for launcher, pane in in_tmux.items():
            launcher.send(Staleness(pane.pid in stale), seconds=0)

    def tell_of_move(self, moved: Moved) -> None:
        for launcher in self.joined:
            launcher.send(moved, seconds=0)
        self.is_outdated, self.sandbox_id = True, ""  # Only a restart gives a pane the new path.
        self.relabel()

    def switch(self, request: SwitchPanes) -> None:
        self.retired |= request.retire
        for launcher, pane in list(self.joined.items()):
            if pane.pid in request.folders:
                launcher.send(Switch(request.change, request.folders[pane.pid]))

    def note_typing(self, pane: Join) -> bool:
        """The launcher hears of it before it is seen off. Returns False if the pane has left."""
        with self._leaving:
            launchers = [launcher for launcher, each in list(self.joined.items()) if each is pane]
            return any(launcher.send(TypedInto(), seconds=0) for launcher in launchers)

    def remove(self, launcher: Channel) -> Join | None:
        with self._leaving:
            return self.joined.pop(launcher, None)

    def ask_on_terminal(self, question_id: str) -> bool:
        able = [launcher for launcher, pane in list(self.joined.items()) if pane.can_ask]
        # Each is told to stop, since the one that asks may no longer be the newest.
        sent = [launcher.send(Ask(question_id), seconds=0) for launcher in (able[-1:] if question_id else able)]
        return any(sent)

    def say(self, text: str) -> None:
        """In tmux the notice goes to the status line, where it disturbs no program."""
        shown = self._limit.admit(text)
        if shown is None:
            return
        newest_in_tmux = None
        for launcher, pane in list(self.joined.items()):
            if pane.tmux:
                newest_in_tmux = pane.tmux
            else:
                launcher.send(Notice(shown), seconds=0)  # A launcher that is stopped reads nothing.
        if newest_in_tmux:
            Pane(newest_in_tmux).flash(shown)
