"""What is stored for a project follows its folder when that is renamed."""

import os
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.moves import Move
from autoiso.linux import libc, walk
lazy from autoiso.state import approvals, path_sets
lazy from autoiso.state.instances import Instance
lazy from autoiso.state.journal import Journal
lazy from autoiso.state.reviews import ReviewQueue


def follow(*folders: str) -> None:
    for folder in dict.fromkeys(folders):
        _follow(folder)


def _follow(project: str) -> None:
    """An inode's number is reused, so a folder is known by that and its time of birth."""
    born = libc.birth_time(project) if project else 0
    if not born:
        return
    record = f"{paths.state_dir()}/identities/{os.stat(project).st_ino}-{born}"
    old = os.fsdecode(files.try_read(record) or b"")
    if old == project:
        return
    if old:
        _keep_restrictions(Move({old: project}))
        with files.Lock(f"{paths.runtime_dir()}/locks", "renames"):
            # A folder that has taken the old name keeps the state, and so does a project that already has its own.
            if not os.path.lexists(old) and not files.exists(f"{paths.project_dir(project)}/project"):
                _move(old, project)
    files.write(record, os.fsencode(project), durable=False)


def follow_running(journal: Journal, move: Move) -> None:
    """The host has moved a folder of the sandbox whose journal this is, perhaps the project itself."""
    _keep_restrictions(move)
    project = move(journal.project)
    if project != journal.project:
        follow(project)
        journal.remove()  # It is still there if the state has stayed with the former name.
        if not files.exists(name_file := f"{paths.project_dir(project)}/project"):
            files.write(name_file, os.fsencode(project))
    journal.relocate(move)
    journal.lock()  # The descriptor stays open for as long as the caller lives.
    journal.save()
    ReviewQueue(project).relocate(move)
    instance = Instance(journal.name)
    if info := instance.info():
        has_home_moved = not os.path.isdir(paths.project_dir(info.home_owner))
        owner = move(info.home_owner) if has_home_moved else info.home_owner
        instance.save_info(info.replace(project=project, writable=journal.writable, home_owner=owner))


def _keep_restrictions(move: Move) -> None:
    """They are copied, so they hold whichever folder has the former name by now."""
    approvals.follow(move)
    for remembered in (path_sets.RENAMED, path_sets.WRITABLE, path_sets.COLLECTIONS):
        remembered.follow(move)
    for earlier, later in move.folders.items():
        if earlier in path_sets.MARKED:
            path_sets.MARKED.add(later)


def _move(old: str, new: str) -> None:
    journals = [journal for journal in Journal.all(old) if journal.load()]
    state = paths.project_dir(new)
    if os.path.lexists(state):  # No sandbox has run under this name, so it holds at most a log.
        os.rename(state, f"{state}.unused-{os.urandom(3).hex()}")
    try:
        os.rename(paths.project_dir(old), state)
    except FileNotFoundError:
        return
    files.write(f"{state}/project", os.fsencode(new))
    move = Move({old: new})
    ReviewQueue(new).relocate(move)
    for journal in journals:
        journal.relocate(move)
        journal.save()
    for folder in walk.walk(new, max_entries=1 << 62):
        if "HEAD" in folder.entries:  # The private files of a git directory are stored under a digest of its path.
            folder.entries.pop("objects", None)
            before, after = paths.digest(old + folder.path[len(new) :]), paths.digest(folder.path)
            for pattern in ("git/{}", "git-base/{}.json"):
                with suppress(FileNotFoundError):
                    os.rename(f"{state}/{pattern.format(before)}", f"{state}/{pattern.format(after)}")
