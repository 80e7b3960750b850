"""The part of a new policy that a running sandbox can take on, and the mounts that this adds and removes."""

import os
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base import paths
from autoiso.bubblewrap.view import HOST_KINDS, Ambient, Kind, Mount, View
from autoiso.plan import grants
from autoiso.plan.plan import Plan, guard_plain_paths
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Access, Consent, Grant, Policy
from autoiso.rules.rule import Origin

_OF_THE_HOME = (Ambient.TOOLCHAIN, Ambient.DOTFILE)


class Change(NamedTuple):
    plan: Plan
    added: list[Mount]  # Parents come first.
    removed: list[Mount]
    # A program keeps a file that it has open, and a copy in the private home stays, so only a restart takes those.
    is_complete: bool


def attainable(running: Policy, wanted: Policy) -> Policy:
    """The firewall, the variables and the sockets that lead to credentials are fixed when a sandbox starts."""
    known = {each.identity() for each in running.pattern_lists}
    lists = (*running.pattern_lists, *(each for each in wanted.pattern_lists if each.identity() not in known))
    both_list_hosts = running.internet.value is not True and wanted.internet.value is not True
    both_list_ports = all(each.local.value is False or each.local.listed for each in (running, wanted))
    return running.replace(
        grants=wanted.grants,
        downgrades=wanted.downgrades,
        pattern_lists=lists,
        publish=wanted.publish,
        internet=wanted.internet if both_list_hosts else running.internet,
        local=wanted.local if both_list_ports else running.local,
        api_keys=wanted.api_keys,
        credentials={
            key: switch if switch.value is Consent.NEVER else wanted.credentials[key]
            for key, switch in running.credentials.items()
        },
    )


def granted_once(path: str, access: str) -> Grant:
    return Grant(path, Access(access), Origin("autoiso allow --once"))


def with_once(policy: Policy, once: dict[str, Grant]) -> Policy:
    lasting = policy.grants
    extra = {path: each for path, each in once.items() if path not in lasting or lasting[path].access is Access.READ}
    return policy.replace(grants={**lasting, **extra})


def change(old: Plan, evaluation: Evaluation, once: dict[str, Grant]) -> Change:
    """`evaluation` has an attainable policy."""
    policy = with_once(evaluation.policy, once)
    view = _view_for(old, policy, evaluation)
    plan = old._replace(
        evaluation=evaluation.with_policy(policy),
        policy=policy,
        view=view,
        hidden={**old.hidden},
        frozen={**old.frozen},
    )
    guard_plain_paths(plan)
    before, after = ({each.path: each for each in shown.mounts()} for shown in (old.view, view))
    added = [each for path, each in after.items() if not _is_same(before.get(path), each)]
    is_covered = _lies_below(added)
    removed = [each for path, each in before.items() if path not in after and each.kind in HOST_KINDS]
    lost = [each for each in before.values() if each.kind in HOST_KINDS and _has_lost_rights(each, view)]
    hides_a_copy = any(plan.denies(path) and not old.denies(path) for path in old.home.entered)
    return Change(plan, added, [each for each in removed if not is_covered(each.path)], not lost and not hides_a_copy)


def _view_for(old: Plan, policy: Policy, evaluation: Evaluation) -> View:
    withdrawn = {paths.real(path) for path in {*old.policy.grants, *old.policy.downgrades}}
    view = View()
    for mount in old.view.by_path.values():
        if not (mount.path in withdrawn and mount.kind in HOST_KINDS and not isinstance(mount.origin, Ambient)):
            view.add(mount)
    grants.add_project(view, old.location)
    grants.add_grants(view, policy, evaluation.inputs)
    granted = [mount for mount in view.by_path.values() if mount.kind in HOST_KINDS]
    new = [mount for mount in granted if not _is_same(old.view.by_path.get(mount.path), mount)]
    is_covered = _lies_below(new)
    for mount in list(view.by_path.values()):
        if is_covered(mount.path) and (mount.kind == Kind.PARENTS or mount.origin in _OF_THE_HOME):
            del view.by_path[mount.path]
    for mount in new:
        if mount.kind != Kind.DEVICE:
            view.seal_parents(mount.path)
    return view


def _is_same(old: Mount | None, new: Mount) -> bool:
    is_replaced = old and old.status and new.status and not os.path.samestat(old.status, new.status)
    return old is not None and (old.kind, old.source) == (new.kind, new.source) and not is_replaced


def _lies_below(mounts: list[Mount]) -> Callable[[str], bool]:
    tops = {mount.path for mount in mounts if mount.kind in HOST_KINDS}
    return lambda path: not tops.isdisjoint(paths.lineage(path)[1:])


def _has_lost_rights(mount: Mount, view: View) -> bool:
    now = view.at(mount.path)
    return now.kind not in HOST_KINDS or (mount.kind != Kind.READ_ONLY and now.kind == Kind.READ_ONLY)
