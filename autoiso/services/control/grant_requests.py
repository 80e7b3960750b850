"""A sandbox's request for a grant. It learns the person's verdict, and nothing of what the host has."""

import os

from autoiso.base import paths
from autoiso.base.control_messages import RequestGrant
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import RequestedCommand
from autoiso.base.wire import Channel
from autoiso.plan import grants
from autoiso.policy import targets
from autoiso.policy.model import Access, Grant
from autoiso.rules.keys import Key
from autoiso.rules.rule import Origin
from autoiso.services.context import Context
from autoiso.services.control import wording
from autoiso.services.questions import ALWAYS, NO, ONCE, PATIENCE_SECONDS, OpenQuestion
from autoiso.state.log import ALLOWED, REFUSED

_OPTIONS = {"--write", "--once", "--shared", "--create"}
_UNATTENDED_SECONDS = 15
_MAX_TARGETS = 20


def ask(context: Context, client: Channel, request: RequestGrant) -> bool:
    options = request.options
    if not _OPTIONS.issuperset(options) or not 0 < len(request.targets) <= _MAX_TARGETS:
        raise Refusal(f"a request names 1 to {_MAX_TARGETS} paths, hosts or variables", "See `autoiso allow --help`.")
    wanted = [targets.read(typed, "--write" in options, request.cwd) for typed in request.targets]
    words = ["allow", *options, "--", *(each.typed for each in wanted)]
    subject = wording.quoted(words)
    lines = ["Allow this?", *(line for each in wanted for line in _describe(context, each, "--create" in options))]
    lasting = "for everyone, in the marker" if "--shared" in options else "for this project, for you alone"
    choices = {ONCE: "until this sandbox ends", ALWAYS: lasting}
    if "--once" in options:
        del choices[ALWAYS]
    elif "--shared" in options or context.on_host or any(each.key is Key.ENV_PASS for each in wanted):
        del choices[ONCE]
    command = RequestedCommand(words, context.on_host(context.plan.location.anchor))
    is_allowed = _verdict(context, client, OpenQuestion("allow", subject, lines, choices, command))
    if is_allowed and context.on_host:
        raise Refusal("that is allowed, but does not reach a sandbox whose folder has moved", "Run `autoiso restart`.")
    return is_allowed


def ask_for_worktree(context: Context, client: Channel, name: str) -> bool:
    lines = [f"Open a window on a worktree for the branch {wording.quoted([name])}, beside this repository?"]
    command = RequestedCommand(["worktree", "--", name], context.on_host(context.plan.location.anchor))
    return _verdict(context, client, OpenQuestion("worktree", name, lines, {ONCE: "in a sandbox of its own"}, command))


def _verdict(context: Context, client: Channel, new: OpenQuestion) -> bool:
    questions = context.questions
    asked = questions.file(new)
    seconds = PATIENCE_SECONDS if questions.has_somebody() else _UNATTENDED_SECONDS
    if not questions.is_answered_within(asked, seconds, client.fileno()):
        raise Refusal("nobody has answered yet, so it waits as a request", "On the host: `autoiso requests`.")
    context.log.add("request", REFUSED if asked.answer == NO else ALLOWED, new.question.subject, asked.answer)
    return asked.answer != NO


def _describe(context: Context, target: targets.Target, creates: bool) -> list[str]:
    if target.key not in targets.OF_FILES:
        return [f"+ {'pass' if target.key is Key.ENV_PASS else 'reach'} {target.typed}"]
    path, real = target.subject, paths.real(target.subject)
    access = targets.OF_FILES[target.key]
    lines = [f"+ {'read and write' if access is Access.WRITE else access} {wording.quoted([path])}"]
    if real != path:
        lines.append(f"! it leads to {wording.quoted([real])}")
    if not os.path.exists(real):
        lines.append("! it is made, as an empty folder" if creates else "! it does not exist")
    warnings = grants.warnings_before(Grant(path, access, Origin())) + grants.covered_work(context.plan.view, real)
    return lines + [f"! {warning}" for warning in warnings]
