"""Making mount points in a project's private folders.

A sandbox may have left links there, and bubblewrap before 0.12 would follow them into the host.
"""

import os
import stat

from autoiso.base import files, paths
from autoiso.bubblewrap.view import Kind, Mount, View
from autoiso.linux import mounts
from autoiso.state.private_files import PrivateFile


def prepare(view: View, project: str, alone: bool) -> list[Mount]:
    """Returns the mounts that are left for bubblewrap. `alone`: no other sandbox has this private home."""
    remaining, made = [], []
    for mount in view.mounts():
        holder = view.under(mount.path)
        if mount.kind == Kind.PRIVATE:
            files.make_private_dirs(mount.source)
            os.chmod(mount.source, 0o700)
        if holder.kind == Kind.PRIVATE:
            place = PrivateFile(holder.source, mount.path[len(holder.path) + 1 :])
            place.make(_type_for(mount), mount.source)
            made.append(place.path)
        if not (holder.kind == Kind.PRIVATE and mount.kind == Kind.LINK):
            remaining.append(mount)
    _clear_unused(project, made, alone)
    return remaining


def _type_for(mount: Mount) -> int:
    if mount.kind == Kind.LINK:
        return stat.S_IFLNK
    return stat.S_IFDIR if not mount.source or os.path.isdir(mount.source) else stat.S_IFREG


def _clear_unused(project: str, in_use: list[str], alone: bool) -> None:
    """An empty .bash_profile that is no longer mounted over would hide .profile."""
    stored = paths.project_dir(project)
    record = f"{stored}/mount-points"
    known = set(os.fsdecode(files.read(record, 64 << 20) or b"").split("\0")) - {""}
    current = {path[len(stored) :] for path in in_use if paths.is_within(path, stored)}
    if alone:  # Removing a mount point would unmount it in a running sandbox.
        root = os.open(stored, os.O_PATH)
        for path in known - current:
            _remove_if_empty(root, path)
        os.close(root)
    else:
        current |= known
    if current != known:
        files.write(record, os.fsencode("\0".join(sorted(current))), durable=False)


def _remove_if_empty(root: int, path: str) -> None:
    parent, name = os.path.split(path)
    try:
        folder = mounts.open_beneath(root, parent)
    except OSError:
        return
    try:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISDIR(found.st_mode):
            os.rmdir(name, dir_fd=folder)
        elif stat.S_ISLNK(found.st_mode) or not found.st_size:
            os.unlink(name, dir_fd=folder)
    except OSError:
        pass  # It has content now, so it is no placeholder.
    finally:
        os.close(folder)
