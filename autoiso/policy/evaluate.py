"""The policy for a request: defaults, the user's config, markers from outer to inner, flags."""

import os
import time
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Flags
from autoiso.policy import bash_options, ceiling, inheritance, ratchet
from autoiso.policy.merge import Merger
from autoiso.policy.model import Policy
from autoiso.project import admin, links, repository, resolve, wrapped
from autoiso.project.resolve import Location
from autoiso.rules import schema
from autoiso.rules.keys import Key
from autoiso.rules.parse import parse
from autoiso.rules.rule import Rule
from autoiso.state import approvals, path_sets, personal_grants
from autoiso.state.approvals import Record
from autoiso.state.tickets import Inputs, code_stamp
lazy from autoiso.policy import bash_script, permissions

PERSONAL = "autoiso allow"  # This is the origin of a personal grant.


class Marker(NamedTuple):
    path: str
    content: bytes | None  # It is None if the file has disappeared.
    rules: list[Rule]
    stored: Record
    record: Record  # This is `stored` after the ratchet has seen `rules`.
    marks: bool  # It is False for the one that $ISOLATE_EXTRA_CONFIG names.

    @property
    def is_bash(self) -> bool:
        return bash_options.is_bash(self.content or b"")

    @property
    def granted(self) -> list[Rule]:
        """The rules that apply in full. A script has rules only once it is approved."""
        return self.rules if self.is_bash else list(self.record.approved)

    def save(self) -> None:
        if self.marks:
            approvals.save(self.path, self.record)
        else:
            approvals.share(self.path, self.record)

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    def as_approved(self) -> Marker:
        if self.is_bash:
            approval = approvals.approval([], paths.digest(self.content or b""))
            return self._replace(record=ratchet.after_seeing(approval, self.rules))
        return self._replace(record=approvals.approval(self.rules))

    def with_approved_items(
        self, content: bytes, rules: list[Rule], items: dict[Key, list[str]], in_force: tuple[str, ...]
    ) -> Marker:
        """The marker after the person added `items`. Whatever else waits for approval goes on waiting.

        `in_force` are the hosts that the policy lists.
        """
        added = [rule for rule in rules if rule.value in items.get(rule.key, ())]
        approved, held = self.record.approved, self.record.held
        for rule in (rule for rule in rules if rule.key == Key.INTERNET and rule.key in items):
            wanted = {*items[rule.key], *in_force}
            added.append(rule._replace(value=tuple(host for host in rule.texts if host in wanted)))
            approved, held = (tuple(r for r in each if r.key != rule.key) for each in (approved, held))
        record = Record((*approved, *added), held, "", time.time_ns())
        return self._replace(content=content, rules=rules, record=ratchet.after_seeing(record, rules))


