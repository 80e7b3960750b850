"""Going back to a checkpoint, with every sandbox that can write the project held still."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import HoldStill
from autoiso.base.pane_messages import Done
from autoiso.checkpoints.difference import shown_path, verb_of
from autoiso.checkpoints.restoring import Restoring
from autoiso.checkpoints.store import Checkpoint, Kind, Mark
from autoiso.checkpoints.timeline import UNDO, Timeline, place_for
from autoiso.launcher import resting
from autoiso.launcher.keeper_client import GUARDED_SECONDS, KeeperClient
from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.merge import Merger
from autoiso.policy.model import CheckpointBudget
from autoiso.project import repository, resolve
from autoiso.project.resolve import Location
from autoiso.rules import schema
from autoiso.rules.parse import parse
from autoiso.state import checkpoint_places, renames
from autoiso.state.instances import Instance, SandboxInfo
from autoiso.state.tickets import Inputs


def timeline_here(may_be_new: bool = False) -> Timeline:
    """A project whose .git is gone may no longer be found as one, so each folder above counts."""
    for folder in reversed(paths.lineage(paths.working_dir())):
        # A sandbox may have closed the project's own folder.
        if checkpoint_places.load(folder) and not os.access(folder, os.R_OK | os.X_OK):
            os.chmod(folder, 0o700)
    location = resolve.locate(paths.working_dir())
    renames.follow(*location.folders_with_state)
    if may_be_new and location.project:
        place_for(location)
    for folder in paths.lineage(location.cwd):
        if place := checkpoint_places.load(folder):
            return Timeline(place, budget_for(folder))
        if folder == location.project and repository.is_root(folder):
            break
    raise Refusal("this folder has no checkpoints", "The first is taken when a sandbox starts here.")


def budget_for(project: str) -> CheckpointBudget:
    """A sandbox may have ruined a marker, so only the person's config is read."""
    config = f"{paths.config_dir()}/config.toml"
    rules = parse(files.read(config) or b"", config, schema.CONFIG)
    merger = Merger(Location(project, [], project), Inputs())
    merger.apply([rule for rule in rules if rule.key.section == "checkpoints"], paths.home())
    return merger.checkpoints


def _overlaps(info: SandboxInfo, project: str) -> bool:
    return info.can_write(project) or any(paths.is_within(each, project) for each in info.writable)


@contextmanager
def _held_still(project: str) -> Iterator[None]:
    resting.end_all()
    own = {instance.name for instance in Instance.all(project)}
    with ExitStack() as connections:
        for instance in Instance.all():
            info = instance.info()
            if info and (instance.name in own or _overlaps(info, project)):
                keeper = KeeperClient.connect(instance.socket)
                if not keeper or not connections.enter_context(closing(keeper)).ask(HoldStill(), Done, GUARDED_SECONDS):
                    cause = f"a sandbox of {paths.shorten(info.project)} cannot be held still"
                    if instance.info():
                        raise Refusal(cause, "End it with `autoiso stop`, and try again.")
        yield


class Outcome(NamedTuple):
    before: Checkpoint
    changed: list[str]
    still_open: list[str]
    moved: dict[str, str]  # No checkpoint holds these, so each was moved there.


def spare_denied_files(timeline: Timeline) -> None:
    """No sandbox can have changed one, so a change to it is the person's."""
    with suppress(Refusal):  # A sandbox may have ruined a marker.
        timeline.spares = make_plan(Evaluation(resolve.locate(timeline.store.place.project), [])).denies


def undo(timeline: Timeline, target: Checkpoint, within: list[str] | None) -> Outcome:
    store = timeline.store
    with _held_still(store.place.project):
        with store.writing():
            store.set_mark(Mark.UNDOING, target.id)  # It is then not thinned out to make room.
            spares, timeline.spares = timeline.spares, lambda _: False
            before = timeline.take("", Kind.START)
            timeline.spares, now = spares, store.mark(Mark.HEAD)
        store.settle()
        with store.writing():
            restoring = Restoring(found := timeline.difference(target.root, now, within))
            still_open = restoring.open_files()
            restoring.run()
            store.set_mark(Mark.UNDOING, "")
            timeline.take(UNDO, Kind.LATER)
    return Outcome(
        before, [shown_path(each.path) for each in found.files if verb_of(each)], still_open, restoring.moved
    )
