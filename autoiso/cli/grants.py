"""`allow`: granting something to a project, now."""

import os
import sys
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.control_messages import ExitStatus, RequestGrant
from autoiso.base.errors import Refusal
from autoiso.base.wire import UNTIL_CLOSED
from autoiso.bubblewrap.view import View
from autoiso.cli import locating, marker_edits
from autoiso.cli.policy_changes import apply_to_open_panes, launchable_plan, marked_location, show_change
from autoiso.cli.terminal import confirm, show
from autoiso.host import registries as package_registries
from autoiso.host import sandboxes
from autoiso.inside import control
from autoiso.plan.decide import File, Verdict, decide
from autoiso.plan.grants import covered_work
from autoiso.plan.plan import Plan, make_plan
from autoiso.policy import expand, locality, targets
from autoiso.policy.evaluate import PERSONAL, Evaluation
from autoiso.policy.switches import ASK
from autoiso.policy.targets import OF_FILES, Target
from autoiso.project import links, once_writable, repository
from autoiso.project.resolve import Location
from autoiso.rules import editing, hosts
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state import personal_grants
from autoiso.state.answers import Answers
from autoiso.state.instances import Instance

_CREDENTIALS = ("key", "login", "git", "gh", "ssh_agent", "gpg_agent")
type Answer = tuple[str, str]  # It is a kind and a subject.


def allow(
    typed: list[str],
    write: bool = False,
    once: bool = False,
    shared: bool = False,
    create: bool = False,
    undo: bool = False,
    registries: bool = False,
    credential: Answer | None = None,
    yes: bool = False,
) -> None:
    if once and (shared or undo):
        raise Refusal("--once goes with neither --shared nor --undo", "Leave one out.")
    if paths.is_inside() and typed and not (undo or registries or credential):
        options = {"--write": write, "--once": once, "--shared": shared, "--create": create}
        _request([option for option, is_given in options.items() if is_given], typed)
        return
    control.request_instead()
    named = [*typed, *(package_registries.configured() if registries else ())]
    wanted = [targets.read(each, write, paths.working_dir()) for each in named]
    if not wanted and not credential:
        raise Refusal(f"there is nothing to {'take back' if undo else 'allow'}", "Name a path or a host.")
    if credential and credential[0] not in _CREDENTIALS:
        raise Refusal(f'"{credential[0]}" is no kind of credential', f"Choose from: {', '.join(_CREDENTIALS)}.")
    location = marked_location() if shared else locating.of(paths.working_dir())
    if undo:
        confirm("Take that back?", yes=True)  # Only a sandbox's request is asked about.
        _take_back(location, wanted, credential)
        return
    if once and not sandboxes.running(location.project):
        raise Refusal("this project has no open pane", "Open a pane first, or use `isolate --read PATH`.")
    missing = [each.subject for each in wanted if each.key in OF_FILES and not os.path.lexists(each.subject)]
    try:
        for target in wanted:
            _check(target, create, once)
        if shared:
            _share(location, [each for each in wanted if each.key is not Key.LOCAL], yes)
            wanted = [each for each in wanted if each.key is Key.LOCAL]
        if wanted or credential:
            _grant_personally(location, wanted, credential, once, yes)
    except BaseException:
        for folder in missing if create else ():
            with suppress(OSError):
                os.rmdir(folder)
        raise


def _request(options: list[str], typed: list[str]) -> None:
    if control.ask(RequestGrant(paths.working_dir(), options, typed), ExitStatus, seconds=UNTIL_CLOSED).status:
        show("Not allowed.", "red")
        sys.exit(1)
    has_variable = any(each.startswith("$") for each in typed)
    show("Allowed. A variable arrives with a new pane, or `autoiso restart --pane`." if has_variable else "Allowed.")


def _check(target: Target, create: bool, once: bool) -> None:
    if target.key is Key.ENV_PASS and once:
        raise Refusal("a running program cannot be given a variable", "Leave out --once, and open a new pane.")
    if target.key is Key.INTERNET and os.path.lexists(target.subject):
        show(f"! {target.subject} is taken for a host; write ./{target.subject} for the file", "yellow")
    if target.key not in OF_FILES:
        return
    trail = links.follow(target.subject)
    if link := trail.planted_link():
        hint = f"If you mean {trail.real}, name that. {once_writable.way_back(link)}"
        raise Refusal(f"{link} is a link that a sandbox could have planted", hint)
    if trail.status is None and create:
        files.make_private_dirs(trail.real, 0o777)
    elif trail.status is None:
        hint = "Check the spelling, or add --create. A port is written localhost:5432, and a variable '$NAME'."
        raise Refusal(f"{paths.shorten(target.subject)}: does not exist", hint)


def _item(target: Target) -> str:
    return expand.literal(target.subject) if target.key in OF_FILES else target.subject


def _require_shown(plan: Plan, wanted: list[Target]) -> None:
    for target in (each for each in wanted if each.key in OF_FILES):
        decision, typed = decide(plan, File(paths.real(target.subject))), paths.shorten(target.subject)
        if decision.verdict is Verdict.DENIED:
            raise Refusal(f"{typed} is denied ({decision.origin}), and no grant uncovers it", decision.change)
        granted = plan.policy.grants.get(target.subject)
        if granted is None or granted.access is not OF_FILES[target.key]:
            raise Refusal(f"another rule keeps {typed} from being granted so", "`autoiso status` shows the policy.")


