"""A policy: what all the layers come to, with the origin of each part."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.values import Value
from autoiso.policy.patterns import PatternList
from autoiso.policy.switches import Consent as Consent
from autoiso.policy.switches import CredentialSwitch, NetworkSwitch
from autoiso.rules import hosts
from autoiso.rules.keys import Key
from autoiso.rules.rule import Origin


class Access(StrEnum):
    READ = "read"
    WRITE = "write"
    DEVICE = "device"


class Grant(NamedTuple):
    path: str  # It is absolute, and may lead through links.
    access: Access
    origin: Origin
    source: str = ""  # Only a bash marker can show a path under another name.
    optional: bool = False  # There is no notice if it is missing.


class ApiKey(NamedTuple):
    hosts: tuple[str, ...]  # It is empty for a built-in key that goes to its provider.
    consent: Consent | None  # With None, `credentials.keys` decides.
    command: tuple[str, ...]
    origin: Origin


class Limit(NamedTuple):
    most: int  # It counts bytes, processes, or hundredths of a core.
    origin: Origin


class CheckpointBudget(NamedTuple):
    size: int = 10_000_000_000
    seconds: int = 30 * 86400
    is_on: bool = True


class Policy(Value):
    project: str
    whole: Mapping[str, Origin]  # These marked folders are each one project.
    grants: Mapping[str, Grant]
    # An unapproved or withdrawn `read` rule grants nothing, but still makes a writable path read-only.
    downgrades: Mapping[str, Origin]
    pattern_lists: tuple[PatternList, ...]
    internet: NetworkSwitch[str]
    local: NetworkSwitch[int]
    publish: Mapping[int | str, Origin]  # Each is a port of the loopback, or an address with a port.
    api_keys: Mapping[str, ApiKey]
    credentials: Mapping[Key, CredentialSwitch]
    env_defaults: frozenset[str]
    env_passed: Mapping[str, Origin]
    env_set: Mapping[str, tuple[str, Origin]]
    env_unset: Mapping[str, Origin]
    home: Mapping[Key, tuple[str, ...]]
    home_env: Mapping[str, str]
    home_additions: Mapping[tuple[Key, str], Origin]  # These come from the user's own profiles and config.
    programs: frozenset[str]
    shared_logins: Mapping[str, str]  # This has the agent, by the path of its login file.
    checkpoints: CheckpointBudget
    limits: Mapping[Key, Limit]
    host_ceiling: tuple[str, ...] | None = None  # No answer to a prompt can allow a host beyond these.

    def is_in_project(self, path: str) -> bool:
        return bool(self.project) and paths.is_within(path, self.project)

    def within_ceiling(self, listed: tuple[str, ...]) -> tuple[str, ...]:
        return listed if self.host_ceiling is None else hosts.intersect(listed, self.host_ceiling)

    def credential(self, key: Key) -> Consent:
        return self.credentials[key].value

    def passes(self, name: str) -> bool:
        """Whether the person has given that variable its value inside."""
        patterns = (pattern.partition("*") for pattern in self.env_passed)
        return name in self.env_set or any(
            name == start or (star and name.startswith(start) and name.endswith(end)) for start, star, end in patterns
        )

    def consent_for_key(self, name: str) -> Consent:
        general, own = self.credential(Key.ALL_KEYS), self.api_keys.get(name)
        return general if general is Consent.NEVER or own is None or own.consent is None else own.consent

    def writable_folders(self) -> list[str]:
        granted = [path for path, grant in self.grants.items() if grant.access is Access.WRITE]
        return [self.project, *granted] if self.project else granted

    def identity(self) -> str:
        """It is equal for two policies that one sandbox can serve, and comes from every field, so none is forgotten."""
        # Lists of patterns do not affect each other, so neither their order nor a repeat matters.
        lists = frozenset(each.identity() for each in self.pattern_lists)
        return _without_origins(self.fields() | {"pattern_lists": lists})


def _without_origins(value: object) -> str:
    if isinstance(value, Origin):
        return ""
    if isinstance(value, tuple):
        return f"({','.join(map(_without_origins, value))})"
    if isinstance(value, Mapping):
        return f"{{{','.join(sorted(map(_without_origins, value.items())))}}}"
    if isinstance(value, frozenset):
        return f"{{{','.join(sorted(map(_without_origins, value)))}}}"
    return repr(value)
