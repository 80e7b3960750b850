"""What `autoiso status` reports, on either side of the sandbox."""

import os
from collections.abc import Mapping
from typing import Any

from autoiso.bubblewrap import support
from autoiso.plan import describe, gh_logins
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Consent, Policy
from autoiso.project import admin, programs
from autoiso.rules.keys import Key
from autoiso.state.answers import Answers
from autoiso.state.reviews import ReviewQueue


def report(
    evaluation: Evaluation, isolated: bool, why: str, host_environment: Mapping[str, str], moved_to: str = ""
) -> dict[str, Any]:
    project, policy = moved_to or evaluation.location.project, evaluation.policy
    return {
        "isolated": isolated,
        "why": why,
        "project": project or None,
        "markers": describe.markers(evaluation),
        "policy": describe.policy(evaluation),
        "answers": Answers(project).all(),
        "gh_tokens": {} if policy.credential(Key.GH) is Consent.NEVER else gh_logins.sites(host_environment, project),
        "forbidden_bypasses": [name for name in admin.BYPASSES if not admin.allows(name)],
        "weaker": _weaker(policy),
        "to_review": ReviewQueue(project).count(),
    }


def _weaker(policy: Policy) -> list[str]:
    found = []
    open_switches = [policy.internet.value is True, policy.local.value is True]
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
