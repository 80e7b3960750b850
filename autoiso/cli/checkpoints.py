"""`checkpoints`, `checkpoint`, `diff` and `undo`."""

import json
import os
import re
import sys
import time
from typing import Annotated, Any

import typer

from autoiso.base import errors, paths
from autoiso.base.control_messages import AskCheckpoints, AskDiff, Report
from autoiso.base.errors import Refusal
from autoiso.cli.options import Json, Yes
from autoiso.cli.terminal import confirm, page, paint, show, show_json, show_table
from autoiso.inside import control
from autoiso.project import links
lazy from autoiso.checkpoints import reports, snapshot
lazy from autoiso.checkpoints.store import Kind
lazy from autoiso.host import sandboxes, undoing

app = typer.Typer()

Words = Annotated[list[str] | None, typer.Argument(metavar="[ID] [-- PATH...]")]
OfRun = Annotated[bool, typer.Option("--run", help="The checkpoint before the last command or pane began.")]
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_UNDONE = {"added": "remove", "removed": "restore", "changed": "revert"}
_MOST_SHOWN = 40
_DIFF_SECONDS = 300


def _split(words: list[str] | None) -> tuple[str, list[str]]:
    """The id, and real paths. typer drops the `--` that tells them apart."""
    words = words or []
    count = len(sys.argv) - sys.argv.index("--") - 1 if "--" in sys.argv else 0
    ids, named = words[: len(words) - count], words[len(words) - count :]
    if "" in words:
        raise Refusal("an argument is empty", "Name a checkpoint or a path, or leave it out.")
    if len(ids) > 1:
        raise Refusal(f'"{ids[1]}" is a second id', "Put -- before paths.")
    return "".join(ids), [links.in_real_folder(os.path.abspath(path)) for path in named]


def _when(row: dict[str, Any]) -> str:
    return time.strftime("%F %T", time.localtime(row["time"]))


def changed_files(row: dict[str, Any]) -> str:
    return ", ".join(f"{row[verb]:,} {verb}" for verb in _UNDONE if row[verb])


@app.command()
def checkpoints(as_json: Json = False) -> None:
    """List the project's checkpoints, newest first, with what changed before each."""
    if paths.is_inside():
        rows = control.report(AskCheckpoints())
    else:
        with undoing.timeline_here() as timeline:
            rows = [reports.row(each) for each in timeline.store.checkpoints()]
    if as_json:
        show_json(rows)
    else:
        table = [[str(row["id"]), _when(row), row["name"], row["command"] or "-", changed_files(row)] for row in rows]
        show_table([["ID", "TAKEN", "NAME", "RUNNING", "FILES"], *table])


@app.command()
def checkpoint(
    name: str, unpin: Annotated[bool, typer.Option("--unpin", help="Let the one of that name be thinned out.")] = False
) -> None:
    """Take a checkpoint, and pin it under a name."""
    control.request_instead()
    if not re.fullmatch(r"[^\W\d][\w.-]{0,63}", name):
        raise Refusal(
            f'"{name}" cannot name a checkpoint', "Start with a letter, and use letters, digits and ._- only."
        )
    with undoing.timeline_here(may_be_new=not unpin) as timeline, timeline.store.writing():
        store = timeline.store
        earlier = next((each for each in store.checkpoints() if each.name == name), None)
        if unpin and earlier:
            store.update(earlier._replace(name=""))
            show(f"Checkpoint {earlier.id} is no longer pinned.")
        elif unpin:
            raise Refusal(f'there is no checkpoint "{name}"', "List them with `autoiso checkpoints`.")
        elif earlier:
            raise Refusal(
                f'checkpoint {earlier.id} is called "{name}"', f"Free the name: autoiso checkpoint --unpin {name}"
            )
        else:
            taken = timeline.take("", Kind.START)
            taken = store.add(taken.root, "", (0, 0, 0)) if taken.name else taken
            store.update(taken._replace(name=name))
            show(f"Checkpoint {taken.id} is pinned as {name}.")


@app.command()
def diff(
    words: Words = None,
    run: OfRun = False,
    stat: Annotated[bool, typer.Option("--stat", help="Only name what has changed.")] = False,
    as_json: Json = False,
) -> None:
    """Show what has changed since a checkpoint: by default, the latest that differs from now."""
    wanted, named = _split(words)
    if paths.is_inside():
        found = json.loads(control.ask(AskDiff(wanted, run, named, not stat), Report, _DIFF_SECONDS).json)
    else:
        with undoing.timeline_here() as timeline:
            found = reports.since(timeline, wanted, run, named, not stat)
    if as_json:
        show_json(found)
    elif found["checkpoint"] is None:
        show("No checkpoint differs from now.")
    else:
        page(_diff_lines(found, stat))


