"""Ending sandboxes that only wait for another pane, where one would be in the way."""

import os
from contextlib import suppress

from autoiso.base import files
from autoiso.base.errors import NoAnswer
from autoiso.base.keeper_messages import EndIfResting
from autoiso.base.pane_messages import Done
from autoiso.launcher import keeper_client
from autoiso.state import tickets
from autoiso.state.instances import Instance

# Each holds memory and inotify instances, so a loop over many projects must not leave one in each.
MOST_RESTING = 4


def _end(socket: str) -> None:
    with suppress(NoAnswer):
        keeper_client.ask(socket, EndIfResting(), Done)


def end_all(project: str | None = None) -> None:
    for instance in Instance.all(project):
        if instance.is_resting:
            _end(instance.socket)


def end_each_in(runtime_dir: str) -> None:
    """This is for a throwaway home."""
    for name in files.names(f"{runtime_dir}/sandboxes"):
        _end(f"{runtime_dir}/sandboxes/{name}/keeper.sock")


def make_room(project: str, home_owner: str) -> None:
    """A new sandbox has its private home to itself if it can, and a renamed project takes its state along."""
    resting = [(instance, info) for instance in Instance.all() if instance.is_resting and (info := instance.info())]
    resting.sort(key=lambda each: int(tickets.stamp_of(each[0].resting_file).rpartition(":")[2] or 0), reverse=True)
    for index, (instance, info) in enumerate(resting, 1):
        is_related = info.project == project or info.home_owner == home_owner
        if is_related or index >= MOST_RESTING or not os.path.isdir(info.project or "/"):
            _end(instance.socket)
