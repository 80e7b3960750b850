"""The policy for a request: defaults, the user's config, markers from outer to inner, flags."""

import os
import time
from typing import Any, NamedTuple

from autoiso import files, paths, records
from autoiso.errors import unsupported_policy
from autoiso.launch.ticket import Flags, Inputs
from autoiso.policy import schema, trust
from autoiso.policy.merge import Merger
from autoiso.policy.model import Policy
from autoiso.policy.parse import parse
from autoiso.policy.rules import Rule
from autoiso.policy.trust import Record
from autoiso.resolve import Location


class Marker(NamedTuple):
    path: str
    content: bytes | None  # None: it has disappeared
    rules: list[Rule]
    stored: Record
    record: Record  # `stored` after the ratchet has seen `rules`

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    def as_approved(self) -> "Marker":
        return self._replace(record=trust.approval(self.rules, self.content or b""))

    def with_approved_items(self, content: bytes, rules: list[Rule], items: dict[str, list[Any]]) -> "Marker":
        """After the person added `items`. Whatever else waits for approval goes on waiting."""
        added = [rule for rule in rules if rule.value in items.get(rule.key, ())]
        record = self.record._replace(approved=(*self.record.approved, *added), approved_at=time.time_ns())
        return self._replace(content=content, rules=rules, record=record.after_seeing(rules))


class Evaluation:
    """Reads everything once. Nothing is stored until `remember` is called."""

    def __init__(self, location: Location, flags: Flags, repair: bool = False) -> None:
        self.location = location
        self.inputs = Inputs()
        self.flags = [_flag_rule(option, value) for option, value in flags]
        config = f"{paths.config_dir()}/config.toml"
        self.config = parse(self.inputs.read(config) or b"", config, schema.PROFILE_KEYS)
        if self.inputs.read(paths.ADMIN_POLICY) is not None:
            raise unsupported_policy(f"this version cannot enforce {paths.ADMIN_POLICY}", "Upgrade autoiso.")
        self.markers = [self._read_marker(path, repair) for path in location.markers]
        self.policy = self.merge(self.markers)

    def merge(self, markers: list[Marker]) -> Policy:
        merger = Merger(self.location.project, self.inputs)
        merger.apply([Rule("use", "default", "built in")], paths.home())
        merger.apply(self.config, paths.home())
        for marker in markers:
            merger.apply(list(marker.record.approved), marker.folder)
        for marker in markers:
            merger.restrict(list(marker.record.held), marker.folder)
        merger.apply(self.flags, self.location.cwd)
        return merger.policy

    def if_trusted(self) -> Policy:
        if all(m.record.approved == tuple(m.rules) and not m.record.held for m in self.markers):
            return self.policy
        return self.merge([marker.as_approved() for marker in self.markers])

    def notices(self) -> list[str]:
        notices = [
            f"{paths.shorten(marker.path)} is gone, but stays in force until you run `autoiso forget`"
            for marker in self.markers
            if marker.content is None
        ]
        now, trusted = self.policy.permissions(), self.if_trusted().permissions()
        if waiting := [line for line in trusted if line not in now]:
            notices.append(f"started without {_summary(waiting)}; review it with `autoiso trust`")
        elif lingering := [line for line in now if line not in trusted]:
            notices.append(f"still in force until `autoiso trust`: {_summary(lingering)}")
        return notices + self.policy.notices

    def remember(self) -> None:
        """Turn the ratchet. The caller holds `trust.lock()` from before the markers were read."""
        for marker in self.markers:
            if marker.record != marker.stored:
                trust.save(marker.path, marker.record)
                self.inputs.stamp(trust.record_file(marker.path))
            records.MARKED.add(marker.folder)

    def _read_marker(self, path: str, repair: bool) -> Marker:
        content = self.inputs.read(path)
        rules = parse(content or b"", path)
        try:
            stored = baseline = self._load(path)
            if twin := main_checkout_twin(path, self.location):
                shared = self._load(twin)
                if shared.approved_at > stored.approved_at:
                    baseline = shared
        except trust.Damaged:
            if not repair:
                raise
            stored = baseline = Record()
        return Marker(path, content, rules, stored, baseline.after_seeing(rules))

    def _load(self, marker: str) -> Record:
        self.inputs.stamp(trust.record_file(marker))
        return trust.load(marker)


def main_checkout_twin(marker: str, location: Location) -> str | None:
    """Where a linked worktree's marker lies in the repository's main checkout."""
    common = location.common_git_dir
    if not common or not paths.is_within(marker, location.project):
        return None
    return common.removesuffix("/.git") + marker[len(location.project) :]


def approve(marker: Marker, location: Location) -> None:
    trust.save(marker.path, marker.record)
    twin = main_checkout_twin(marker.path, location)
    # A bare repository has no checkout, but its worktrees share a record all the same.
    if twin and files.read(twin) in (marker.content, None):
        trust.share(twin, marker.record)


def _flag_rule(option: str, value: str) -> Rule:
    if option == "use":
        return Rule("use", value, "--use")
    if option == "deny":
        raise unsupported_policy("this version cannot enforce --deny", "Remove the option.")
    # The shell has expanded what it should; `--read=~/x` is the one form that it leaves alone.
    return Rule(f"files.{option}", value.replace("$", "$$"), f"--{option}")


def _summary(lines: list[str]) -> str:
    more = f" and {len(lines) - 2} more" if len(lines) > 2 else ""
    return ", ".join(f'"{line[:100]}"' for line in lines[:2]) + more
