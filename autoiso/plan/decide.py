"""The one place that says whether a sandbox may reach something. `explain` and the services both ask here."""

import os
import shlex
from collections.abc import Mapping
from enum import StrEnum
from fnmatch import fnmatchcase

from autoiso.base import paths
from autoiso.base.values import Value
from autoiso.bubblewrap.view import HOST_KINDS, Ambient, Kind
from autoiso.plan import company_proxy
from autoiso.plan.plan import Plan
from autoiso.policy import locality, patterns, providers
from autoiso.policy.locality import Place
from autoiso.policy.model import Consent, Policy
from autoiso.policy.switches import ASK
from autoiso.rules import hosts

_ASK_ADMIN = "ask the administrator"


class File(Value):
    path: str  # It is a real path, as the sandbox would spell it.


class Variable(Value):
    name: str


class Destination(Value):
    name: str
    port: int | None
    place: Place
    answered: tuple[str, ...]  # The person has allowed these beyond the policy's list: hosts, or local ports.
    host_environment: Mapping[str, str]


class Verdict(StrEnum):
    ALLOWED = "allowed"
    REFUSED = "refused"
    ASKED = "you are asked first"
    DENIED = "denied"
    HIDDEN = "hidden"
    READ_ONLY = "read-only"
    BLANKED = "a copy, with secrets blanked"
    MARKER = "read-only, unless git tracks it"
    WRITABLE = "writable"
    OWN_COPY = "writable, but the sandbox has its own copy"
    USABLE = "usable"
    PRIVATE = "private: the sandbox has its own, which persists, and does not see the host's"
    SCRATCH = "scratch: the sandbox has its own, which ends with it, and does not see the host's"
    ITS_OWN = "the sandbox's own"
    DROPPED = "kept out"
    BROKERED = "a placeholder; the key is added outside"

    @property
    def is_open(self) -> bool:
        return self in (Verdict.ALLOWED, Verdict.WRITABLE, Verdict.OWN_COPY, Verdict.USABLE)


class Decision(Value):
    verdict: Verdict
    origin: str
    change: str = ""  # This says how to get another verdict, if there is a way.


_BY_MOUNT = {
    Kind.READ_ONLY: Verdict.READ_ONLY,
    Kind.WRITABLE: Verdict.WRITABLE,
    Kind.DEVICE: Verdict.USABLE,
    Kind.SUPPLIED: Verdict.READ_ONLY,
    Kind.LAYERED: Verdict.OWN_COPY,
    Kind.PRIVATE: Verdict.PRIVATE,
    Kind.SCRATCH: Verdict.SCRATCH,
    Kind.PARENTS: Verdict.HIDDEN,
    Kind.PROC: Verdict.ITS_OWN,
    Kind.DEV: Verdict.ITS_OWN,
}


def decide(plan: Plan, subject: File | Variable | Destination) -> Decision:
    if isinstance(subject, Variable):
        return _of_variable(plan, subject.name)
    if isinstance(subject, File):
        return _by_rule(plan, subject.path) or _by_mount(plan, subject.path)
    if subject.place is Place.INTERNET:
        return _on_the_internet(plan.policy, subject)
    return _nearby(plan.policy, subject)


def _of_variable(plan: Plan, name: str) -> Decision:
    policy = plan.policy
    if name in policy.env_unset:
        return Decision(Verdict.DROPPED, policy.env_unset[name], "autoiso edit, to remove that rule")
    if name in plan.env:
        return Decision(Verdict.ITS_OWN, policy.env_set[name][1] if name in policy.env_set else "autoiso")
    if origin := next((origin for each, origin in policy.env_passed.items() if fnmatchcase(name, each)), None):
        return Decision(Verdict.ALLOWED, origin, "remove that rule")
    if any(fnmatchcase(name, each) for each in policy.env_defaults):
        return Decision(Verdict.ALLOWED, "built in")
    if name in (*providers.BUILT_IN, *policy.api_keys) and policy.consent_for_key(name) is not Consent.NEVER:
        return Decision(Verdict.BROKERED, "credentials.keys", f"autoiso allow '${name}'")
    return Decision(Verdict.DROPPED, "not granted", f"autoiso allow '${name}'")


def closed_ports(policy: Policy, host_environment: Mapping[str, str]) -> dict[int, str]:
    """Ports of the host and the LAN that would be a way round a closed internet, and what answers at each."""
    if policy.internet.value is True:
        return {}
    closed = dict.fromkeys(locality.DNS_PORTS, "a name server")
    for scheme in ("http", "https"):
        if proxy := company_proxy.for_scheme(host_environment, scheme):
            closed[company_proxy.port_of(proxy)] = "your proxy"
    return closed


def _unless_by_admin(origin: str, change: str) -> str:
    return _ASK_ADMIN if origin.startswith(paths.ADMIN_POLICY) else change


