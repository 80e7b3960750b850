"""Writing and approving markers."""

import glob
import os
import shlex
import subprocess
import tempfile
from typing import Annotated, Any

import typer

from autoiso import files, paths, records, resolve
from autoiso.cli.terminal import Yes, confirm, require_host, show, show_table
from autoiso.errors import Refusal
from autoiso.integration import registries as package_registries
from autoiso.keeper.answers import Answers
from autoiso.keeper.guard.git import tool
from autoiso.keeper.instances import Instance
from autoiso.plan import grants, links
from autoiso.plan.evaluate import Evaluation, Marker, approve
from autoiso.plan.plan import make_plan
from autoiso.policy import editing, expand, hosts, switches, trust
from autoiso.policy.model import Policy
from autoiso.policy.parse import decode, parse
from autoiso.policy.patterns import DENY
from autoiso.resolve import Location

app = typer.Typer()

Folder = Annotated[str, typer.Argument(help="A folder in the tree.")]
_NEXT = "New panes get this policy; `autoiso restart` applies it to open ones."


def marked_location(folder: str = ".") -> Location:
    real = os.path.realpath(folder)
    if not os.path.isdir(real):
        raise Refusal(f"{folder}: is not a folder", "Give a folder in the marked tree.")
    resolve.note_collections(resolve.locate(real))
    location = resolve.locate(real)
    if not location.marked and not os.environ.get("ISOLATE_EXTRA_CONFIG"):
        raise Refusal(f"no {paths.MARKER} marks {real}", "Create one with `autoiso init`.")
    return location


@app.command()
def init(folder: Folder = ".") -> None:
    """Mark a folder, with a commented example of a policy."""
    marker = os.path.join(os.path.realpath(folder), paths.MARKER)
    if files.exists(marker):
        raise Refusal(f"{marker} already exists", "Change it with `autoiso edit`.")
    with open(marker, "x") as file:
        file.write(editing.TEMPLATE)
    if not paths.is_inside():
        records.MARKED.add(os.path.dirname(marker))
    show(f"Wrote {paths.shorten(marker)}. New panes in this tree are isolated.")


@app.command()
def edit(folder: Folder = ".", yes: Yes = False) -> None:
    """Open the nearest marker in your editor, then review the change."""
    require_host("edit")
    marker = _own_file((marked_location(folder).markers or [os.environ["ISOLATE_EXTRA_CONFIG"]])[-1])
    editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    if subprocess.run([*editor, marker], cwd="/").returncode:
        raise Refusal(f"{editor[0]} failed, so nothing was approved", "Review the marker with `autoiso trust`.")
    trust_markers(folder, yes)


@app.command("trust")
def trust_markers(folder: Folder = ".", yes: Yes = False) -> None:
    """Show how this folder's markers would change its permissions, and approve that."""
    require_host("trust")
    location = marked_location(folder)
    evaluation = Evaluation(location, [], reviewing=True)
    approved = [_run_if_script(marker, evaluation, yes).as_approved() for marker in evaluation.markers]
    gone = [marker.path for marker in evaluation.markers if marker.content is None]
    changed = _show_change(evaluation.policy, evaluation.merge(approved))
    for path in gone:
        show(f"- {paths.shorten(path)} is gone, and will no longer mark its tree", "red")
    renamed = [path for path in records.RENAMED.members() if paths.is_within(path, location.project or location.cwd)]
    for path in renamed:
        show(f"- deny {paths.shorten(path)}, the new name of a denied file", "red")
    changed = changed or bool(renamed)
    if changed or gone:
        confirm("Approve?", yes)
    with trust.lock():
        for path in renamed:
            records.RENAMED.discard(path)
        # What was shown is what is stored, whatever the files hold by now.
        for marker in approved:
            if marker.path in gone:
                trust.forget(marker.path)
            else:
                approve(marker, location)
    show(f"Approved. {_NEXT}" if changed or gone else "Approved; no permission changes.")


