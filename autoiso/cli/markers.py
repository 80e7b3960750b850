"""Writing and approving markers."""

import os
import shlex
import subprocess
from typing import Annotated

import typer

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli import denials, marker_edits, writable_records
from autoiso.cli.options import Yes
from autoiso.cli.policy_changes import apply_to_open_panes, launchable_plan, marked_location, own_file, show_change
from autoiso.cli.terminal import confirm, show
from autoiso.inside.control import request_instead
from autoiso.policy import pattern_entries
from autoiso.policy.evaluate import Evaluation, Marker, approve
from autoiso.project import resolve
from autoiso.project.resolve import Location
from autoiso.rules import editing
from autoiso.rules.keys import Key
from autoiso.rules.parse import decode
from autoiso.state import approvals, path_sets, personal_grants
from autoiso.state.answers import Answers

app = typer.Typer()

Folder = Annotated[str, typer.Argument(help="A folder in the tree.")]


@app.command()
def init(folder: Folder = ".") -> None:
    """Mark a folder, with a commented example of a policy."""
    marker = os.path.join(paths.real(folder), paths.MARKER)
    if files.exists(marker):
        raise Refusal(f"{marker} already exists", "Change it with `autoiso edit`.")
    with open(marker, "x") as file:
        file.write(editing.TEMPLATE)
    if not paths.is_inside():
        path_sets.MARKED.add(os.path.dirname(marker))
    show(f"Wrote {paths.shorten(marker)}. New panes in this tree are isolated.")


@app.command()
def edit(folder: Folder = ".", yes: Yes = False) -> None:
    """Open the nearest marker in your editor, then review the change."""
    request_instead()
    marker = own_file(_nearest_marker(marked_location(folder)))
    editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    if subprocess.run([*editor, marker], cwd="/").returncode:
        raise Refusal(f"{editor[0]} failed, so nothing was approved", "Review the marker with `autoiso trust`.")
    trust_markers(folder, yes)


def _nearest_marker(location: Location) -> str:
    if location.markers:
        return location.markers[-1]
    return os.path.join(location.project, paths.MARKER) if location.marked else os.environ["ISOLATE_EXTRA_CONFIG"]


@app.command("trust")
def trust_markers(folder: Folder = ".", yes: Yes = False) -> None:
    """Show how this folder's markers would change its permissions, and approve that."""
    request_instead()
    location = marked_location(folder)
    evaluation = Evaluation(location, [], reviewing=True)
    approved = [_run_if_script(marker, evaluation, yes).as_approved() for marker in evaluation.markers]
    gone = [
        marker.path for marker in evaluation.markers if marker.content is None and not evaluation.is_required(marker)
    ]
    plan = launchable_plan(evaluation, approved)
    changed = show_change(evaluation.policy, plan.policy)
    changed = _show_broken_rules(evaluation) or changed
    denials.report_new_entries(plan, evaluation.markers)
    for path in gone:
        show(f"- {paths.shorten(path)} is gone, and will no longer mark its tree", "red")
    renamed = [path for path in path_sets.RENAMED.members() if paths.is_within(path, location.project or location.cwd)]
    for path in renamed:
        show(f"- deny {paths.shorten(path)}, the new name of a denied file", "red")
    changed = changed or bool(renamed)
    if changed or gone:
        confirm("Approve?", yes)
    with approvals.lock():
        for path in renamed:
            path_sets.RENAMED.discard(path)
        # What was shown is what is stored, whatever the files hold by now.
        for marker in approved:
            if marker.path in gone:
                approvals.forget(marker.path)
            elif marker.content is not None:
                approve(marker, location)
    show("Approved." if changed or gone else "Approved; no permission changes.")
    apply_to_open_panes(None)


def _show_broken_rules(evaluation: Evaluation) -> bool:
    """A remembered rule that is invalid leaves no policy to compare with, so the rules that go are listed."""
    try:
        evaluation.merge(evaluation.markers)
    except Refusal as refusal:
        show(f"! a remembered rule refuses every launch: {refusal.cause}", "yellow")
        for marker in evaluation.markers:
            present = {rule.statement for rule in marker.rules}
            for rule in marker.record.held:
                if rule.statement not in present:
                    value = ", ".join(map(str, rule.value)) if isinstance(rule.value, tuple) else rule.value
                    show(f"- {rule.key} {value}  {rule.origin()}", "red")
        return True
    return False


def _run_if_script(marker: Marker, evaluation: Evaluation, yes: bool) -> Marker:
    if not marker.is_bash or marker.record.digest == paths.digest(marker.content or b""):
        return marker
    show(f"{paths.shorten(marker.path)} is a bash script. What it grants can depend on your environment:")
    for number, line in enumerate(decode(marker.content or b"", marker.path).splitlines(), 1):
        show(f"{number:4}  {line.expandtabs(4)}")
    confirm("Run it in a throwaway sandbox?", yes)
    return evaluation.with_script_run(marker)


@app.command()
def forget(
    folder: Folder = ".",
    writable: Annotated[
        bool, typer.Option("--writable", help="Only drop the records of folders that sandboxes no longer write.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Drop the nearest marker's approval and past restrictions, and the records of once-writable folders."""
    request_instead()
    if writable:
        if not writable_records.offer_to_forget(paths.real(folder), yes):
            show("No record can be dropped: each folder is a project, or can still be written.")
        return
    marked = resolve.marked_folders(paths.real(folder))
    if not marked:
        raise Refusal(f"no {paths.MARKER} marks {paths.real(folder)}", "There is nothing to forget.")
    marker, project = os.path.join(marked[-1], paths.MARKER), resolve.locate(paths.real(folder)).project
    confirm(
        f"Forget the approval and the past restrictions of {paths.shorten(marker)}, and your grants and answers here?",
        yes,
    )
    # This comes first, so that what the marker grants today still counts as writable.
    writable_records.offer_to_forget(paths.real(folder), yes)
    with approvals.lock():
        approvals.forget(marker)
    Answers(project).forget()
    files.remove(personal_grants.file_of(project))
    apply_to_open_panes(None)
    show("Forgotten. The file still marks its tree." if files.exists(marker) else "Forgotten.")


@app.command()
def deny(patterns: Annotated[list[str], typer.Argument(metavar="PATH|PATTERN...")], yes: Yes = True) -> None:
    """Hide paths, or gitignore patterns, from this project."""
    request_instead()
    location = marked_location()
    marker = marker_edits.project_marker(location)
    folder = os.path.dirname(marker)
    entries = {typed: pattern_entries.for_argument(typed, location.cwd, folder, location.project) for typed in patterns}
    additions = {Key.DENY: [*each for each in entries.values()]}
    plan = marker_edits.add(
        location, marker, additions, yes, lambda plan: denials.require_hidden(plan, marker, patterns)
    )
    denials.report(plan, folder, entries)
