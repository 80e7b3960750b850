"""The parts of `status` and `explain` that depend on this host and on the person's answers."""

import os
from typing import Any

from autoiso.base import paths
from autoiso.bubblewrap import support
from autoiso.plan import describe, gh_logins
from autoiso.policy import locality, switches
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Policy
from autoiso.project import admin, programs
from autoiso.rules import hosts
from autoiso.state.answers import Answers
from autoiso.state.reviews import ReviewQueue


def status(evaluation: Evaluation, isolated: bool, why: str) -> dict[str, Any]:
    project, policy = evaluation.location.project, evaluation.policy
    return {
        "isolated": isolated,
        "why": why,
        "project": project or None,
        "markers": describe.markers(evaluation),
        "policy": describe.policy(evaluation),
        "answers": Answers(project).all(),
        "gh_tokens": gh_logins.sites(project) if policy.credential("gh") is not False else {},
        "forbidden_bypasses": [name for name in admin.BYPASSES if not admin.allows(name)],
        "weaker": _weaker(policy),
        "to_review": ReviewQueue(project).count(),
    }


def _weaker(policy: Policy) -> list[str]:
    found = []
    open_switches = [policy.switches[key].value is True for key in (switches.INTERNET, switches.LOCAL)]
    lacking = support.missing_for_gateway()
    if lacking and sum(open_switches) == 1:
        found.append(f"without {lacking}, the only way out is autoiso's proxy, which carries no UDP")
    if lacking and all(open_switches) and not support.scopes_abstract_sockets():
        found.append("without Landlock scoping or pasta, the host's abstract Unix sockets are reachable")
    if (bwrap := programs.find("bwrap")) and support.version_of(bwrap, "--version") < (0, 12):
        found.append("bubblewrap before 0.12 follows links when it makes mount points, so autoiso checks them itself")
    if os.getuid() == 0:
        found.append("root can read whatever root owns under /usr and /opt")
    return found


def host_verdict(policy: Policy, target: str, granted: list[str]) -> dict[str, str]:
    """No name is looked up. `granted`: hosts that were allowed for one sandbox only."""
    name, port = hosts.parse(target) or ("", None)
    internet, local = policy.switches[switches.INTERNET], policy.switches[switches.LOCAL]
    address = locality.parse(name)
    by_admin = {s.origin: "ask the administrator" for s in (internet, local) if s.origin.startswith(paths.ADMIN_POLICY)}
    if locality.has_local_suffix(name) or locality.is_local(name, locality.networks()):
        is_loopback = name == "localhost" or bool(address and address.is_loopback)
        if local.value is True or (is_loopback and port in (local.value or ())):
            return describe.verdict(target, "allowed", local.origin, "autoiso edit, to set local = false")
        wanted = f"add {port} to local" if is_loopback and port else "set local = true"
        return describe.verdict(
            target, "refused", local.origin, by_admin.get(local.origin, f"autoiso edit, to {wanted}")
        )
    if internet.value is True:
        return describe.verdict(target, "allowed", internet.origin, "autoiso edit, to set internet to a list or false")
    answered = [key[5:] for key, yes in Answers(policy.project).all().items() if yes and key.startswith("host ")]
    sources = [(internet.value, internet.origin, "autoiso edit, to remove it")]
    sources += [(policy.within_ceiling((*answered, *granted)), "your answer to a prompt", "autoiso forget")]
    for listed, origin, change in sources if internet.value else ():
        if any(hosts.covers(pattern, name, port or hosts.DEFAULT_PORTS[-1]) for pattern in listed):
            return describe.verdict(target, "allowed", origin, change)
    is_capped = not policy.within_ceiling((target,)) or (internet.value is False and internet.origin in by_admin)
    return describe.verdict(
        target, "refused", internet.origin, "ask the administrator" if is_capped else f"autoiso allow {target}"
    )
