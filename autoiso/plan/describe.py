"""A policy and a plan as plain data, for `status` and `explain` on either side of the sandbox."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from autoiso.base import paths
from autoiso.bubblewrap import arguments
from autoiso.bubblewrap.view import Kind
from autoiso.home.contents import claude_state_file
from autoiso.plan.decide import Decision, Destination, File, Variable, Verdict, decide
from autoiso.plan.matches import with_link_targets
from autoiso.plan.plan import Plan
from autoiso.policy import locality, patterns, permissions
from autoiso.policy.evaluate import Evaluation, Marker
from autoiso.rules import hosts
from autoiso.rules.keys import Key


def explanation(subject: str, decision: Decision) -> dict[str, str]:
    return {"subject": subject, "verdict": decision.verdict, "decided_by": decision.origin, "change": decision.change}


def file(plan: Plan, path: str) -> dict[str, str]:
    decision, private = decide(with_link_targets(plan), File(path)), plan.view.private_file(path)
    return (
        explanation(path, decision)
        | _caveat(path, decision)
        | ({"kept_at": private.path} if private and decision.verdict is Verdict.PRIVATE else {})
    )


def _caveat(path: str, decision: Decision) -> dict[str, str]:
    """These are what the kernel leaves no way to mend."""
    if decision.verdict is not Verdict.WRITABLE or not os.path.exists(path):
        return {}
    if any(os.path.exists(f"{folder}/postmaster.pid") for folder in paths.lineage(path)):
        return {"caveat": "PostgreSQL uses this, and one inside cannot see the host's lock; deny it, and use the port"}
    if os.stat(path).st_gid != os.getgid():
        return {"caveat": "a sandbox lacks its group, so chgrp, cp -a and rsync -a cannot keep that"}
    return {}


def variable(plan: Plan, name: str) -> dict[str, str]:
    return explanation(f"${name}", decide(plan, Variable(name)))


def host(
    plan: Plan, target: str, answered: Callable[[str], list[str]], host_environment: Mapping[str, str]
) -> dict[str, str]:
    """No name is looked up."""
    name, port = hosts.parse(target) or ("", None)
    place = locality.presumed_place(name)
    subject = Destination(name, port, place, tuple(answered(place.kind_of_answer)), host_environment)
    return explanation(target, decide(plan, subject))


def markers(evaluation: Evaluation) -> list[dict[str, str]]:
    def state(marker: Marker) -> str:
        if marker.content is None:
            return "required by the administrator" if evaluation.is_required(marker) else "gone, but still in force"
        if marker.is_bash and marker.record.digest != paths.digest(marker.content):
            return "a script that waits for `autoiso trust`"
        trusted = evaluation.merge([m.as_approved() if m is marker else m for m in evaluation.markers])
        if permissions.of(trusted).keys() != permissions.of(evaluation.merge(evaluation.markers)).keys():
            return "changes wait for `autoiso trust`"
        return "approved" if marker.granted else "needs no approval"

    own = {marker.path: state(marker) for marker in evaluation.markers}
    inherited = {marker.path: "of the main checkout, so it only restricts" for marker in evaluation.inherited}
    return [{"path": path, "trust": trust} for path, trust in (inherited | own).items()]


def policy(evaluation: Evaluation) -> list[dict[str, Any]]:
    """What is in effect, then what was requested but is capped by the administrator."""
    effective = requested = permissions.of(evaluation.policy)
    if evaluation.ceiling:
        requested = permissions.of(evaluation.merge(evaluation.markers, capped=False))
    return [
        {
            "permission": each.describe(),
            "origin": origin,
            "requested": each in requested,
            "effective": each in effective,
        }
        for each, origin in (requested | effective).items()
    ]


def home(plan: Plan) -> dict[str, Any]:
    def manner(path: str) -> str:
        kind = plan.view.at(path).kind
        return str(kind) if kind in (Kind.LAYERED, Kind.READ_ONLY) else "copied"

    listed = plan.policy.home
    of_the_project = [*listed[Key.HOME_CONVERSATIONS], *listed[Key.HOME_APPROVALS], claude_state_file()]
    entering = [(path, manner(path), reason) for path, reason in plan.home.entered.items()]
    entering += [
        (path, "in part", "only what is about this project") for path in of_the_project if os.path.exists(path)
    ]
    entering += [
        (path, "copied once", "the history profile") for path in listed[Key.HOME_HISTORY] if os.path.exists(path)
    ]
    return {
        "entering": [{"path": path, "how": how, "why": why} for path, how, why in sorted(entering)],
        "blanked": [
            {"path": path, "line": number, "text": text}
            for path, lines in sorted(plan.home.blanked.items())
            for number, text in lines
        ],
        "left_out": [
            {"path": path, "why": why} for path, why in sorted(plan.home.left_out.items()) if not path.endswith(".zwc")
        ],
    }


def launch(plan: Plan, own_network: bool) -> dict[str, Any]:
    mounts = plan.view.mounts()
    guards = [(patterns.DENY, plan.hidden), (patterns.PROTECT, plan.frozen)]
    return {
        "mounts": [{"kind": m.kind, "path": m.path, "source": m.source, "origin": m.origin} for m in mounts],
        "guards": [
            {"action": action, "path": each, "origin": reason}
            for action, listed in guards
            for each, reason in listed.items()
            if reason and any(action == patterns.DENY or m.kind == Kind.WRITABLE for m, _ in plan.view.showings(each))
        ]
        + [
            {"action": each.action, "path": pattern.describe(), "origin": pattern.origin}
            for each in plan.policy.pattern_lists
            for pattern in each.patterns
        ],
        "bubblewrap": arguments.for_mounts(mounts, own_network),
    }
