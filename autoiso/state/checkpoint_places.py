"""Where a project's checkpoints lie. It is recorded, since a ruined project no longer says whose worktree it was."""

import json
import os
from typing import NamedTuple

from autoiso.base import files, paths

FORMAT = 1


class Place(NamedTuple):
    project: str
    store_id: str  # The worktrees of a repository have the same.
    tree: str  # This tells them apart.
    common_git_dir: str  # This and the next are "" unless the project is a linked worktree.
    own_git_dir: str

    @property
    def store(self) -> str:
        return f"{paths.state_dir()}/checkpoints/{self.store_id}"


def _file(project: str) -> str:
    return f"{paths.project_dir(project)}/checkpoints.json"


def load(project: str) -> Place | None:
    try:
        stored = json.loads(files.try_read(_file(project)) or b"")
        return Place(project, *(stored[name] for name in Place._fields[1:]))
    except ValueError, KeyError, TypeError:
        return None


def provide(project: str, common_git_dir: str = "", own_git_dir: str = "") -> Place:
    earlier = load(project)
    if earlier and common_git_dir in ("", earlier.common_git_dir):
        return earlier
    with files.Lock(f"{paths.runtime_dir()}/locks", "checkpoints"):
        owner = common_git_dir.removesuffix("/.git") or project
        store_id = (load(owner) or _save(Place(owner, os.urandom(8).hex(), "main", "", ""))).store_id
        place = load(project) or Place(project, store_id, os.urandom(8).hex(), "", "")
        return _save(place._replace(common_git_dir=common_git_dir, own_git_dir=own_git_dir))


def after_move(first: Place, now: str) -> tuple[Place, str]:
    """The place of a running sandbox's project that has moved, and the name under which its state lies.

    That stays under the first name until `renames.follow` moves it, and for good if another folder takes that name.
    """
    if load(now) or os.path.lexists(first.project):
        return provide(now, first.common_git_dir, first.own_git_dir), now
    return first._replace(project=now), first.project


def _save(place: Place) -> Place:
    if load(place.project) != place:
        fields = {"format": FORMAT} | {name: getattr(place, name) for name in Place._fields[1:]}
        files.write(_file(place.project), json.dumps(fields).encode(), durable=False)
    return place
