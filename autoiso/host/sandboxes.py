"""The running sandboxes, as commands on the host see them. One whose keeper does not answer is still listed."""

import os
from contextlib import suppress
from enum import StrEnum

from autoiso.base.errors import NoAnswer
from autoiso.base.keeper_messages import ListPanes, PaneList, PaneReport, Stop
from autoiso.base.pane_messages import Done
from autoiso.base.values import Value
from autoiso.base.wire import FromHost
from autoiso.launcher import keeper_client
from autoiso.launcher.keeper_client import KeeperClient
from autoiso.linux import process
from autoiso.state.instances import Instance, SandboxInfo

_STOP_SECONDS = 8


class KeeperState(StrEnum):
    ANSWERS = "answers"
    SILENT = "silent"
    GONE = "gone"


class RunningSandbox(Value):
    instance: Instance
    info: SandboxInfo
    keeper: KeeperState
    panes: list[PaneReport]

    def stop(self) -> None:
        """Programs get time to save if the keeper answers. The guard makes its last sweep either way."""
        with suppress(ProcessLookupError):
            spawner = process.open_pidfd(self.info.pid)
            if not (self.instance.info() is None or self._ends_when_asked(spawner)):
                process.kill(spawner)
            os.close(spawner)

    def _ends_when_asked(self, spawner: int) -> bool:
        keeper = KeeperClient.connect(self.instance.socket)
        if keeper is None:
            return False
        try:
            if self.keeper is KeeperState.ANSWERS:
                with suppress(NoAnswer):
                    keeper.ask(Stop(), Done)
                    keeper.close()
                    return process.wait_readable(spawner, _STOP_SECONDS)
            if keeper.pid:
                pidfd = process.open_pidfd(keeper.pid)
                process.kill(pidfd)
                os.close(pidfd)
        finally:
            keeper.close()
        return False


def running(project: str | None, with_resting: bool = False) -> list[RunningSandbox]:
    found = []
    for instance in Instance.all(project):
        if (with_resting or not instance.is_resting) and (info := instance.info()):
            try:
                listed = keeper_client.ask(instance.socket, ListPanes(), PaneList)
                state = KeeperState.ANSWERS if listed else KeeperState.GONE
            except NoAnswer:
                listed, state = None, KeeperState.SILENT
            found.append(RunningSandbox(instance, info, state, listed.panes if listed else []))
    return found


def granted_once(project: str) -> dict[str, str]:
    """By its path, the access that lasts until the project's sandboxes end."""
    infos = filter(None, (instance.info() for instance in Instance.all(project)))
    return {path: access for info in infos for path, access in info.once.items()}


def ask_each[Reply: FromHost](
    project: str | None, request: FromHost, reply: type[Reply], seconds: float = keeper_client.QUICK_SECONDS
) -> list[tuple[Instance, Reply]]:
    """A keeper that does not answer is reported, and holds up none of the others."""
    replies = []
    for instance in Instance.all(project):
        try:
            if answer := keeper_client.ask(instance.socket, request, reply, seconds):
                replies.append((instance, answer))
        except NoAnswer as silence:
            silence.report()
    return replies
