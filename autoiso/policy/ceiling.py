"""The administrator's ceiling. It is applied last, and only takes away."""

from fnmatch import fnmatchcase

from autoiso.base import paths
from autoiso.policy import expand
from autoiso.policy.merge import Merger
from autoiso.policy.model import Access, Grant, Policy
from autoiso.rules import schema
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs

_ACCESS = {Key.READ: Access.READ, Key.WRITE: Access.WRITE, Key.DEVICES: Access.DEVICE}


def finish_under(merger: Merger, rules: list[Rule]) -> Policy:
    merger.restrict([rule for rule in rules if rule.key not in schema.LIMITS], "/")
    limits = {rule.key: rule for rule in rules}
    folders = {access: _folders(limits[key], merger.inputs) for key, access in _ACCESS.items() if key in limits}
    policy = _cap_files(merger.finish(), folders, merger.users_own)
    if Key.PUBLISH in limits:
        allowed = set(limits[Key.PUBLISH].texts)
        policy = policy.replace(
            publish={port: origin for port, origin in policy.publish.items() if str(port) in allowed}
        )
    if Key.ENV_PASS in limits:
        policy = _cap_variables(policy, limits[Key.ENV_PASS].texts, merger.users_own)
    if Key.INTERNET in limits and isinstance(limits[Key.INTERNET].value, tuple):
        policy = policy.replace(host_ceiling=limits[Key.INTERNET].texts)
    return policy


def _folders(limit: Rule, inputs: Inputs) -> list[str]:
    try:
        return [paths.real(expand.absolute(spelled, "/", inputs)) for spelled in limit.texts]
    except expand.Unset:
        return []


def _cap_files(policy: Policy, folders: dict[Access, list[str]], users_own: set[str]) -> Policy:
    def permits(access: Access, path: str) -> bool:
        return access not in folders or any(paths.is_within(paths.real(path), each) for each in folders[access])

    def capped(grant: Grant) -> Grant | None:
        path = grant.source or grant.path
        if permits(grant.access, path) or policy.is_in_project(path):
            return grant
        may_read = permits(Access.READ, path) or (Access.WRITE in folders and permits(Access.WRITE, path))
        return grant._replace(access=Access.READ) if may_read and grant.access is not Access.DEVICE else None

    grants = {path: kept for path, grant in policy.grants.items() if (kept := capped(grant))}
    home = {
        key: tuple(path for path in listed if path not in users_own or permits(Access.READ, path))
        for key, listed in policy.home.items()
    }
    return policy.replace(grants=grants, home=home)


def _cap_variables(policy: Policy, patterns: tuple[str, ...], users_own: set[str]) -> Policy:
    def may_pass(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    return policy.replace(
        env_passed={name: origin for name, origin in policy.env_passed.items() if may_pass(name)},
        env_defaults=frozenset(name for name in policy.env_defaults if name not in users_own or may_pass(name)),
    )
