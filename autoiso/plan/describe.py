"""A policy and a plan as plain data, for `status` and `explain` on either side of the sandbox."""

import os
import shlex
from typing import Any

from autoiso.base import paths
from autoiso.bubblewrap import arguments
from autoiso.bubblewrap import view as kinds
from autoiso.plan.plan import Plan
from autoiso.policy import patterns
from autoiso.policy.evaluate import Evaluation, Marker

_VERDICTS = {
    kinds.READ_ONLY: "read-only",
    kinds.WRITABLE: "writable",
    kinds.DEVICE: "usable",
    kinds.SUPPLIED: "read-only",
    kinds.PRIVATE: "private: the sandbox has its own, which persists, and does not see the host's",
    kinds.SCRATCH: "scratch: the sandbox has its own, which ends with it, and does not see the host's",
    kinds.PARENTS: "hidden",
    kinds.PROC: "the sandbox's own",
    kinds.DEV: "the sandbox's own",
}


def verdict(subject: str, result: str, origin: str, change: str = "") -> dict[str, str]:
    return {"subject": subject, "verdict": result, "decided_by": origin, "change": change}


def markers(evaluation: Evaluation) -> list[dict[str, str]]:
    def state(marker: Marker) -> str:
        if marker.content is None:
            return "required by the administrator" if evaluation.is_required(marker) else "gone, but still in force"
        if marker.is_bash and marker.record.digest != paths.digest(marker.content):
            return "a script that waits for `autoiso trust`"
        trusted = evaluation.merge([m.as_approved() if m is marker else m for m in evaluation.markers])
        if trusted.permissions().keys() != evaluation.policy.permissions().keys():
            return "changes wait for `autoiso trust`"
        return "approved" if marker.granted else "needs no approval"

    return [{"path": marker.path, "trust": state(marker)} for marker in evaluation.markers]


def policy(evaluation: Evaluation) -> list[dict[str, Any]]:
    """What is in effect, then what was requested but is capped by the administrator."""
    effective = evaluation.policy.permissions()
    requested = evaluation.merge(evaluation.markers, capped=False).permissions() if evaluation.ceiling else effective
    return [
        {"permission": line, "origin": origin, "requested": line in requested, "effective": line in effective}
        for line, origin in (requested | effective).items()
    ]


def path(plan: Plan, real: str) -> dict[str, str]:
    short, holder = paths.shorten(real), plan.view.at(real)
    typed = "~" + shlex.quote(short[1:]) if short.startswith("~/") else shlex.quote(real)
    on_host = holder.source + real[len(holder.path) :] if holder.kind in kinds.HOST_KINDS else real
    for action, built_in, result in (
        (patterns.DENY, plan.hidden, "denied"),
        (patterns.PROTECT, plan.frozen, "read-only"),
    ):
        if action == patterns.PROTECT and holder.kind != kinds.WRITABLE:
            break
        if pattern := plan.rule_for(action, on_host):
            return verdict(real, result, pattern.origin, _how_to_remove(pattern.origin))
        if reason := next(filter(None, map(built_in.get, paths.lineage(on_host))), None):
            return verdict(real, result, reason)
    if real in plan.dotfiles.stand_ins:
        return verdict(real, "read-only, with secrets blanked", "dotfile", f"autoiso deny {typed}")
    if holder.kind == kinds.WRITABLE:
        if real in plan.location.markers:
            return verdict(real, "read-only, unless git tracks it", "a marker", "autoiso edit")
        if "/.git/" in real and real.rpartition("/.git/")[2].split("/")[0] in ("config", "hooks"):
            return verdict(real, "writable, but the sandbox has its own copy", "the file guard")
    origin = "not granted" if holder.kind == kinds.PARENTS else holder.origin
    if holder.kind in (kinds.WRITABLE, kinds.DEVICE):
        change = f"autoiso deny {typed}"
    elif holder.origin in ("system", "root", "autoiso") or holder.kind == kinds.PROC:
        change = ""
    else:
        change = f"autoiso allow {'--write ' * (holder.kind == kinds.READ_ONLY)}{typed}"
    return verdict(real, _VERDICTS[holder.kind], origin, change)


def _how_to_remove(origin: str) -> str:
    if origin.startswith(paths.ADMIN_POLICY):
        return "ask the administrator"
    return (
        "autoiso edit, to remove that rule" if os.path.basename(origin).startswith(paths.MARKER) else "remove that rule"
    )


def launch(plan: Plan, own_network: bool) -> dict[str, Any]:
    mounts = plan.view.mounts()
    guards = [(patterns.DENY, plan.hidden), (patterns.PROTECT, plan.frozen)]
    return {
        "mounts": [{"kind": m.kind, "path": m.path, "source": m.source, "origin": m.origin} for m in mounts],
        "guards": [
            {"action": action, "path": each, "origin": reason}
            for action, listed in guards
            for each, reason in listed.items()
            if reason and any(action == patterns.DENY or m.kind == kinds.WRITABLE for m, _ in plan.view.showings(each))
        ]
        + [
            {"action": each.action, "path": pattern.describe(), "origin": pattern.origin}
            for each in plan.policy.pattern_lists
            for pattern in each.patterns
        ],
        "bubblewrap": arguments.arguments(mounts, own_network),
    }
