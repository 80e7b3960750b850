"""Applying rules to a policy, outermost layer first."""

import os

from autoiso.launch.ticket import Inputs
from autoiso.policy import expand, profiles
from autoiso.policy.model import DEVICE, READ, WRITE, Grant, Policy
from autoiso.policy.rules import Rule

_ACCESS = {"files.read": READ, "files.write": WRITE, "files.devices": DEVICE}

# Keys whose rules can take something away. The others only ever grant.
RESTRICTING = ("use", "files.read")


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
                policy.grants[path] = Grant(path, _ACCESS[rule.key], rule.origin())
        elif rule.key == "project":
            if os.path.dirname(rule.file) == base:
                policy.whole[base] = rule.origin()
        elif rule.key == "env.pass":
            policy.env_passed[rule.value] = rule.origin()
        elif rule.key == "env.set":
            policy.env_set[rule.value[0]] = (rule.value[1], rule.origin())
        elif rule.key == "home.env":
            policy.env_defaults.append(rule.value)
        elif rule.key == "home.dotfiles" and (path := self._path(rule, base, quiet=True)):
            policy.dotfiles.append(path)

    def _path(self, rule: Rule, base: str, quiet: bool = False) -> str | None:
        try:
            return expand.absolute(rule.value, base, self.inputs)
        except expand.Unset as unset:
            if not quiet and not rule.file.startswith("profile "):
                self.policy.notices.append(f"{rule.origin()}: ${unset} is not set, so {rule.value} is left out")
            return None
