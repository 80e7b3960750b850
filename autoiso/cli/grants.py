"""`allow` and `deny`: adding one rule to a marker."""

import os
from collections.abc import Callable
from typing import Annotated

import typer

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import AllowHosts
from autoiso.base.pane_messages import Done
from autoiso.cli import denials
from autoiso.cli.markers import NEXT, launchable_plan, marked_location, own_file, show_change
from autoiso.cli.terminal import Yes, confirm, show
from autoiso.host import registries as package_registries
from autoiso.host import sandboxes
from autoiso.inside.control import request_instead
from autoiso.plan.decide import File, Verdict, decide
from autoiso.plan.plan import Plan
from autoiso.policy import expand, locality, pattern_entries
from autoiso.policy.evaluate import Evaluation, approve
from autoiso.policy.switches import ASK
from autoiso.project import links, once_writable, resolve
from autoiso.project.resolve import Location
from autoiso.rules import editing, hosts
from autoiso.rules.keys import Key
from autoiso.rules.parse import parse
from autoiso.state import approvals
from autoiso.state.answers import Answers

app = typer.Typer()

_KINDS = ("local", "key", "login", "git", "gh", "ssh_agent", "gpg_agent")


@app.command()
def allow(
    targets: Annotated[list[str] | None, typer.Argument(metavar="PATH|HOST...")] = None,
    write: Annotated[bool, typer.Option("--write", "-w", help="Allow writing too.")] = False,
    registries: Annotated[bool, typer.Option("--registries", help="The hosts that pip, npm and others use.")] = False,
    credential: Annotated[
        tuple[str, str] | None, typer.Option(metavar="KIND SUBJECT", help="Answer a credential's question with always.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Grant paths, hosts or local ports to this project, and approve just that."""
    request_instead()
    ports = [target for target in targets or () if not write and _is_local_port(target)]
    if ports or credential:
        _answer_beforehand([*(("local", _local_subject(port)) for port in ports), *filter(None, [credential])], yes)
        targets = [target for target in targets or () if target not in ports]
        if not targets and not registries:
            return
    additions: dict[Key, list[str]] = {}
    for target in targets or ():
        key, item = _grant_for(target, write)
        additions.setdefault(key, []).append(item)
    location = marked_location()
    if registries:
        additions.setdefault(Key.INTERNET, []).extend(package_registries.configured())
    if not any(additions.values()):
        raise Refusal("there is nothing to allow", "Name a path or a host.")
    if listed := additions.pop(Key.INTERNET, None):
        _allow_hosts(location, listed, yes)
    if additions:
        _add(location, _project_marker(location), additions, yes, lambda plan: _require_shown(plan, targets or []))


def _is_local_port(target: str) -> bool:
    name, port = hosts.parse(target) or ("", None)
    return bool(port) and locality.presumed_place(name) is not locality.Place.INTERNET


def _local_subject(target: str) -> str:
    name, port = hosts.parse(target) or ("", None)
    policy = Evaluation(resolve.locate(paths.working_dir()), []).policy
    if not locality.may_be_offered(name):
        raise Refusal(f"{name} is link-local, or no single machine", "Only `local = true` opens such an address.")
    if policy.local.value not in (ASK, True):
        raise Refusal(f"{policy.local.origin} has closed this machine and the LAN", "Change `local` there.")
    return locality.subject(name, port or 0)


def _answer_beforehand(answers: list[tuple[str, str]], yes: bool) -> None:
    """An answer is the person's own, so it lies in autoiso's state and not in a marker."""
    for kind, subject in answers:
        if kind not in _KINDS:
            raise Refusal(f'"{kind}" is no kind of credential', f"Choose from: {', '.join(_KINDS[1:])}.")
        show(f"+  {kind} {subject}", "green")
    confirm("Allow that for this project?", yes)
    for kind, subject in answers:
        Answers(resolve.locate(paths.working_dir()).project).set(kind, subject, True)
    show("Allowed, for open panes too. `autoiso forget` takes it back.")


def _require_shown(plan: Plan, targets: list[str]) -> None:
    for target in targets:
        decision = decide(plan, File(paths.real(os.path.expanduser(target))))
        if decision.verdict is Verdict.DENIED and _grant_for(target, False)[0] is not Key.INTERNET:
            raise Refusal(f"{target} is denied ({decision.origin}), and no grant uncovers it", decision.change)


def _allow_hosts(location: Location, listed: list[str], yes: bool) -> None:
    evaluation = Evaluation(location, [])
    if evaluation.policy.internet.value is True:
        show("This project may already reach any host. To have a list, set `internet = []` with `autoiso edit`.")
        return
    deciding = [m.path for m in evaluation.markers if m.marks and any(r.key == Key.INTERNET for r in m.rules)]
    _add(location, deciding[-1] if deciding else _project_marker(location), {Key.INTERNET: listed}, yes)
    sandboxes.ask_each(location.project, AllowHosts(listed), Done)


def _grant_for(target: str, write: bool) -> tuple[Key, str]:
    """A name that could be a host is one. A file that a sandbox made must not change what a command means."""
    if ("." in target.strip(".") or ":" in target) and hosts.parse(target) and not write:
        return Key.INTERNET, target.lower()
    trail = links.follow(os.path.abspath(os.path.expanduser(target)))
    if trail.status is None:
        raise Refusal(f"{target}: does not exist", "Create it first, or check the spelling.")
    if link := trail.planted_link():
        hint = f"If you mean {trail.real}, name that. {once_writable.way_back(link)}"
        raise Refusal(f"{link} is a link that a sandbox could have planted", hint)
    access = "write" if write else "read"
    if paths.is_within(trail.real, "/dev"):
        access = "devices"
    return Key(f"files.{access}"), expand.literal(os.path.abspath(os.path.expanduser(target)))


@app.command()
def deny(patterns: Annotated[list[str], typer.Argument(metavar="PATH|PATTERN...")], yes: Yes = True) -> None:
    """Hide paths, or gitignore patterns, from this project."""
    request_instead()
    location = marked_location()
    marker = _project_marker(location)
    folder = os.path.dirname(marker)
    entries = {typed: pattern_entries.for_argument(typed, location.cwd, folder, location.project) for typed in patterns}
    additions = {Key.DENY: [entry for each in entries.values() for entry in each]}
    plan = _add(location, marker, additions, yes, lambda plan: denials.require_hidden(plan, marker, patterns))
    denials.report(plan, folder, entries)


def _project_marker(location: Location) -> str:
    """Never a collection's marker from within a project: that would reach every sibling."""
    return os.path.join(max([*location.marked[-1:], location.project or "/"], key=len), paths.MARKER)


def _add(
    location: Location,
    path: str,
    additions: dict[Key, list[str]],
    yes: bool,
    check: Callable[[Plan], None] | None = None,
) -> Plan:
    """Nothing is written unless a launch would accept the result, and `check` does too."""
    own_file(path)
    location = Location(location.cwd, list(dict.fromkeys([*location.marked, os.path.dirname(path)])), location.project)
    evaluation = Evaluation(location, [])
    old = next(marker for marker in evaluation.markers if marker.path == path)
    if old.is_bash:
        raise Refusal(f"{path} is a bash marker, which only you can change", "Use `autoiso edit`.")
    content = old.content or b""
    for key, items in additions.items():
        content = editing.with_items(content, path, key, items)
    new = old.with_approved_items(content, parse(content, path), additions, evaluation.policy.internet.listed)
    plan = launchable_plan(evaluation, [new if marker is old else marker for marker in evaluation.markers])
    if check:
        check(plan)
    after = plan.policy
    internet = after.internet
    in_force = internet.value if isinstance(internet.value, tuple) else ()
    if not set(additions.get(Key.INTERNET, ())) <= set(in_force):
        raise Refusal(f"{internet.origin} does not allow that", "Change it there, then run `autoiso trust`.")
    if show_change(evaluation.policy, after):
        confirm(f"Add this to {paths.shorten(path)}?", yes)
    with approvals.lock():
        if files.read(path) != old.content:
            raise Refusal(f"{path} changed meanwhile", "Run the command again.")
        files.rewrite(path, content)
        approve(new, location)
    show(f"Wrote {paths.shorten(path)}. {NEXT}")
    return plan
