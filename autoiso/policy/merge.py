"""Applying rules to a policy, outermost layer first."""

import os

from autoiso.base.errors import unsupported_policy
from autoiso.policy import expand, profiles, switches
from autoiso.policy.model import DEVICE, READ, WRITE, Grant, Policy
from autoiso.policy.patterns import PatternList
from autoiso.rules.rule import Rule
from autoiso.state import path_sets
from autoiso.state.tickets import Inputs

_ACCESS = {"files.read": READ, "files.write": WRITE, "files.devices": DEVICE}

_ONLY_RESTRICTING = ("files.deny", "files.protect", "files.only_project", "env.unset")
# Keys whose rules can take something away. The others only ever grant.
RESTRICTING = ("use", "files.read", "bind.read", *_ONLY_RESTRICTING, *switches.KEYS)


class Merger:
    """`base` is the folder where a layer's relative paths start."""

    def __init__(self, project: str, inputs: Inputs) -> None:
        self.policy = Policy(project)
        self.inputs = inputs

    def apply(self, rules: list[Rule], base: str) -> None:
        """A layer that the person wrote or approved."""
        # Within a layer, the tighter of two rules for one path wins.
        for rule in sorted(self._with_profiles(rules, set()), key=lambda rule: rule.key == "files.read"):
            self._apply(rule, base)

    def restrict(self, rules: list[Rule], base: str) -> None:
        """A layer that may only take away."""
        for rule in self._with_profiles(rules, set()):
            if rule.key == "files.read" and (path := self._path(rule, base, quiet=True)):
                self.policy.downgrades[path] = rule.origin()
            elif rule.key == "bind.read":
                self.policy.downgrades[rule.value[1]] = rule.origin()
            elif rule.key in switches.KEYS:
                self.policy.switches[rule.key] = self.policy.switches[rule.key].capped(rule.value, rule.origin())
            elif rule.key in _ONLY_RESTRICTING:
                self._apply(rule, base)

    def finish(self) -> Policy:
        policy = self.policy
        if policy.only_project:
            policy.grants = {
                path: grant if policy.is_in_project(grant.source or path) else grant._replace(access=READ)
                for path, grant in policy.grants.items()
                if grant.access != DEVICE
            }
            policy.shared_logins, policy.publish = {}, {}
        return policy

    def _with_profiles(self, rules: list[Rule], seen: set[str]) -> list[Rule]:
        """Profiles come first, so that the layer's own switches win."""
        used = []
        for rule in rules:
            if rule.key == "use" and rule.value not in seen:
                seen.add(rule.value)
                used += self._with_profiles(profiles.load(rule, self.inputs), seen)
        return used + [rule for rule in rules if rule.key != "use"]

    def _apply(self, rule: Rule, base: str) -> None:
        policy = self.policy
        if rule.key in _ACCESS:
            if path := self._path(rule, base):
                policy.grants[path] = Grant(path, _ACCESS[rule.key], rule.origin(), optional=rule.is_built_in)
        elif rule.key in ("files.deny", "files.protect"):
            policy.pattern_lists.append(PatternList(rule, base, self.inputs))
        elif rule.key in switches.KEYS:
            policy.switches[rule.key] = policy.switches[rule.key].set_to(rule.value, rule.origin())
        elif rule.key == "network.publish":
            policy.publish[rule.value] = rule.origin()
        elif rule.key == "files.only_project":
            policy.only_project = rule.origin()
        elif rule.key == "project":
            if os.path.dirname(rule.file) == base:
                policy.whole[base] = rule.origin()
        elif rule.key == "env.pass":
            policy.env_passed[rule.value] = rule.origin()
        elif rule.key == "env.set":
            policy.env_set[rule.value[0]] = (rule.value[1], rule.origin())
        elif rule.key == "env.unset":
            policy.env_unset[rule.value] = rule.origin()
        elif rule.key.startswith("bind."):
            source, path = rule.value
            access = _ACCESS[rule.key.replace("bind.", "files.")]
            policy.grants[path] = Grant(path, access, rule.origin(), source * (source != path), optional=True)
        elif rule.key.startswith("home."):
            self._apply_to_home(rule, base)
        else:  # An approval stored by a later version.
            raise unsupported_policy(f"{rule.origin()}: this version cannot enforce {rule.key}", "Upgrade autoiso.")

    def _apply_to_home(self, rule: Rule, base: str) -> None:
        policy, name = self.policy, rule.key.removeprefix("home.")
        if not rule.is_built_in and name != "folders":
            policy.additions[f"home {name} {rule.value}"] = rule.origin()
        if name == "env":
            policy.env_defaults.append(rule.value)
            policy.own_env.update([] if rule.is_built_in else [rule.value])
        elif name == "programs":
            policy.programs.append(rule.value)
        elif name == "set":
            if value := self._path(rule._replace(value=rule.value[1]), base, quiet=True):
                policy.home_env[rule.value[0]] = value
        elif not (path := self._path(rule, base, quiet=True)):
            return
        elif name == "logins":
            agent = os.path.basename(rule.file).removeprefix("profile ").removesuffix(".toml")
            self.inputs.stamp(path_sets.SHARED_LOGINS.file(agent))
            if agent in path_sets.SHARED_LOGINS:
                policy.shared_logins[path] = agent
        elif path not in policy.home[name]:
            policy.home[name].append(path)
            policy.own_home_paths.update([] if rule.is_built_in else [path])

    def _path(self, rule: Rule, base: str, quiet: bool = False) -> str | None:
        try:
            return expand.absolute(rule.value, base, self.inputs)
        except expand.Unset as unset:
            if not quiet and not rule.is_built_in:
                self.policy.notices.append(f"{rule.origin()}: ${unset} is not set, so {rule.value} is left out")
            return None