def _run_if_script(marker: Marker, evaluation: Evaluation, yes: bool) -> Marker:
    if not marker.is_bash or marker.record.digest == paths.digest(marker.content or b""):
        return marker
    show(f"{paths.shorten(marker.path)} is a bash script. What it grants can depend on your environment:")
    for number, line in enumerate(decode(marker.content or b"", marker.path).splitlines(), 1):
        show(f"{number:4}  {line.expandtabs(4)}")
    confirm("Run it in a throwaway sandbox?", yes)
    return evaluation.with_script_run(marker)


@app.command()
def forget(folder: Folder = ".", yes: Yes = False) -> None:
    """Drop what is remembered of the nearest marker: its approval, and restrictions that have left it."""
    require_host("forget")
    marked = resolve.marked_folders(os.path.realpath(folder))
    if not marked:
        raise Refusal(f"no {paths.MARKER} marks {os.path.realpath(folder)}", "There is nothing to forget.")
    marker, project = os.path.join(marked[-1], paths.MARKER), resolve.locate(os.path.realpath(folder)).project
    confirm(f"Forget the approval and the past restrictions of {paths.shorten(marker)}, and your answers here?", yes)
    with trust.lock():
        trust.forget(marker)
    Answers(project).forget()
    show("Forgotten. The file still marks its tree." if files.exists(marker) else "Forgotten.")


@app.command()
def allow(
    targets: Annotated[list[str] | None, typer.Argument(metavar="PATH|HOST...")] = None,
    write: Annotated[bool, typer.Option("--write", "-w", help="Allow writing too.")] = False,
    registries: Annotated[bool, typer.Option("--registries", help="The hosts that pip, npm and others use.")] = False,
    yes: Yes = False,
) -> None:
    """Grant paths or hosts to this project, and approve just that."""
    require_host("allow")
    additions: dict[str, list[Any]] = {}
    for target in targets or ():
        key, item = _grant_for(target, write)
        additions.setdefault(key, []).append(item)
    location = marked_location()
    if registries:
        additions.setdefault(switches.INTERNET, []).extend(package_registries.configured())
    if not any(additions.values()):
        raise Refusal("there is nothing to allow", "Name a path or a host.")
    if listed := additions.pop(switches.INTERNET, None):
        _allow_hosts(location, listed, yes)
    if additions:
        _add(location, _project_marker(location), additions, yes)


def _allow_hosts(location: Location, listed: list[str], yes: bool) -> None:
    evaluation = Evaluation(location, [])
    if evaluation.policy.switches[switches.INTERNET].value is True:
        show("This project may already reach any host. To have a list, set `internet = []` with `autoiso edit`.")
        return
    deciding = [m.path for m in evaluation.markers if m.marks and any(r.key == switches.INTERNET for r in m.rules)]
    _add(location, deciding[-1] if deciding else _project_marker(location), {switches.INTERNET: listed}, yes)
    for instance in Instance.all(location.project):
        instance.ask("allow", *listed)


def _grant_for(target: str, write: bool) -> tuple[str, Any]:
    """A name that could be a host is one. A file that a sandbox made must not change what a command means."""
    if ("." in target.strip(".") or ":" in target) and hosts.parse(target) and not write:
        return switches.INTERNET, target.lower()
    trail = links.follow(os.path.abspath(os.path.expanduser(target)))
    if trail.status is None:
        raise Refusal(f"{target}: does not exist", "Create it first, or check the spelling.")
    if link := trail.planted_link():
        hint = f"If you mean {trail.real}, name that."
        raise Refusal(f"{link} is a link that a sandbox could have planted", hint)
    access = "devices" if paths.is_within(trail.real, "/dev") else "write" if write else "read"
    return f"files.{access}", expand.literal(os.path.abspath(os.path.expanduser(target)))


