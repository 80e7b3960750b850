"""Applying rules, outermost layer first, to come to a policy."""

import os
from typing import assert_never

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import expand, profiles, providers, switches
from autoiso.policy.model import Access, ApiKey, CheckpointBudget, Grant, Limit, Policy
from autoiso.policy.patterns import PatternList
from autoiso.policy.switches import Consent, CredentialSwitch, NetworkSwitch
from autoiso.project.resolve import Location
from autoiso.rules import hosts, keys
from autoiso.rules.keys import Key
from autoiso.rules.rule import Origin, Rule
from autoiso.state import path_sets
from autoiso.state.tickets import Inputs

_ACCESS = {
    **dict.fromkeys((Key.READ, Key.BIND_READ), Access.READ),
    **dict.fromkeys((Key.WRITE, Key.BIND_WRITE), Access.WRITE),
    **dict.fromkeys((Key.DEVICES, Key.BIND_DEVICES), Access.DEVICE),
}
_CONSENTS = {"false": Consent.NEVER, "ask": Consent.ASK, "true": Consent.ALWAYS}
_UNITS = {"MB": 10**6, "GB": 10**9, "TB": 10**12, "h": 3600, "d": 86400}
# These tell of other projects, so even a built-in profile's count as a grant.
_GIVEN_AWAY = (Key.HOME_CACHES, Key.HOME_HISTORY)


