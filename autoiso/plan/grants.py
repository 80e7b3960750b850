"""The project, and what the policy grants beyond it."""

import os
import stat
from contextlib import suppress

from autoiso.base import paths
from autoiso.base.errors import Refusal, unsupported_policy
from autoiso.bubblewrap.view import Kind, Mount, View
from autoiso.home import private_data
from autoiso.policy.model import Access, Grant, Policy
from autoiso.project import links, once_writable, repository
from autoiso.project.resolve import Location
from autoiso.state.tickets import Inputs

_KINDS = {Access.READ: Kind.READ_ONLY, Access.WRITE: Kind.WRITABLE, Access.DEVICE: Kind.DEVICE}
_SANDBOX_OWN = ("/", "/dev", "/dev/pts", "/run", "/tmp")
_WAYS_OUT = {
    "docker.sock": "control of the host, through Docker",
    "podman.sock": "control of the host, through Podman",
    "containerd.sock": "control of the host, through containerd",
    "_interop": "the power to start Windows programs",
    "/WSL": "the power to start Windows programs",
    "/bus": "the power to start programs on the host, through D-Bus",
    "/.X11-unix": "the power to read the screen and type into any X11 window",
    "/pipewire-0": "the microphone and the camera",
    "/pulse/native": "the microphone, and the power to load modules into the sound server",
    "/daemon-socket": "the power to build and fetch through the host's Nix daemon",
}


def add_project(view: View, location: Location) -> list[str]:
    """Returns notices."""
    project = location.project
    if not project:
        return [f"{paths.shorten(location.cwd)} cannot be a project, so this pane has only a private home"]
    for path, origin in ((project, "the project"), (location.common_git_dir, "the worktree's repository")):
        if path:
            trail = links.follow(path)
            if trail.links or not trail.status:
                raise Refusal(f"{path} changed during the launch", "Try again.")
            view.expose(trail, Kind.WRITABLE, origin)
    if location.is_collection:
        return [f"{paths.shorten(project)} is a collection, and this pane can write to every project in it"]
    return []


def git_notices(view: View, project: str) -> list[str]:
    git_dir = repository.git_dir(project) if project else None
    if git_dir is None or view.at(git_dir).kind == Kind.WRITABLE or paths.is_within(git_dir, project):
        return []
    return [f"git will fail here: .git leads to {git_dir}; `autoiso allow --write` can grant it"]


def add_grants(view: View, policy: Policy, inputs: Inputs) -> list[str]:
    """Returns notices."""
    notices, renamed = [], []
    for grant in policy.grants.values():
        trail = links.follow(grant.source or grant.path)
        if link := trail.planted_link():
            raise Refusal(
                f"{grant.origin}: {grant.path} leads through the link {link}, which a sandbox could have planted",
                f"If you mean {trail.real}, grant that path. {once_writable.way_back(link)}",
            )
        if trail.status is None:
            if grant.source and view.shows_host(grant.path) and os.path.lexists(grant.path):
                cause = f"{grant.origin}: {grant.source} does not exist, so it cannot cover {grant.path}"
                raise Refusal(cause, "Create it, or hide the path with --tmpfs.")
            view.left_out.append(grant.source or grant.path)
            if grant.access != Access.DEVICE and not grant.optional:
                inputs.stamp(grant.path)
                notices.append(f"{grant.origin}: {paths.shorten(grant.path)} does not exist, so it is left out")
            continue
        _check(grant, trail.real, trail.status)
        if grant.source:
            renamed.append(Mount(_KINDS[grant.access], grant.path, grant.origin, trail.real, trail.status))
        else:
            view.expose(trail, _KINDS[grant.access], grant.origin)
        if not grant.optional:
            notices += [f"{grant.origin}: {text}" for text in warnings(grant)]
    for mount in renamed:
        if view.shows_host(mount.path) and links.follow(mount.path).links:
            raise Refusal(f"{mount.origin}: {mount.path} leads through a link", "Bind onto a real folder.")
        if view.shows_host(mount.path) and not os.path.exists(mount.path):
            raise unsupported_policy(f"{mount.origin}: binding onto {mount.path} would create it", "Create it first.")
        _check(policy.grants[mount.path], mount.path, mount.status or os.stat(mount.source))
        view.add(mount)
    for path, origin in policy.downgrades.items():
        trail = links.follow(path)
        if trail.status and view.shows_host(trail.real) and view.at(trail.real).kind == Kind.WRITABLE:
            view.add(Mount(Kind.READ_ONLY, trail.real, origin, trail.real, trail.status))
    return notices + _missing_denied_paths(policy)


def _missing_denied_paths(policy: Policy) -> list[str]:
    """A path given to `--deny` that does not exist is likely a slip. A marker's are reported on approval."""
    notices = []
    for each in policy.pattern_lists:
        named = [pattern for pattern in each.patterns if pattern.origin == "--deny" and not pattern.negated]
        if named and not any(pattern.glob or os.path.lexists(pattern.folder) for pattern in named):
            notices.append(f"--deny: {named[-1].target} matches nothing that exists now")
    return notices


def warnings(grant: Grant) -> list[str]:
    """What the grant means that its path does not say."""
    path = grant.source or grant.path
    spellings, short = (path, paths.real(path)), paths.shorten(path)
    found = [
        f"{short} gives the sandbox {power}"
        for ending, power in _WAYS_OUT.items()
        if any(spelling.endswith(ending) for spelling in spellings)
    ]
    if grant.access == Access.WRITE and os.path.isfile(path):
        found.append(f"{short} is a single file, so saving it by rename fails; for such programs grant its folder")
    return found


def warnings_before(grant: Grant) -> list[str]:
    """These are shown with the question. Those of `warnings` are shown to each new pane too."""
    has_secrets = private_data.is_in_store(paths.real(grant.source or grant.path))
    of_secrets = f"{paths.shorten(grant.path)} may hold keys or logins, which the sandbox could then send away"
    return [*warnings(grant), *([of_secrets] if has_secrets else [])]


def covered_work(view: View, path: str) -> list[str]:
    """A warning, if a grant would lie over what the sandbox has saved in its private home."""
    holder = view.at(path)
    top = paths.lineage(path)[-len(paths.lineage(holder.path)) - 1] if path != holder.path else path
    private = view.private_file(path if "/." in top[len(holder.path) :] else top)
    with suppress(OSError):
        if private and (os.listdir(private.path) if os.path.isdir(private.path) else os.path.getsize(private.path)):
            return [f"it covers what the sandbox has saved there, which stays on the host in {private.path}"]
    return []


def _check(grant: Grant, real: str, status: os.stat_result) -> None:
    if real in _SANDBOX_OWN or any(paths.is_within(real, own) for own in ("/proc", paths.INSIDE)):
        cause = f"{grant.origin}: a sandbox has its own {real}, and cannot be given the host's"
        raise unsupported_policy(cause, "Grant the files that you need, by name.")
    is_node = stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)
    if grant.access == Access.DEVICE and not paths.is_within(real, "/dev"):
        raise Refusal(f"{grant.origin}: {real} is not under /dev", "List it under `read` or `write`.")
    if grant.access != Access.DEVICE and is_node:
        raise Refusal(f"{grant.origin}: {real} is a device", "List it under `devices`.")
