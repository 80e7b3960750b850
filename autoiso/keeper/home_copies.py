"""Copying settings into the private home, for programs that must be able to save them."""

import json
import os
import stat

from autoiso.base import files, paths
from autoiso.plan import keyrings
from autoiso.plan.plan import Plan
from autoiso.plan.redact import redact
from autoiso.policy.patterns import DENY
from autoiso.project import links
from autoiso.rules.keys import Key
from autoiso.state.private_files import MAX_SIZE


def _record_file(project: str) -> str:
    return f"{paths.project_dir(project)}/seeds.json"


def forget(project: str) -> None:
    files.remove(_record_file(project))


def update(plan: Plan) -> None:
    record_file = _record_file(plan.location.project)
    try:
        before = dict(json.loads(files.read(record_file) or b"{}"))
    except (ValueError, TypeError):
        before = {}
    copied = dict(before)
    for path in plan.dotfiles.folders:
        if file := plan.view.private_file(f"{path}/."):
            file.make_folder()
    for path, source in (
        {path: path for path in plan.policy.home[Key.HOME_SEED]} | keyrings.copies(plan.policy)
    ).items():
        trail = links.follow(source)
        if trail.status and not trail.planted_link() and not plan.rule_for(DENY, trail.real):
            if not stat.S_ISDIR(trail.status.st_mode):
                _copy_file(plan, path, trail.real, copied)
            elif copied.get(path) != str(trail.status.st_mtime_ns):
                _copy_entries(plan, trail.real, only_for="")
                copied[path] = str(trail.status.st_mtime_ns)
    for path in plan.policy.home[Key.HOME_APPROVALS] if plan.location.project else ():
        _copy_entries(plan, paths.real(path), only_for=plan.location.project)
    if copied != before:
        files.write(record_file, json.dumps(copied).encode(), durable=False)


def _host_content(path: str) -> bytes | None:
    return files.try_read(path, MAX_SIZE, follow=False)


def _copy_file(plan: Plan, path: str, real: str, copied: dict[str, str]) -> None:
    """The host's later changes arrive too, until the sandbox has made changes of its own."""
    file, content = plan.view.private_file(links.in_real_folder(path)), _host_content(real)
    if file is None or content is None:
        return
    content = redact(content, path)
    current = file.read()
    if current != content and (current is None or paths.digest(current) == copied.get(path)):
        file.write(content)
        copied[path] = paths.digest(content)


def _copy_entries(plan: Plan, folder: str, only_for: str) -> None:
    """With `only_for`, just the entries that name a path in that project."""
    for name in files.names(folder):
        path = f"{folder}/{name}"
        link = os.readlink(path) if os.path.islink(path) else None
        content = os.fsencode(link) if link else _host_content(path)
        file = plan.view.private_file(path)
        if (
            file is None
            or content is None
            or (only_for and not paths.is_within(os.fsdecode(content).strip(), only_for))
        ):
            continue
        if link:
            file.link(link)
        elif file.read() is None:
            file.write(content, 0o700 if os.access(path, os.X_OK) else 0o600)