class Merger:
    """Its fields become those of `Policy`. `base` is the folder where a layer's relative paths start."""

    def __init__(self, location: Location, inputs: Inputs) -> None:
        self.location = location
        self.inputs = inputs
        self.notices: list[str] = []
        self.only_project = False
        self.whole: dict[str, Origin] = {}
        self.grants: dict[str, Grant] = {}
        self.downgrades: dict[str, Origin] = {}
        self.pattern_lists: list[PatternList] = []
        self.internet: NetworkSwitch[str] = NetworkSwitch(True, switches.DEFAULT)
        self.local: NetworkSwitch[int] = NetworkSwitch(switches.ASK, switches.DEFAULT)
        self.publish: dict[int | str, Origin] = {}
        self.api_keys: dict[str, ApiKey] = {}
        self.credentials = dict.fromkeys(keys.CREDENTIALS, CredentialSwitch(Consent.ASK, switches.DEFAULT))
        self.env_defaults: set[str] = set()
        self.env_passed: dict[str, Origin] = {}
        self.env_set: dict[str, tuple[str, Origin]] = {}
        self.env_unset: dict[str, Origin] = {}
        self.home: dict[Key, list[str]] = {key: [] for key in keys.HOME_LISTS}
        self.home_env: dict[str, str] = {}
        self.home_additions: dict[tuple[Key, str], Origin] = {}
        self.programs: set[str] = set()
        self.shared_logins: dict[str, str] = {}
        self.checkpoints = CheckpointBudget()
        self.limits: dict[Key, Limit] = {}
        # The ceiling caps the paths and variables that the user's own files add, and not the built-in ones.
        self.users_own: set[str] = set()

    def apply(self, rules: list[Rule], base: str) -> None:
        """Applies a layer that the person wrote or approved."""
        # Within a layer, the tighter of two rules for one path wins.
        for rule in sorted(self._with_profiles(rules, set()), key=lambda rule: rule.key is Key.READ):
            if rule.key.section == "home" and not rule.is_built_in and rule.key is not Key.HOME_FOLDERS:
                self.home_additions[rule.key, str(rule.value)] = rule.origin()
            elif rule.key in _GIVEN_AWAY:
                self.home_additions[rule.key, ""] = rule.origin()
            self._apply(rule, base)

    def restrict(self, rules: list[Rule], base: str) -> None:
        """Applies a layer that may only take away."""
        for rule in self._with_profiles(rules, set()):
            if rule.key is Key.ALL_KEYS:
                self._cap_api_keys(list(self.api_keys), Consent.of(rule), rule)
            if rule.key is Key.API_KEY and rule.texts[1] in ("false", "ask"):
                self._cap_api_keys([rule.texts[0]], _CONSENTS[rule.texts[1]], rule)
            elif rule.key is Key.READ and (path := self._path(rule.text, base)):
                self.downgrades[path] = rule.origin()
            elif rule.key is Key.BIND_READ:
                self.downgrades[rule.texts[1]] = rule.origin()
            elif rule.key is Key.INTERNET:
                self.internet = self.internet.capped(switches.internet_of(rule), hosts.intersect)
            elif rule.key is Key.LOCAL:
                self.local = self.local.capped(switches.local_of(rule), switches.common_ports)
            elif rule.key in keys.CREDENTIALS and Consent.of(rule) < self.credentials[rule.key].value:
                self.credentials[rule.key] = CredentialSwitch(Consent.of(rule), rule.origin())
            elif rule.key in keys.ONLY_RESTRICTING:
                self._apply(rule, base)

    def finish(self) -> Policy:
        policy = Policy(
            project=self.location.project,
            whole=self.whole,
            grants=self.grants,
            downgrades=self.downgrades,
            pattern_lists=tuple(self.pattern_lists),
            internet=self.internet,
            local=self.local,
            publish=self.publish,
            api_keys=self.api_keys,
            credentials=self.credentials,
            env_defaults=frozenset(self.env_defaults),
            env_passed=self.env_passed,
            env_set=self.env_set,
            env_unset=self.env_unset,
            home={key: tuple(dict.fromkeys(listed)) for key, listed in self.home.items()},
            home_env=self.home_env,
            home_additions=self.home_additions,
            programs=frozenset(self.programs),
            shared_logins=self.shared_logins,
            checkpoints=self.checkpoints,
            limits=self.limits,
        )
        if self.only_project:
            policy = _only_project(policy)
        return policy.replace(downgrades=self._effective_downgrades(policy))

    def _effective_downgrades(self, policy: Policy) -> dict[str, Origin]:
        """One that lies in nothing writable changes nothing, and must not make open panes stale."""
        if not self.downgrades:
            return {}
        writable = {*policy.writable_folders(), self.location.common_git_dir or ""} - {""}
        writable |= set(map(paths.real, writable))
        return {
            path: origin
            for path, origin in self.downgrades.items()
            if not writable.isdisjoint([*paths.lineage(path), *paths.lineage(paths.real(path))])
        }

    def _with_profiles(self, rules: list[Rule], seen: set[str]) -> list[Rule]:
        """Profiles come first, so that the layer's own switches win."""
        used = []
        for rule in rules:
            if rule.key is Key.USE and rule.text not in seen:
                seen.add(rule.text)
                used += self._with_profiles(profiles.load(rule, self.inputs), seen)
        return used + [rule for rule in rules if rule.key is not Key.USE]

    def _apply(self, rule: Rule, base: str) -> None:
        key = rule.key
        match key:
            case Key.READ | Key.WRITE | Key.DEVICES:
                self._grant(rule, base)
            case Key.BIND_READ | Key.BIND_WRITE | Key.BIND_DEVICES:
                source, path = rule.texts
                self.grants[path] = Grant(path, _ACCESS[key], rule.origin(), "" if source == path else source, True)
            case Key.DENY | Key.PROTECT:
                self.pattern_lists.append(PatternList(rule, base, self.inputs))
            case Key.ONLY_PROJECT:
                self.only_project = True
            case Key.PROJECT:
                if os.path.dirname(rule.file) == base:
                    self.whole[base] = rule.origin()
            case Key.INTERNET:
                self.internet = self.internet.overridden(switches.internet_of(rule))
            case Key.LOCAL:
                self.local = self.local.overridden(switches.local_of(rule))
            case Key.PUBLISH:
                self.publish[rule.value if isinstance(rule.value, str) else rule.port] = rule.origin()
            case Key.GIT | Key.GH | Key.SSH_AGENT | Key.GPG_AGENT | Key.ALL_KEYS:
                self.credentials[key] = CredentialSwitch(Consent.of(rule), rule.origin())
            case Key.API_KEY:
                self._add_api_key(rule)
            case Key.ENV_PASS:
                self.env_passed[rule.text] = rule.origin()
            case Key.ENV_SET:
                name, value = rule.texts
                self.env_set[name] = (value, rule.origin())
            case Key.ENV_UNSET:
                self.env_unset[rule.text] = rule.origin()
            case (
                Key.HOME_DOTFILES
                | Key.HOME_TOOLS
                | Key.HOME_COMMANDS
                | Key.HOME_SEED
                | Key.HOME_APPROVALS
                | Key.HOME_CONVERSATIONS
                | Key.HOME_CACHES
                | Key.HOME_HISTORY
                | Key.HOME_FOLDERS
                | Key.HOME_PATH
            ):
                if path := self._path(rule.text, base):
                    if (key in _GIVEN_AWAY or not rule.is_built_in) and path not in self.home[key]:
                        self.users_own.add(path)
                    self.home[key].append(path)
            case Key.HOME_ENV:
                self.env_defaults.add(rule.text)
                if not rule.is_built_in:
                    self.users_own.add(rule.text)
            case Key.HOME_SET:
                name, spelled = rule.texts
                if path := self._path(spelled, base):
                    self.home_env[name] = path
            case Key.HOME_PROGRAMS:
                self.programs.add(rule.text)
            case Key.HOME_LOGINS:
                self._share_login(rule, base)
            case Key.MEMORY | Key.PROCESSES | Key.CPU:
                if key not in self.limits or _amount(rule) < self.limits[key].most:
                    self.limits[key] = Limit(_amount(rule), rule.origin())
            case Key.CHECKPOINT_SIZE:
                self.checkpoints = self.checkpoints._replace(size=_amount(rule))
            case Key.CHECKPOINT_AGE:
                self.checkpoints = self.checkpoints._replace(seconds=int(rule.text[:-1]) * _UNITS[rule.text[-1]])
            case Key.CHECKPOINTS_OFF:
                if (folder := self._path(rule.text, base)) and paths.is_within(
                    self.location.project, paths.real(folder)
                ):
                    self.checkpoints = self.checkpoints._replace(is_on=False)
            case Key.USE | Key.REQUIRE | Key.BYPASS_WINDOW | Key.BYPASS_OFF | Key.BYPASS_PANE | Key.BYPASS_OUTSIDE:
                pass  # A profile has been replaced by its rules, and the others count only outside a sandbox.
            case _:
                assert_never(key)

    def _grant(self, rule: Rule, base: str) -> None:
        try:
            path = expand.absolute(rule.text, base, self.inputs)
        except expand.Unset as unset:
            if not rule.is_built_in:
                self.notices.append(f"{rule.origin()}: ${unset} is not set, so {rule.text} is left out")
        else:
            self.grants[path] = Grant(path, _ACCESS[rule.key], rule.origin(), optional=rule.is_built_in)

    def _add_api_key(self, rule: Rule) -> None:
        name, allow, listed, *command = rule.texts
        outer = self.api_keys.get(name, ApiKey((), None, (), rule.origin()))
        named = tuple(listed.lower().split()) or outer.hosts
        if not named and name not in providers.BUILT_IN and allow != "false":
            raise Refusal(f"{rule.origin()}: keys.{name} names no host", 'Add hosts = ["api.example.com"] to it.')
        self.api_keys[name] = ApiKey(
            named, _CONSENTS.get(allow, outer.consent), tuple(command) or outer.command, rule.origin()
        )

    def _cap_api_keys(self, names: list[str], most: Consent, rule: Rule) -> None:
        for name in names:
            known = self.api_keys.get(name, ApiKey((), None, (), rule.origin()))
            if most < (self.credentials[Key.ALL_KEYS].value if known.consent is None else known.consent):
                self.api_keys[name] = known._replace(consent=most, origin=rule.origin())

    def _share_login(self, rule: Rule, base: str) -> None:
        agent = os.path.basename(rule.file).removeprefix("profile ").removesuffix(".toml")
        self.inputs.stamp(path_sets.SHARED_LOGINS.file(agent))
        if agent in path_sets.SHARED_LOGINS and (path := self._path(rule.text, base)):
            self.shared_logins[path] = agent

    def _path(self, spelled: str, base: str) -> str:
        """Returns "" if it names a variable that is not set."""
        try:
            return expand.absolute(spelled, base, self.inputs)
        except expand.Unset:
            return ""


def _amount(rule: Rule) -> int:
    if isinstance(rule.value, int):
        return rule.value * (100 if rule.key is Key.CPU else 1)
    return int(rule.text[:-1]) if rule.key is Key.CPU else int(rule.text[:-2]) * _UNITS[rule.text[-2:]]


def _only_project(policy: Policy) -> Policy:
    grants = {
        path: grant if policy.is_in_project(grant.source or path) else grant._replace(access=Access.READ)
        for path, grant in policy.grants.items()
        if grant.access is not Access.DEVICE
    }
    home = {**policy.home, **dict.fromkeys(_GIVEN_AWAY, ())}
    additions = {each: origin for each, origin in policy.home_additions.items() if each[0] not in _GIVEN_AWAY}
    return policy.replace(grants=grants, shared_logins={}, publish={}, home=home, home_additions=additions)
