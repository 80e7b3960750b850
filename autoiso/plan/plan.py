"""Everything that is decided before a sandbox starts."""

import os
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import system
from autoiso.bubblewrap.view import Ambient, Kind, Mount, View
from autoiso.home.contents import Contents, Update
from autoiso.plan import grants, home
from autoiso.policy import patterns
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Policy
from autoiso.policy.patterns import Action, Pattern
from autoiso.project import links, once_writable
from autoiso.project.resolve import Location
from autoiso.state import path_sets


class Plan(NamedTuple):
    evaluation: Evaluation
    location: Location
    policy: Policy
    view: View
    home_owner: str  # The sandbox has this project's private home.
    home: Contents
    home_update: Update | None
    hidden: dict[str, str]  # No grant uncovers these host paths. Each has its reason.
    frozen: dict[str, str]  # No grant makes these host paths writable.
    env: dict[str, str]
    notices: list[str]
    home_key: str = ""  # By this, `contents.recall` tells whether the real home has changed since.

    @property
    def granted_roots(self) -> GrantedRoots:
        return GrantedRoots(self.view, self.location.project)

    def writable_roots(self) -> list[str]:
        writable = {m.source for m in self.view.host_mounts if m.kind == Kind.WRITABLE and os.path.isdir(m.source)}
        return sorted(folder for folder in writable if not paths.is_within(folder, "/dev"))

    def rules_at(self, path: str, is_folder: bool, root: str) -> dict[Action, Pattern]:
        """The entries that cover this very path. The guard's search and `decide` both rest on this."""
        found: dict[Action, Pattern] = {}
        for each in self.policy.pattern_lists:
            if each.action not in found and (pattern := each.match(path, is_folder, root)):
                found[each.action] = pattern
        return found

    def denies(self, path: str) -> bool:
        return bool(self.policy.pattern_lists and self.rule_for(patterns.DENY, path)) or path in self.hidden

    def may_deny_within(self, folder: str) -> bool:
        lists = [each for each in self.policy.pattern_lists if each.action is patterns.DENY]
        searched = [paths.real(pattern.folder) for each in lists for pattern in each.searches() if pattern.folder]
        holds_one = any(paths.is_within(path, folder) for path in (*map(paths.real, self.hidden), *searched))
        return holds_one or any(paths.is_within(folder, top) for top in searched)

    def search_tops(self, searches: list[Pattern]) -> list[str]:
        """The host's folders below which these patterns could match something that the sandbox sees."""
        tops = set(self.granted_roots) if any(not pattern.folder for pattern in searches) else set()
        for folder in {paths.real(pattern.folder) for pattern in searches if pattern.folder}:
            tops.update(mount.source + inside[len(mount.path) :] for mount, inside in self.view.showings(folder))
        return [top for top in tops if tops.isdisjoint(paths.lineage(top)[1:])]

    def rule_for(self, action: Action, path: str) -> Pattern | None:
        """The `deny` or `protect` entry that covers a real host path."""
        roots = self.granted_roots
        for step in reversed(paths.lineage(path)):
            if os.path.basename(step) == ".git":
                roots = GrantedRoots(View(), "")  # Names are not searched for in there.
            if found := self.rules_at(step, os.path.isdir(step), roots.root_for(step)).get(action):
                return found
        return None


class GrantedRoots(frozenset[str]):
    """The project and the grants: where a pattern without a folder applies."""

    project: str

    def __new__(cls, view: View, project: str) -> GrantedRoots:
        granted = (m for m in view.by_path.values() if m.kind in (Kind.READ_ONLY, Kind.WRITABLE))
        roots = super().__new__(cls, (m.source for m in granted if not isinstance(m.origin, Ambient)))
        roots.project = project
        return roots

    def root_for(self, path: str) -> str:
        """The folder from which such a pattern sees `path`, or "". A grant's own name counts; a project's does not."""
        root = next((folder for folder in reversed(paths.lineage(path)) if folder in self), "")
        if root == self.project or not root:
            return root if root != path else ""
        return os.path.dirname(root)


