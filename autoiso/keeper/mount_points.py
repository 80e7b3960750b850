"""Making mount points in a project's private folders.

A sandbox may have left links there, and bubblewrap before 0.12 would follow them into the host.
"""

import os
import stat

from autoiso import files, paths
from autoiso.linux import mounts
from autoiso.plan import view as kinds
from autoiso.plan.view import Mount, View


def prepare(view: View, project: str, alone: bool) -> list[Mount]:
    """Returns the mounts that are left for bubblewrap. `alone`: the project has no other sandbox."""
    remaining, made = [], []
    for mount in view.mounts():
        holder = view.under(mount.path)
        if mount.kind == kinds.PRIVATE:
            files.make_private_dirs(mount.source)
            os.chmod(mount.source, 0o700)
        if holder.kind == kinds.PRIVATE:
            made += _make(holder.source, mount.path[len(holder.path) + 1 :], mount)
        if not (holder.kind == kinds.PRIVATE and mount.kind == kinds.LINK):
            remaining.append(mount)
    _clear_unused(project, made, alone)
    return remaining


def open_parent(root: str, relative: str) -> int:
    """The folder that is to hold `relative`, made without following any link."""
    folder = os.open(root, os.O_PATH | os.O_DIRECTORY)
    for name in relative.split("/")[:-1]:
        try:
            _ensure(folder, name, stat.S_IFDIR)
            inner = mounts.open_beneath(folder, name, os.O_PATH | os.O_DIRECTORY)
        finally:
            os.close(folder)
        folder = inner
        if (mode := os.fstat(folder).st_mode) & 0o700 != 0o700:
            os.chmod(f"/proc/self/fd/{folder}", stat.S_IMODE(mode) | 0o700)
    return folder


def _make(root: str, relative: str, mount: Mount) -> list[str]:
    folder = open_parent(root, relative)
    try:
        if mount.kind == kinds.LINK:
            kind = stat.S_IFLNK
        else:
            is_folder = not mount.source or mount.kind == kinds.PRIVATE or os.path.isdir(mount.source)
            kind = stat.S_IFDIR if is_folder else stat.S_IFREG
        _ensure(folder, os.path.basename(relative), kind, mount.source)
    finally:
        os.close(folder)
    return [f"{root}/{relative}"]


def _ensure(folder: int, name: str, kind: int, link_text: str = "") -> None:
    try:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        pass
    else:
        found_kind = stat.S_IFMT(found.st_mode)
        if found_kind == kind and (kind != stat.S_IFLNK or os.readlink(name, dir_fd=folder) == link_text):
            return
        if found_kind == stat.S_IFLNK or (found_kind == stat.S_IFREG and not found.st_size):
            os.unlink(name, dir_fd=folder)
        else:  # It may be someone's work.
            os.rename(name, f"{name[:200]}.moved-{os.urandom(3).hex()}", src_dir_fd=folder, dst_dir_fd=folder)
    if kind == stat.S_IFDIR:
        os.mkdir(name, 0o700, dir_fd=folder)
    elif kind == stat.S_IFLNK:
        os.symlink(link_text, name, dir_fd=folder)
    else:
        os.mknod(name, stat.S_IFREG | 0o600, dir_fd=folder)


def _clear_unused(project: str, in_use: list[str], alone: bool) -> None:
    """An empty .bash_profile that is no longer mounted over would hide .profile."""
    stored = paths.project_dir(project)
    record = f"{stored}/mount-points"
    known = set(os.fsdecode(files.read(record, 64 << 20) or b"").split("\0")) - {""}
    current = {path[len(stored) :] for path in in_use}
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
