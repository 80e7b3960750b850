"""Each thing that a policy allows or restricts, as a value. `trust` compares these, and `status` lists them."""

from autoiso.base import paths
from autoiso.base.values import Value
from autoiso.policy.model import Access, Consent, Policy
from autoiso.policy.patterns import Action, PatternList
from autoiso.policy.switches import NetworkSwitch
from autoiso.rules.keys import Key
from autoiso.rules.rule import Origin

_MAX_EXCEPTIONS_SHOWN = 8
_CONSENT_WORDS = {Consent.NEVER: "off", Consent.ASK: "ask", Consent.ALWAYS: "on"}
GIVEN_AWAY = {
    Key.HOME_CACHES: "read your package caches, with the private packages of other projects",
    Key.HOME_HISTORY: "read your shell history and visited folders, with secrets blanked",
}


class Permission(Value):
    def describe(self) -> str:
        raise NotImplementedError


class PathAccess(Permission):
    access: Access
    path: str
    source: str = ""

    def describe(self) -> str:
        return f"{self.access} {self.source} as {self.path}" if self.source else f"{self.access} {self.path}"


class Covered(Permission):
    """An exception is named with what it excepts from, since it reaches no other list."""

    action: Action
    target: str
    exceptions: tuple[str, ...]

    def describe(self) -> str:
        if len(self.exceptions) > _MAX_EXCEPTIONS_SHOWN:
            return f"{self.action} {self.target} with exceptions {paths.digest(repr(self.exceptions))[:8]}"
        if self.exceptions:
            return f"{self.action} {self.target} except {', '.join(self.exceptions)}"
        return f"{self.action} {self.target}"


class NetworkReach(Permission):
    key: Key
    is_open: bool | str | None  # It may be "ask". None means that only what is listed is open.

    def describe(self) -> str:
        listed = "only listed hosts" if self.key is Key.INTERNET else "only listed ports"
        return f"{self.key.word}: " + {True: "on", False: "off", "ask": "ask", None: listed}[self.is_open]


class Listed(Permission):
    key: Key
    item: str | int

    def describe(self) -> str:
        return f"{self.key.word} {self.item}"


class CredentialUse(Permission):
    key: Key
    consent: Consent

    def describe(self) -> str:
        return f"credential {self.key.word}: {_CONSENT_WORDS[self.consent]}"


class KeyUse(Permission):
    name: str
    hosts: tuple[str, ...]
    consent: Consent

    def describe(self) -> str:
        return f"send ${self.name} to {', '.join(self.hosts) or 'its provider'}: {_CONSENT_WORDS[self.consent]}"


class PublishedPort(Permission):
    port: int | str

    def describe(self) -> str:
        return f"publish port {self.port}"


class PassedVariable(Permission):
    pattern: str

    def describe(self) -> str:
        return f"pass ${self.pattern}"


class SetVariable(Permission):
    name: str
    value: str | None  # None unsets it.

    def describe(self) -> str:
        return f"unset ${self.name}" if self.value is None else f"set {self.name}={self.value}"


class Limited(Permission):
    key: Key
    most: int

    def describe(self) -> str:
        amounts = {Key.MEMORY: f"{self.most // 10**6:,} MB", Key.CPU: f"{self.most}% of a core"}
        return f"limit {self.key.word} to {amounts.get(self.key, f'{self.most:,}')}"


class SharedLogin(Permission):
    agent: str

    def describe(self) -> str:
        return f"share the login of {self.agent}"


class WholeFolder(Permission):
    folder: str

    def describe(self) -> str:
        return f"write all of {self.folder}"


class HomeAddition(Permission):
    key: Key
    value: str

    def describe(self) -> str:
        return f"home {self.key.word} {self.value}" if self.value else GIVEN_AWAY[self.key]


def of(policy: Policy) -> dict[Permission, Origin]:
    found: dict[Permission, Origin] = {}
    for path, grant in policy.grants.items():
        if grant.access is not Access.WRITE or path not in policy.downgrades:
            found[PathAccess(grant.access, path, grant.source)] = grant.origin
    for (key, value), origin in policy.home_additions.items():
        found[HomeAddition(key, value)] = origin
    for path, origin in policy.downgrades.items():
        found[PathAccess(Access.READ, path)] = origin
    for each in policy.pattern_lists:
        found |= _covered(each)
    found |= _reach(Key.INTERNET, policy.internet) | _reach(Key.LOCAL, policy.local)
    for key, switch in policy.credentials.items():
        found[CredentialUse(key, switch.value)] = switch.origin
    for name, api_key in policy.api_keys.items():
        found[KeyUse(name, api_key.hosts, policy.consent_for_key(name))] = api_key.origin
    for port, origin in policy.publish.items():
        found[PublishedPort(port)] = origin
    for pattern, origin in policy.env_passed.items():
        found[PassedVariable(pattern)] = origin
    for name, (value, origin) in policy.env_set.items():
        found[SetVariable(name, value)] = origin
    for name, origin in policy.env_unset.items():
        found[SetVariable(name, None)] = origin
    for key, limit in policy.limits.items():
        found[Limited(key, limit.most)] = limit.origin
    for agent in policy.shared_logins.values():
        found[SharedLogin(agent)] = Origin("autoiso wrap")
    for folder, origin in policy.whole.items():
        found[WholeFolder(folder)] = origin
    return found


def _covered(entries: PatternList) -> dict[Permission, Origin]:
    exceptions = tuple(pattern.target for pattern in entries.patterns if pattern.negated)
    last = max((index for index, pattern in enumerate(entries.patterns) if pattern.negated), default=0)
    return {
        Covered(entries.action, pattern.target, exceptions if index < last else ()): Origin(pattern.origin)
        for index, pattern in enumerate(entries.patterns)
        if not pattern.negated and not pattern.implied
    }


def _reach(key: Key, switch: NetworkSwitch[str] | NetworkSwitch[int]) -> dict[Permission, Origin]:
    if not isinstance(switch.value, tuple):
        return {NetworkReach(key, switch.value): switch.origin}
    listed: list[Permission] = [NetworkReach(key, None), *(Listed(key, item) for item in switch.value)]
    return dict.fromkeys(listed, switch.origin)


def describe_waiting(in_force: Policy, trusted: Policy) -> list[str]:
    """Returns a notice of what `autoiso trust` would change, if anything."""
    now, later = of(in_force), of(trusted)
    if waiting := [each for each in later if each not in now and not isinstance(each, Covered | Limited)]:
        return [f"started without {_summary(waiting)}; review it with `autoiso trust`"]
    if lingering := [each for each in now if each not in later]:
        return [f"still in force until `autoiso trust`: {_summary(lingering)}"]
    return []


def _summary(listed: list[Permission]) -> str:
    lines = [paths.abbreviated(each.describe()) for each in listed]
    more = f" and {len(lines) - 2} more" if len(lines) > 2 else ""
    return ", ".join(f'"{line[:100]}"' for line in lines[:2]) + more