def _title(row: dict[str, Any]) -> str:
    return f"checkpoint {row['id']}{' (' + row['name'] + ')' if row['name'] else ''} of {_when(row)}"


def _git_lines(found: dict[str, Any], is_undo: bool) -> list[str]:
    lines = []
    for ref in found["refs"]:
        values = [
            value.removeprefix("ref: refs/heads/")[: None if " " in value else 10] or "nothing"
            for value in (ref["before"], ref["after"])
        ]
        first, second = values[::-1] if is_undo else values
        where = "" if ref["repository"] == ".git" else f" in {ref['repository']}"
        lines.append(f"{ref['name'].removeprefix('refs/')}{where}: {first} -> {second}")
    if found["staged"]:
        lines.append("what is staged goes back" if is_undo else "what is staged has changed")
    if count := found["lost_objects"]:
        lines.append(
            f"{errors.counted(count, 'file')} of git's objects {'come back' if is_undo else 'are gone or repacked'}"
        )
    lines += [f"{path} is gone, and no checkpoint holds it" for path in found["gone_and_not_kept"]]
    return [paint(line, "yellow") for line in lines]


def _file_line(file: dict[str, Any], verb: str) -> str:
    return paint(
        f"{verb:8} {file['path']}{'  (the host runs this)' if file['host_runs'] else ''}",
        "yellow" if file["host_runs"] else None,
    )


def _diff_lines(found: dict[str, Any], stat: bool) -> list[str]:
    lines = [paint(f"Since {_title(found['checkpoint'])}:", "cyan"), *_git_lines(found, is_undo=False)]
    for file in found["files"]:
        lines += [] if stat else [""]
        lines.append(_file_line(file, file["change"]))
        lines += [paint(line.expandtabs(4), _COLOURS.get(line[:1])) for line in file.get("lines", ())]
    return lines


@app.command()
def undo(words: Words = None, run: OfRun = False, yes: Yes = False) -> None:
    """Put the project back as a checkpoint has it: by default, the latest that differs from now."""
    control.request_instead()
    wanted, named = _split(words)
    with undoing.timeline_here() as timeline:
        undoing.spare_denied_files(timeline)
        found = reports.since(timeline, wanted, run, named, with_lines=False)
        if found["checkpoint"] is None:
            show("No checkpoint differs from now, so there is nothing to undo.")
            return
        show(f"Back to {_title(found['checkpoint'])}:", "cyan")
        is_idle = not sandboxes.running(timeline.store.place.project)
        own = timeline.changed_between_runs(found["checkpoint"]["id"], is_idle)
        listed = _git_lines(found, is_undo=True)
        for file in sorted(found["files"], key=lambda each: each["path"] not in own):
            note = paint("  (changed while no pane was open)", "yellow") if file["path"] in own else ""
            listed.append(_file_line(file, _UNDONE[file["change"]]) + note)
        if not listed:
            show("  nothing differs from now")
        for line in listed[:_MOST_SHOWN]:
            typer.echo(f"  {line}")
        if len(listed) > _MOST_SHOWN:
            show(
                f"  and {len(listed) - _MOST_SHOWN:,} more; `autoiso diff --stat {found['checkpoint']['id']}` lists all"
            )
        confirm("Undo?", yes or not listed)
        target = timeline.choose(str(found["checkpoint"]["id"]), False, "", None)
        assert target
        outcome = undoing.undo(timeline, target, snapshot.limited_to(timeline.store.place, named))
    for path in set(outcome.changed) - {file["path"] for file in found["files"]}:
        show(f"{path} changed while you were asked, and has gone back too.", "yellow")
    for path in outcome.still_open:
        show(f"A program has {paths.shorten(path)} open, and does not see this. End it, and undo again.", "yellow")
    for path, kept in outcome.moved.items():
        show(f"No checkpoint holds {paths.shorten(path)} as it was, so that is now {paths.shorten(kept)}.", "yellow")
    if listed:
        show(f"Undone. `autoiso undo {outcome.before.id}` takes this back.")
