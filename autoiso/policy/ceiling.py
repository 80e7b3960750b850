"""The administrator's ceiling. It is applied last, and only takes away."""

import os
from fnmatch import fnmatchcase

from autoiso.base import paths
from autoiso.policy import expand, switches
from autoiso.policy.merge import Merger
from autoiso.policy.model import DEVICE, READ, WRITE, Grant
from autoiso.project import admin
from autoiso.rules import schema
from autoiso.rules.parse import parse
from autoiso.rules.rule import Rule
from autoiso.rules.schema import Key

# In the ceiling, these list what may be granted. An empty list allows nothing, so each is one rule.
_LIMITS = ("files.read", "files.write", "files.devices", "network.publish", "env.pass")
_KEYS = (
    {key: schema.KEYS[key] for key in (*switches.KEYS, "files.deny", "files.protect")}
    | {key: schema.KEYS[key]._replace(whole=True) for key in _LIMITS}
    | {"require": schema.KEYS["files.read"]}
    | {f"bypass.{name}": Key("true or false", words=(True, False)) for name in admin.BYPASSES}
)


def read(content: bytes) -> list[Rule]:
    return parse(content, paths.ADMIN_POLICY, _KEYS)


def apply(merger: Merger, rules: list[Rule]) -> None:
    merger.restrict([rule for rule in rules if rule.key not in _LIMITS], "/")
    policy, limits = merger.policy, {rule.key: rule.value for rule in rules}

    def folders(key: str) -> list[str] | None:
        spelled = limits.get(key)
        try:
            return (
                None if spelled is None else [os.path.realpath(expand.absolute(p, "/", merger.inputs)) for p in spelled]
            )
        except expand.Unset:
            return []

    allowed = {READ: folders("files.read"), WRITE: folders("files.write"), DEVICE: folders("files.devices")}

    def permits(access: str, path: str) -> bool:
        within = allowed[access]
        return within is None or any(paths.is_within(os.path.realpath(path), folder) for folder in within)

    def capped(grant: Grant) -> Grant | None:
        path = grant.source or grant.path
        if permits(grant.access, path) or policy.is_in_project(path):
            return grant
        may_read = grant.access != DEVICE and (permits(READ, path) or (allowed[WRITE] and permits(WRITE, path)))
        return grant._replace(access=READ) if may_read else None

    policy.grants = {path: kept for path, grant in policy.grants.items() if (kept := capped(grant))}
    for name, listed in policy.home.items() if allowed[READ] is not None else ():
        policy.home[name] = [path for path in listed if path not in policy.own_home_paths or permits(READ, path)]
    if "network.publish" in limits:
        policy.publish = {port: origin for port, origin in policy.publish.items() if port in limits["network.publish"]}
    if "env.pass" in limits:

        def may_pass(name: str) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in limits["env.pass"])

        policy.env_passed = {name: origin for name, origin in policy.env_passed.items() if may_pass(name)}
        policy.env_defaults = [name for name in policy.env_defaults if name not in policy.own_env or may_pass(name)]
    if isinstance(limits.get(switches.INTERNET), tuple):
        policy.host_ceiling = limits[switches.INTERNET]