def _share(location: Location, wanted: list[Target], yes: bool) -> None:
    additions: dict[Key, list[str]] = {}
    for target in wanted:
        additions.setdefault(target.key, []).append(_item(target))
    own, evaluation = marker_edits.project_marker(location), Evaluation(location, [])
    listed = additions.pop(Key.INTERNET, None)
    if listed and not _says_internet_is_open(evaluation):
        deciding = [m.path for m in evaluation.markers if m.marks and any(r.key == Key.INTERNET for r in m.rules)]
        marker_edits.add(location, deciding[-1] if deciding else own, {Key.INTERNET: listed}, yes)
    if additions:
        marker_edits.add(location, own, additions, yes, lambda plan: _require_shown(plan, wanted))


def _says_internet_is_open(evaluation: Evaluation) -> bool:
    if evaluation.policy.internet.value is True:
        show("This project may already reach any host. To have a list, set `internet = []` with `autoiso edit`.")
    return evaluation.policy.internet.value is True


def _answer_for(target: Target, evaluation: Evaluation) -> Answer:
    """Hosts and ports are kept as answers to their questions."""
    policy = evaluation.policy
    if target.key is Key.INTERNET:
        if policy.internet.value is False or not policy.within_ceiling((target.subject,)):
            hint = f"`autoiso allow --shared {target.subject}` changes a marker."
            raise Refusal(f"{policy.internet.origin} does not allow that", hint)
        return "host", target.subject
    name, port = hosts.parse(target.subject) or ("", None)
    if not locality.may_be_offered(name):
        raise Refusal(f"{name} is link-local, or no single machine", "Only `local = true` opens such an address.")
    if policy.local.value not in (ASK, True):
        raise Refusal(f"{policy.local.origin} has closed this machine and the LAN", "Change `local` there.")
    return "local", locality.subject(name, port or 0)


def _grant_personally(
    location: Location, wanted: list[Target], credential: Answer | None, once: bool, yes: bool
) -> None:
    evaluation = Evaluation(location, [])
    if any(each.key is Key.INTERNET for each in wanted) and _says_internet_is_open(evaluation):
        wanted = [each for each in wanted if each.key is not Key.INTERNET]
    if not wanted and not credential:
        show("Nothing was changed.")
        return
    listed = [each for each in wanted if each.key not in (Key.INTERNET, Key.LOCAL)]
    answers = [_answer_for(each, evaluation) for each in wanted if each not in listed] + [*filter(None, [credential])]
    earlier = make_plan(evaluation).view if listed else View()
    for target in (each for each in listed if each.key in OF_FILES):
        for warning in covered_work(earlier, target.subject):
            show(f"! {warning}", "yellow")
    replaced = {_item(each) for each in listed}
    evaluation.personal = [rule for rule in evaluation.personal if rule.value not in replaced]
    evaluation.personal += [Rule(each.key, _item(each), PERSONAL) for each in listed]
    plan = launchable_plan(evaluation, evaluation.markers)
    _require_shown(plan, listed)
    for kind, subject in answers:
        show(f"+  {kind} {subject}", "green")
    if show_change(evaluation.policy, plan.policy) or answers:
        confirm("Allow that until the sandbox ends?" if once else "Allow that for this project?", yes)
    if once:
        apply_to_open_panes(location.project, [*answers, *((OF_FILES[each.key], each.subject) for each in listed)])
        show("Allowed, until the sandbox ends.")
        return
    for kind, subject in answers:
        Answers(location.project).set(kind, subject, True)
    _edit_personal(location.project, listed, are_wanted=True)
    show("Allowed, for you alone. The same command with --undo takes it back.")
    _apply_with_worktrees(location.project)


def _apply_with_worktrees(project: str) -> None:
    running = {info.project for instance in Instance.all() if (info := instance.info())}
    for each in running:
        if each == project or (each and project and repository.main_checkout(each) == project):
            apply_to_open_panes(each)


def _edit_personal(project: str, listed: list[Target], are_wanted: bool) -> bool:
    """Returns whether that changed anything."""
    file = personal_grants.file_of(project)
    with files.Lock(os.path.dirname(file), "grants"):
        content = earlier = files.read(file) or b""
        for target in listed:
            for key in OF_FILES if target.key in OF_FILES else [target.key]:
                is_wanted = are_wanted and key is target.key
                if is_wanted or f"\n{key.word} = ".encode() in content:
                    content = editing.with_items(content, file, key, [_item(target)], is_wanted)
        if content != earlier:
            files.write(file, content)
    return content != earlier


def _take_back(location: Location, wanted: list[Target], credential: Answer | None) -> None:
    listed = [each for each in wanted if each.key not in (Key.INTERNET, Key.LOCAL)]
    if once := [each.subject for each in listed if each.subject in sandboxes.granted_once(location.project)]:
        raise Refusal(f"{paths.shorten(once[0])} is granted until the sandbox ends", "End it with `autoiso stop`.")
    evaluation = Evaluation(location, [])
    answers = [_answer_for(each, evaluation) for each in wanted if each not in listed] + [*filter(None, [credential])]
    removed = [Answers(location.project).remove(kind, subject) for kind, subject in answers]
    if not _edit_personal(location.project, listed, are_wanted=False) and not any(removed):
        raise Refusal("you have no such grant of your own here", "`autoiso status` shows where each comes from.")
    show("Taken back.")
    _apply_with_worktrees(location.project)