@app.command()
def deny(patterns: Annotated[list[str], typer.Argument(metavar="PATH|PATTERN...")]) -> None:
    """Hide paths, or gitignore patterns, from this project."""
    require_host("deny")
    location = marked_location()
    marker = _project_marker(location)
    _add(location, marker, {"files.deny": [_deny_entry(each, os.path.dirname(marker)) for each in patterns]}, True)
    plan = make_plan(Evaluation(marked_location(), []))
    with tempfile.TemporaryDirectory(prefix="autoiso-") as scratch:
        named = {os.path.realpath(path) for pattern in patterns for path in glob.glob(pattern, include_hidden=True)}
        tracked = tool.tracked_among(plan.location.project, {p for p in named if plan.rule_for(DENY, p)}, scratch)
    if tracked:
        show(tool.describe_tracked_denial(tracked), "yellow")


def _deny_entry(pattern: str, folder: str) -> str:
    """A bare name or glob is a pattern for any depth. A path is taken from the working directory."""
    if "/" not in pattern.rstrip("/"):
        return pattern.replace("$", "$$")
    path = os.path.abspath(os.path.expanduser(pattern))
    return "." + path[len(folder) :].replace("$", "$$") if paths.is_within(path, folder) else expand.literal(path)


def _project_marker(location: Location) -> str:
    """Never a collection's marker from within a project: that would reach every sibling."""
    return os.path.join(max([*location.marked[-1:], location.project or "/"], key=len), paths.MARKER)


def _own_file(marker: str) -> str:
    if link := links.follow(marker).planted_link():
        hint = f"If you mean {os.path.realpath(marker)}, edit that and run `autoiso trust`."
        raise Refusal(f"{link} is a link that a sandbox could have planted", hint)
    files.read(marker)  # An editor would hang on a FIFO.
    return marker


def _add(location: Location, path: str, additions: dict[str, list[Any]], yes: bool) -> None:
    _own_file(path)
    location = Location(location.cwd, list(dict.fromkeys([*location.marked, os.path.dirname(path)])), location.project)
    evaluation = Evaluation(location, [])
    old = next(marker for marker in evaluation.markers if marker.path == path)
    if old.is_bash:
        raise Refusal(f"{path} is a bash marker, which only you can change", "Use `autoiso edit`.")
    content = old.content or b""
    for key, items in additions.items():
        content = editing.with_items(content, path, key, items)
    new = old.with_approved_items(
        content, parse(content, path), additions, evaluation.policy.switches[switches.INTERNET].value
    )
    after = evaluation.merge([new if marker is old else marker for marker in evaluation.markers])
    internet = after.switches[switches.INTERNET]
    if (listed := tuple(additions.get(switches.INTERNET, ()))) and not set(listed) <= set(internet.value or ()):
        raise Refusal(f"{internet.origin} does not allow that", "Change it there, then run `autoiso trust`.")
    if _show_change(evaluation.policy, after):
        confirm(f"Add this to {paths.shorten(path)}?", yes)
    with trust.lock():
        if files.read(path) != old.content:
            raise Refusal(f"{path} changed meanwhile", "Run the command again.")
        files.rewrite(path, content)
        approve(new, location)
    show(f"Wrote {paths.shorten(path)}. {_NEXT}")


def _show_change(before: Policy, after: Policy) -> bool:
    old, new = before.permissions(), after.permissions()
    rows = [["+", line, origin] for line, origin in new.items() if line not in old]
    rows += [["-", line, origin] for line, origin in old.items() if line not in new]
    show_table(rows, {"+": "green", "-": "red"})
    for path, grant in after.grants.items():
        if path not in before.grants or before.grants[path].access != grant.access:
            real = os.path.realpath(path)
            if real != path:
                show(f"! {paths.shorten(path)} leads to {paths.shorten(real)}", "yellow")
            for warning in grants.warnings(grant):
                show(f"! {warning}", "yellow")
    return bool(rows)