def _nearby(policy: Policy, subject: Destination) -> Decision:
    local, port = policy.local, subject.port
    if server := closed_ports(policy, subject.host_environment).get(port or 0):
        origin = policy.internet.origin
        change = _unless_by_admin(origin, "autoiso edit, to set internet = true")
        return Decision(Verdict.REFUSED, f"{origin}, since {server} at port {port} would lead to the internet", change)
    on_loopback = subject.place is Place.LOOPBACK
    if local.value == ASK and locality.may_be_offered(subject.name):
        named = locality.subject(subject.name, port or 0)
        if named in subject.answered or port in _proxy_ports(subject):
            return Decision(
                Verdict.ALLOWED,
                "your answer to a prompt" if named in subject.answered else "your proxy",
                "autoiso forget",
            )
        return Decision(Verdict.ASKED, local.origin, f"autoiso allow {named if port else subject.name + ':PORT'}")
    if local.value is True or (on_loopback and port in local.listed):
        return Decision(Verdict.ALLOWED, local.origin, "autoiso edit, to set local = false")
    wanted = f"add {port} to local" if on_loopback and port else "set local = true"
    return Decision(Verdict.REFUSED, local.origin, _unless_by_admin(local.origin, f"autoiso edit, to {wanted}"))


def _proxy_ports(subject: Destination) -> list[int]:
    """With the internet open, the person's proxy is the way there."""
    proxies = filter(None, (company_proxy.for_scheme(subject.host_environment, scheme) for scheme in ("http", "https")))
    named = locality.subject(subject.name, 0)
    return [company_proxy.port_of(each) for each in proxies if locality.subject(each.hostname or "", 0) == named]


def _on_the_internet(policy: Policy, subject: Destination) -> Decision:
    internet, port = policy.internet, subject.port or hosts.DEFAULT_PORTS[-1]
    if internet.value is True:
        return Decision(Verdict.ALLOWED, internet.origin, "autoiso edit, to set internet to a list or false")
    if internet.value:
        if any(hosts.covers(pattern, subject.name, port) for pattern in internet.value):
            return Decision(Verdict.ALLOWED, internet.origin, "autoiso edit, to remove it")
        if any(hosts.covers(pattern, subject.name, port) for pattern in policy.within_ceiling(subject.answered)):
            return Decision(Verdict.ALLOWED, "your answer to a prompt", "autoiso forget")
    entry = hosts.entry_for(subject.name, port)
    change = f"autoiso allow {entry}" if policy.within_ceiling((entry,)) else _ASK_ADMIN
    if internet.value is False:
        change = _unless_by_admin(internet.origin, change.replace("allow", "allow --shared", 1))
    return Decision(Verdict.REFUSED, internet.origin, change)


def _by_rule(plan: Plan, path: str) -> Decision | None:
    """What the guard lays over the mounts."""
    holder = plan.view.at(path)
    on_host = holder.source + path[len(holder.path) :] if holder.kind in HOST_KINDS else path
    guards = [(patterns.DENY, plan.hidden, Verdict.DENIED)]
    if holder.kind == Kind.WRITABLE:
        guards.append((patterns.PROTECT, plan.frozen, Verdict.READ_ONLY))
    for action, built_in, verdict in guards:
        if pattern := plan.rule_for(action, on_host):
            in_marker = os.path.basename(pattern.origin).startswith(paths.MARKER)
            change = "autoiso edit, to remove that rule" if in_marker else "remove that rule"
            return Decision(verdict, pattern.origin, _unless_by_admin(pattern.origin, change))
        for folder in paths.lineage(on_host):
            if reason := built_in.get(folder):
                return Decision(verdict, reason)
    if holder.kind == Kind.WRITABLE and path in plan.location.markers:
        return Decision(Verdict.MARKER, "a marker", "autoiso edit")
    in_git_dir = path.rpartition("/.git/")[2] if "/.git/" in path else ""
    if holder.kind == Kind.WRITABLE and in_git_dir.split("/")[0] in ("config", "hooks"):
        return Decision(Verdict.OWN_COPY, "the file guard")
    return None


def _by_mount(plan: Plan, path: str) -> Decision:
    holder, typed = plan.view.at(path), shlex.quote(path)
    if path in plan.home.blanked or path in plan.home.copied:
        verdict = Verdict.BLANKED if path in plan.home.blanked else Verdict.OWN_COPY
        return Decision(verdict, Ambient.DOTFILE, f"autoiso deny {typed}")
    if path in plan.home.stand_ins:
        return Decision(Verdict.READ_ONLY, Ambient.DOTFILE, f"autoiso deny {typed}")
    is_scratch_top = holder.kind == Kind.SCRATCH and path == holder.path
    if holder.kind in (Kind.WRITABLE, Kind.DEVICE, Kind.LAYERED):
        change = f"autoiso deny {typed}"
    elif holder.origin in (Ambient.SYSTEM, Ambient.ROOT, "autoiso") or holder.kind == Kind.PROC or is_scratch_top:
        change = ""
    elif holder.kind == Kind.READ_ONLY:
        change = f"autoiso allow --write {typed}"
    else:
        change = f"autoiso allow {typed}"
    return Decision(_BY_MOUNT[holder.kind], "not granted" if holder.kind == Kind.PARENTS else holder.origin, change)
