"""The private home, and what comes into it from the real one."""

import os
from collections.abc import Callable

from autoiso.base import paths
from autoiso.base.cache import Cache
from autoiso.base.errors import Refusal
from autoiso.bubblewrap.view import Kind, Mount, View
from autoiso.home import contents, keyrings
from autoiso.home.contents import Contents, Update
from autoiso.policy.model import Policy
from autoiso.project import links
from autoiso.project.resolve import Location
from autoiso.state import path_sets
from autoiso.state.tickets import code_stamp, stamp_of
lazy from autoiso.home.choosing import Chooser
lazy from autoiso.home.layout import Layout

# These hold a path that changes from pane to pane, and name nothing that comes along.
_PASSING = ("PWD", "OLDPWD", "_", "TMUX", "SSH_AUTH_SOCK", "SSH_TTY", "GPG_TTY", "GNOME_TERMINAL_SCREEN", "HOME")


def owner_of(location: Location) -> str:
    """The worktrees of a repository share its main checkout's home, unless one has had its own before."""
    if location.common_git_dir and not os.path.isdir(f"{paths.project_dir(location.project)}/home"):
        return location.common_git_dir.removesuffix("/.git")
    return location.project


def add_private_folders(view: View, location: Location) -> None:
    if paths.home() == "/":
        raise Refusal("the home folder is /, which a sandbox cannot replace", "Set HOME to a folder of your own.")
    view.add(Mount(Kind.PRIVATE, paths.home(), "the private home", f"{paths.project_dir(owner_of(location))}/home"))
    view.add_links(links.follow(os.environ.get("HOME", "/")), "the private home")
    view.add(Mount(Kind.PRIVATE, "/var/tmp", "the project's own", f"{paths.project_dir(location.project)}/var-tmp"))


def _path_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value.startswith("/") and name not in _PASSING}


def add_user_files(
    view: View, policy: Policy, owner: str, is_denied: Callable[[str], bool], may_deny_within: Callable[[str], bool]
) -> tuple[Contents, Update | None, str]:
    """There is no update if the private home already has everything."""
    mounts = sorted(mount[:4] for mount in view.by_path.values())
    facts = (code_stamp(), policy.identity(), sorted(_path_variables().items()), keyrings.has_ssh_agent(policy))
    trust = (stamp_of(path_sets.WRITABLE.folder), stamp_of(path_sets.RENAMED.folder))
    key = paths.digest(repr((mounts, facts, trust)))
    found, update = contents.recall(key, owner), None
    if found is None:
        cache = Cache("settings", code_stamp(), paths.cache_dir())
        chooser = Chooser(policy, view, is_denied, cache)
        found, update = Layout(chooser.choose(), policy, owner, cache).make(key, may_deny_within, chooser.notices)
        os.close(chooser.selection.root.fd)
        cache.save()
    for kind, path, origin, source in found.mounts:
        trail = links.follow(source) if kind == Kind.READ_ONLY else None
        if trail is None or (trail.status and not trail.links):
            view.add(Mount(Kind(kind), path, origin, source, trail and trail.status))
    return found, update, key


def variables_that_enter(view: View, found: Contents) -> list[str]:
    """A variable that only names something which came along is needed to find it, and holds no secret."""

    def has_entered(path: str) -> bool:
        return path in found.entered or path in found.installations or view.at(path).kind == Kind.LAYERED

    return [name for name, value in _path_variables().items() if ":" not in value and has_entered(paths.real(value))]