def make_plan(evaluation: Evaluation) -> Plan:
    location, policy = evaluation.location, evaluation.policy
    view = View()
    system.add_system(view)
    home.add_private_folders(view, location)
    notices = grants.add_project(view, location) + grants.add_grants(view, policy, evaluation.inputs)
    notices += grants.git_notices(view, location.project)
    for mount in list(view.by_path.values()):
        if mount.kind in (Kind.READ_ONLY, Kind.WRITABLE):
            view.seal_parents(mount.path)
    system.add_code(view)
    runtime = _runtime_folder()
    view.by_path.setdefault(runtime, Mount(Kind.SCRATCH, runtime, "the sandbox's own"))
    env = {name: value for name, (value, _) in policy.env_set.items()}
    # Links from a cache cannot cross mounts, and uv would warn of that at each install.
    env = {"HOME": paths.home(), "UV_LINK_MODE": "copy", "XDG_RUNTIME_DIR": runtime, **policy.home_env, **env}
    env |= {"ISOLATE_ENV": location.project or paths.home(), "PROMPT_ENV_INDICATOR": "isolated"}
    owner = home.owner_of(location)
    plan = Plan(
        evaluation, location, policy, view, owner, Contents.empty(), None, _hidden(policy), _frozen(), env, notices
    )
    guard_plain_paths(plan)
    contents, update, key = home.add_user_files(view, policy, owner, plan.denies, plan.may_deny_within)
    return plan._replace(home=contents, home_update=update, home_key=key, notices=notices + contents.notices)


def guard_plain_paths(plan: Plan) -> None:
    for each in plan.policy.pattern_lists:
        guarded = plan.hidden if each.action is patterns.DENY else plan.frozen
        guarded.update(dict.fromkeys(each.plain_paths(), ""))


def _runtime_folder() -> str:
    host = os.environ.get("XDG_RUNTIME_DIR", "")
    return os.path.normpath(host) if host.startswith(("/run/user/", "/tmp/")) else f"/run/user/{os.getuid()}"


def _own_folder(path: str) -> str:
    trail = links.follow(path)
    if link := trail.planted_link():
        hint = "Replace the link with a real folder, outside every project.\n" + once_writable.way_back(link)
        raise Refusal(f"{path} leads through the link {link}, which a sandbox could have planted", hint)
    return trail.real


def _hidden(policy: Policy) -> dict[str, str]:
    hidden = {_own_folder(folder): "autoiso's state" for folder in (paths.state_dir(), paths.runtime_dir())}
    for folder in {"/tmp", os.environ.get("TMUX_TMPDIR") or "/tmp"}:
        hidden[paths.real(f"{folder}/tmux-{os.getuid()}")] = "tmux's sockets"
    hidden |= {path: "a daemon's socket" for path in system.DAEMON_SOCKETS if path not in policy.grants}
    for path in path_sets.RENAMED.members():
        if os.path.lexists(path):
            hidden[path] = "a denied file under a new name, until `autoiso trust`"
        elif os.path.isdir(os.path.dirname(path)):  # Otherwise its project may have moved, and will take this along.
            path_sets.RENAMED.discard(path)
    if os.getuid() == 0:
        hidden |= dict.fromkeys(system.root_secrets(), "readable only by root")
    return hidden


def _frozen() -> dict[str, str]:
    config = _own_folder(paths.config_dir())
    settings = [
        config,
        f"{config}/config.toml",
        f"{config}/profiles",
        paths.shims_dir(),
        os.path.dirname(paths.ADMIN_POLICY),
    ]
    frozen = dict.fromkeys(settings, "autoiso's config")
    frozen |= dict.fromkeys((f"{config}/profiles/{name}" for name in files.names(f"{config}/profiles")), "a profile")
    return frozen | dict.fromkeys(system.code_paths(), "autoiso's code")