class Evaluation:
    """Reads everything once. Nothing is stored until `remember` is called."""

    def __init__(self, location: Location, flags: Flags, reviewing: bool = False) -> None:
        """`reviewing` accepts what `autoiso trust` is there to mend: a damaged record, an unapproved script."""
        self.location = location
        self.inputs = Inputs()
        self._rule_notices: list[str] = []
        self.given_flags = flags
        self.flags = [_flag_rule(option, value) for option, value in flags if option != "deny"]
        if denied := tuple(value.replace("$", "$$") for option, value in flags if option == "deny"):
            self.flags.append(Rule(Key.DENY, denied, "--deny"))
        config = f"{paths.config_dir()}/config.toml"
        self.config = parse(self.inputs.read(config) or b"", config, schema.CONFIG)
        self.ceiling = admin.parse(self.inputs.read(paths.ADMIN_POLICY) or b"")
        self.markers = [self._read_marker(path, reviewing) for path in location.markers + self._extra_marker()]
        self.main_checkout = repository.main_checkout(location.project) if location.project else ""
        of_main = resolve.folders_with_markers(self.main_checkout) if self.main_checkout else []
        self.inherited = [self._read_marker(os.path.join(folder, paths.MARKER), reviewing) for folder in of_main]
        if self.main_checkout:
            self.inputs.read(os.path.join(self.main_checkout, paths.MARKER))  # It may appear later.
        self.personal = self._personal_rules()
        self.wrapped_programs = self._wrapped_programs()
        try:
            self.policy = self.merge(self.markers)
        except Refusal:
            if not reviewing:
                raise
            # A remembered rule may name a profile or a variable that is gone. A marker's own fault comes up again.
            self.merge([marker.as_approved() for marker in self.markers])
            self.policy = self.merge([])

    def merge(self, markers: list[Marker], capped: bool = True) -> Policy:
        merger = Merger(self.location, self.inputs)
        merger.apply([Rule(Key.USE, "default", "built in")], paths.home())
        merger.programs.update(files.names(paths.shims_dir()))
        merger.apply(self.config, paths.home())
        for marker in markers:
            merger.apply(marker.granted, marker.folder)
        merger.apply(self.personal, "/")
        for marker in markers:
            merger.restrict(list(marker.record.held), marker.folder)
        self._inherit(merger)
        merger.apply(self.flags, self.location.cwd)
        if markers is self.markers:
            self._rule_notices = merger.notices
        return ceiling.finish_under(merger, self.ceiling) if capped and self.ceiling else merger.finish()

    def _inherit(self, merger: Merger) -> None:
        project, main = self.location.project, self.main_checkout
        for index, marker in enumerate(self.inherited):
            inner = [*each.granted for each in self.inherited[index + 1 :]]
            rules = [*inheritance.without_overridden(marker.granted, inner), *marker.record.held]
            merger.restrict(inheritance.for_worktree(rules, marker.folder, main), project)
            if marker.folder == main:
                merger.restrict(rules, project)
            elif marker.folder not in self.location.marked:
                merger.restrict(rules, marker.folder)

    def _personal_rules(self) -> list[Rule]:
        """A worktree has those of its main checkout too, once that checkout names it."""
        rules = []
        for project in [*([self.main_checkout] if self.location.common_git_dir else []), self.location.project]:
            self.inputs.stamp(file := personal_grants.file_of(project))
            rules += [rule._replace(file=PERSONAL, lines=()) for rule in parse(files.read(file) or b"", file)]
        return rules

    def with_policy(self, policy: Policy) -> Evaluation:
        changed = object.__new__(Evaluation)
        vars(changed).update(vars(self), policy=policy)
        return changed

    def sandbox_id(self) -> str:
        """It is equal for two requests that one sandbox can serve."""
        # A grant that was missing, or a wrapped program's new version, needs new mounts.
        missing = [path for path, grant in self.policy.grants.items() if not os.path.exists(grant.source or path)]
        parts = [code_stamp(), paths.home(), self.location.tree_identity(), self.policy.identity()]
        return paths.digest("\0".join([*parts, *missing, *self.wrapped_programs]))

    def is_required(self, marker: Marker) -> bool:
        """Whether the administrator's policy stands in for a marker that never was."""
        return marker.content is None and not resolve.is_marked(marker.folder)

    def has_unapproved_changes(self) -> bool:
        return any(marker.granted != marker.rules or marker.record.held for marker in self.markers)

    def notices(self) -> list[str]:
        notices = [
            f"{paths.shorten(marker.path)} is gone, but stays in force until you run `autoiso forget`"
            if marker.folder in path_sets.MARKED
            else f"{paths.shorten(marker.path)} is gone; this copy stays isolated, but has none of its rules"
            for marker in self.markers
            if marker.content is None and not self.is_required(marker)
        ]
        if self.has_unapproved_changes():
            trusted = self.merge([marker.as_approved() for marker in self.markers])
            notices += permissions.describe_waiting(self.policy, trusted)
        return notices + self._rule_notices

    def remember(self) -> None:
        """Turn the ratchet. The caller holds `approvals.lock()` from before the markers were read."""
        for marker in self.markers:
            if marker.record != marker.stored:
                marker.save()
                self.inputs.stamp(approvals.record_file(marker.path))
            if marker.marks and marker.content is not None:
                path_sets.MARKED.add(marker.folder)

    def _read_marker(self, path: str, reviewing: bool) -> Marker:
        content = self.inputs.read(path)
        try:
            stored = baseline = self._load(path)
            if twin := main_checkout_twin(path, self.location):
                shared = self._load(twin)
                if shared.approved_at > stored.approved_at:
                    baseline = shared
        except approvals.Damaged:
            if not reviewing:
                raise
            stored = baseline = Record()
        marker = Marker(path, content, [], stored, baseline, path in self.location.markers)
        if not marker.is_bash:
            rules = parse(content or b"", path)
            return marker._replace(rules=rules, record=ratchet.after_seeing(baseline._replace(digest=""), rules))
        if baseline.digest == paths.digest(content or b""):
            return self.with_script_run(marker)
        if reviewing:
            return marker
        hint = "Read it and approve it with `autoiso trust`."
        raise Refusal(f"{path}: is a bash marker, which is run only once approved", hint)

    def with_script_run(self, marker: Marker) -> Marker:
        """What a script appends depends on the environment, so only its restrictions are stored."""
        rules = bash_script.evaluate(marker.path, marker.content or b"", self.inputs)
        return marker._replace(rules=rules, record=ratchet.after_seeing(marker.record, rules))

    def _extra_marker(self) -> list[str]:
        named = self.inputs.variable("ISOLATE_EXTRA_CONFIG")
        path = links.in_real_folder(os.path.join(self.location.cwd, named)) if named else None
        if path is None or path in self.location.markers:
            return []
        if not files.exists(path):
            raise Refusal(f"{path}: $ISOLATE_EXTRA_CONFIG names it, but it does not exist", "Unset the variable.")
        return [path]

    def _wrapped_programs(self) -> list[str]:
        self.inputs.stamp(paths.shims_dir())
        found = [path for path in map(wrapped.find, files.names(paths.shims_dir())) if path]
        for path in found:
            self.inputs.stamp(path)
        return [paths.real(path) for path in found]

    def _load(self, marker: str) -> Record:
        self.inputs.stamp(approvals.record_file(marker))
        return approvals.load(marker)


def main_checkout_twin(marker: str, location: Location) -> str | None:
    """Where a linked worktree's marker lies in the repository's main checkout."""
    common = location.common_git_dir
    if not common or not paths.is_within(marker, location.project):
        return None
    return common.removesuffix("/.git") + marker[len(location.project) :]


def approve(marker: Marker, location: Location) -> None:
    marker.save()
    twin = main_checkout_twin(marker.path, location)
    # A bare repository has no checkout, but its worktrees share a record all the same.
    if twin and files.read(twin) in (marker.content, None):
        approvals.share(twin, marker.record)


def _flag_rule(option: str, value: str) -> Rule:
    if option == "use":
        return Rule(Key.USE, value, "--use")
    # The shell has expanded what it should; `--read=~/x` is the one form that it leaves alone.
    return Rule(Key(f"files.{option}"), value.replace("$", "$$"), f"--{option}")
