"""Checkpoints and their differences as plain data, for the commands on either side of the sandbox."""

import os
import stat
from collections.abc import Callable
from typing import Any

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.checkpoints import snapshot
from autoiso.checkpoints.difference import Difference, shown_path, verb_of
from autoiso.checkpoints.snapshot import Change, Entry
from autoiso.checkpoints.store import Checkpoint
from autoiso.checkpoints.timeline import Timeline
from autoiso.guard import host_run
from autoiso.policy.model import CheckpointBudget
from autoiso.project import git_config, programs
from autoiso.state import checkpoint_places

_MAX_COMPARED = 4 << 20


def row(checkpoint: Checkpoint) -> dict[str, Any]:
    fields = ("id", "time", "name", "command", "added", "changed", "removed")
    return {name: getattr(checkpoint, name) for name in fields}


def status(project: str, budget: CheckpointBudget, is_hidden: Callable[[str], bool]) -> dict[str, Any]:
    place = checkpoint_places.load(project)
    if not budget.is_on or place is None:
        return {"state": "none yet" if budget.is_on else "off, in config.toml", "left_out": []}
    try:
        with Timeline(place, budget) as timeline:
            count, used = len(timeline.store.checkpoints()), timeline.store.used()
            left_out = [{"path": path, "why": why} for path, why in timeline.left_out().items() if not is_hidden(path)]
    except Refusal as refusal:
        return {"state": refusal.cause, "left_out": []}
    return {"state": f"{count:,} kept, in {used / 1e6:,.0f} of {budget.size / 1e6:,.0f} MB", "left_out": left_out}


def since(
    timeline: Timeline,
    wanted: str,
    of_run: bool,
    named: list[str],
    with_lines: bool,
    first: int = 0,
    is_hidden: Callable[[str], bool] = lambda _: False,
) -> dict[str, Any]:
    """What has changed since a checkpoint, which is not before the one with the id `first`."""
    within, now = snapshot.limited_to(timeline.store.place, named), timeline.now()
    for path, typed in zip(within or (), named, strict=False):
        roots = [now, *(each.root for each in timeline.store.checkpoints() if each.id >= first)]
        if not any(snapshot.Snapshot(timeline.store, root).find(path) for root in roots):
            raise Refusal(f"{typed} is neither there now nor in any checkpoint", "Check the spelling.")
    checkpoint = timeline.choose(wanted, of_run, now, within, first)
    found = timeline.difference(checkpoint.root if checkpoint else now, now, within)
    shown = [change for change in found.files if not is_hidden(snapshot.on_host(found.place, change.path))]
    # A folder is named only if it has nothing in it that is.
    holding = {os.path.dirname(change.path) for change in found.files}
    listed = [_file(change, found, with_lines) for change in shown if verb_of(change) or change.path not in holding]
    return {
        "checkpoint": checkpoint and row(checkpoint),
        "refs": [
            {"repository": shown_path(ref.git_dir), "name": ref.name, "before": ref.before, "after": ref.after}
            for ref in (*found.heads(), *found.refs)
        ],
        "staged": found.has_staged_changes,
        "lost_objects": found.lost_objects,
        "gone_and_not_kept": [
            shown_path(each.path)
            for each in found.unkept
            if each.after is None and not is_hidden(snapshot.on_host(found.place, each.path))
        ],
        "files": sorted(listed, key=lambda each: (not each["host_runs"], each["path"])),
    }


def _file(change: Change, found: Difference, with_lines: bool) -> dict[str, Any]:
    path, verb = shown_path(change.path), verb_of(change)
    of_folder = "changed" if change.before and change.after else "removed" if change.before else "added"
    described = {"path": path if verb else f"{path}/", "change": verb or of_folder, "host_runs": host_run.is_run(path)}
    return described | ({"lines": _lines(change, found)} if with_lines else {})


def _lines(change: Change, found: Difference) -> list[str]:
    before, after = change.before, change.after
    modes = (
        [f"mode {stat.filemode(before.mode)} -> {stat.filemode(after.mode)}"]
        if before and after and before.mode != after.mode
        else []
    )
    if any(entry and (entry.size > _MAX_COMPARED or entry.content is None) for entry in (before, after)):
        return [*modes, "(too large to show, or unreadable)"]
    old, new = (_content(entry, found) for entry in (before, after))
    if old == new:
        return modes
    if b"\0" in old or b"\0" in new:
        return [*modes, "(binary)"]
    if not old or not new:
        return modes + [("+" if new else "-") + line for line in os.fsdecode(old or new).removesuffix("\n").split("\n")]
    return modes + _hunks(old, new, found.scratch)


def _content(entry: Entry | None, found: Difference) -> bytes:
    return os.fsencode(f"link to {entry.content}\n") if entry and entry.is_link else found.old.read(entry)


def _hunks(old: bytes, new: bytes, scratch: str) -> list[str]:
    for name, content in (("old", old), ("new", new)):
        files.write(f"{scratch}/{name}", content, durable=False)
    options = ["diff", "--no-index", "--text", f"--output={scratch}/patch", "old", "new"]
    programs.output([programs.require("git"), "-C", scratch, *options], git_config.ISOLATED)
    patch = os.fsdecode(files.try_read(f"{scratch}/patch", 1 << 30) or b"")
    return patch[patch.find("\n@@") + 1 :].removesuffix("\n").split("\n")
