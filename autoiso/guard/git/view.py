"""What a sandbox sees in place of a git directory. Every argument here comes from the sandbox."""

import errno
import os
import re
import stat
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.guard.git import lfs, routes
from autoiso.guard.git.checks import Checks, Surroundings
from autoiso.guard.git.overlay import Overlay
from autoiso.guard.git.private import PrivateConfig
from autoiso.guard.git.routes import CONFIGS, Place, Route
from autoiso.linux import walk
from autoiso.linux.folders import HeldFolder, error, in_memory
from autoiso.project import repository

_PASSED_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_CREAT | os.O_EXCL | os.O_TRUNC
_NEW_MODULE_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n"
_STARTS_A_MODULE = ("HEAD", "HEAD.lock", "config", "config.lock")
_CONFIG_LOCKS = tuple(f"{name}.lock" for name in CONFIGS)
_EXCLUDE = "info/exclude"
# Only the host sees a lock with this reason.
_KEPT = b"it lies in the sandbox of this project\n"


def writes(flags: int) -> bool:
    return flags & os.O_ACCMODE != os.O_RDONLY or bool(flags & (os.O_CREAT | os.O_TRUNC))


def reopen(fd: int, flags: int) -> int:
    return os.open(f"/proc/self/fd/{fd}", flags & _PASSED_FLAGS & ~(os.O_CREAT | os.O_EXCL))


def _exclusions(markers: list[str], git_dir: str) -> bytes:
    lines = []
    for marker in markers:
        root = repository.root_above(marker)
        if root and git_dir in (repository.worktree_common_dir(root), repository.git_dir(root)):
            lines.append(re.sub(r"[*?[\\\n]", "?", marker[len(root) :]) + "\n")
    return os.fsencode("".join(lines))


class GitView:
    def __init__(self, top: str, host: HeldFolder, store: HeldFolder, surroundings: Surroundings) -> None:
        self.top = top
        self.host = host
        self.surroundings = surroundings
        self.overlay = Overlay(top, host, store)
        self.store_path = paths.real(paths.private_git_dir(surroundings.project))
        self.checks = Checks(host, surroundings)
        self.drafts: dict[str, int] = {}  # By path, this is what has been written but not yet checked.
        self.made_up: dict[str, tuple[bytes, int]] = {}
        # By path and stamp, these files stay on the host though the sandbox has removed them.
        self.removed: dict[str, int] = {}
        self.configs: dict[str, PrivateConfig] = {}
        self.exclude(surroundings.untracked_markers)

    def exclude(self, untracked_markers: list[str]) -> None:
        """`git stash -u` and `git clean` would fail on an untracked marker, which is read-only."""
        self.excluded = _exclusions(untracked_markers, self.host.path)
        if self.excluded:
            with suppress(OSError):
                self.host.make_parents(_EXCLUDE)

    def _follow_store(self) -> None:
        """When a project is renamed, its store moves, and the files in it get the names of their new paths."""
        if (now := self.overlay.store.path) != self.store_path:
            project = os.fsdecode(files.try_read(f"{os.path.dirname(now)}/project") or b"")
            if project and paths.real(paths.private_git_dir(project)) == now:
                self.store_path, self.surroundings = now, self.surroundings._replace(project=project)
                self.top = self.overlay.top = self.host.path
                self.configs.clear()

    def locate(self, path: str) -> Place:
        self._follow_store()
        place = routes.locate(path, self._is_module)
        if place.route is Route.UNDECIDED and not self._is_host_folder(place):
            return place._replace(route=Route.PRIVATE)
        if place.route is Route.FILE and self.excluded and not place.git_dir and place.name == _EXCLUDE:
            return place._replace(route=Route.CHECKED)
        return place

    def _is_kept_by_autoiso(self, place: Place) -> bool:
        return place.name == "locked" and self.host.read(place.path, 1 << 20) == _KEPT

    def _keep_from_pruning(self, git_dir: str) -> None:
        """A worktree in the private home or in /tmp looks deleted to the host's git, which would prune it."""
        named = repository.pointer(f"{self.host.path}/{git_dir}/gitdir")
        if named and not self.surroundings.is_visible(named) and not self.host.status(f"{git_dir}/locked"):
            with open(in_memory(_KEPT), "rb") as file:
                self.host.copy(file.fileno(), f"{git_dir}/locked")

    def _is_module(self, folder: str) -> bool:
        config = self.host.status(f"{folder}/config")
        return config is not None and not stat.S_ISDIR(config.st_mode)

    def _is_host_folder(self, place: Place) -> bool:
        found = self.host.status(place.path)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def _config(self, place: Place) -> PrivateConfig:
        name = place.name.removesuffix(".lock")
        key = f"{place.git_dir}/{name}"
        if key not in self.configs:
            git_dir = f"{self.top}/{place.git_dir}".rstrip("/")
            self.configs[key] = PrivateConfig(self.surroundings.project, git_dir, name)
        return self.configs[key]

    def _on_host(self, place: Place) -> str:
        return f"{self.host.path}/{place.path}".removesuffix(".lock")

    def _is_hidden_worktree(self, git_dir: str) -> bool:
        if not routes.is_worktree(git_dir):
            return False
        named = repository.pointer(f"{self.host.path}/{git_dir}/gitdir")
        return named is not None and os.path.lexists(named) and not self.surroundings.is_visible(named)

    def _made_up(self, place: Place) -> bytes | None:
        """The content of a file that the sandbox sees otherwise than the host has it."""
        if place.name == "locked" and self._is_hidden_worktree(place.git_dir):
            return b"this sandbox cannot see it\n"  # It looks deleted from inside, and git would prune it.
        if place.name == _EXCLUDE and place.route is Route.CHECKED:
            return self.excluded + self.host.read(place.path, 1 << 30)
        return None

    def _made_up_file(self, place: Place) -> int | None:
        """It stays the same file while its content does, or `cp` would take it for replaced."""
        if (content := self._made_up(place)) is None:
            return None
        earlier, fd = self.made_up.get(place.path, (None, -1))
        if content != earlier:
            self.made_up[place.path] = content, in_memory(content)
            if fd >= 0:
                os.close(fd)
        return self.made_up[place.path][1]

    def status(self, place: Place) -> os.stat_result | None:
        if place.route is Route.PRIVATE:
            if place.name in CONFIGS:
                self._config(place).follow_host(self._on_host(place))
            return self.overlay.status(place)
        found = None if self._is_kept_by_autoiso(place) else self.host.status(place.path)
        if place.path in self.drafts and (found or place.route is Route.CHECKED):
            return os.fstat(self.drafts[place.path])
        if self.removed.get(place.path) == (found.st_ctime_ns if found else 0):
            return None
        return found if (fd := self._made_up_file(place)) is None else os.fstat(fd)

    def listing(self, path: str) -> list[tuple[str, os.stat_result | None]]:
        """A name comes without its status where every entry is the host's, which saves a look at each."""
        place = self.locate(path)
        names = self.host.listing(place.path)
        if place.name.partition("/")[0] in ("objects", "refs", "logs"):
            return [(name, None) for name in names]
        candidates = {*names, *self.overlay.names(place), *([] if place.name else ["locked"])}
        return [(name, found) for name in candidates if (found := self.status(self.locate(f"{path}/{name}")))]

    def readlink(self, place: Place) -> str:
        folder, path = self.overlay.holder(place) if place.route is Route.PRIVATE else (self.host, place.path)
        with folder.entry(path) as name:
            return os.readlink(name)

    def open(self, place: Place, flags: int, mode: int = 0) -> int:
        flags &= _PASSED_FLAGS
        if not writes(flags):
            return self._open_to_read(place)
        if place.route is Route.PRIVATE:
            return self._open_private(place, flags, mode & 0o777)
        self._require_changeable(place)
        if place.route in (Route.CHECKED, Route.CHECKED_LOCK):
            return self._open_draft(place, flags, mode & 0o666)
        if flags & os.O_CREAT:
            self._require_room_for_file(place)
            if self._is_kept_by_autoiso(place):
                self.host.unlink(place.path)
        return self.host.open(place.path, flags, mode & 0o777)

    def _open_to_read(self, place: Place) -> int:
        if place.route is Route.PRIVATE:
            if place.name in CONFIGS:
                self._config(place).follow_host(self._on_host(place))
            return self.overlay.open_to_read(place)
        if place.path in self.drafts:
            return reopen(self.drafts[place.path], os.O_RDONLY)
        if (fd := self._made_up_file(place)) is not None:
            return reopen(fd, os.O_RDONLY)
        return self.host.open(place.path, os.O_RDONLY)

    def _open_private(self, place: Place, flags: int, mode: int) -> int:
        if place.name.startswith("modules/") and place.name.rpartition("/")[2] in _STARTS_A_MODULE:
            self._start_module(self.locate(place.path.rpartition("/")[0]))
            return self.open(self.locate(place.path), flags, mode)
        if place.name in _CONFIG_LOCKS:
            # The host's changes are merged only while git does not hold this lock.
            config = self._config(place)
            config.follow_host(self._on_host(place))
            with config.lock():
                return self.overlay.store.open(self.overlay.make_own(place), flags, mode)
        return self.overlay.store.open(self.overlay.make_own(place), flags, mode)

    def _start_module(self, place: Place) -> None:
        """From here on the folder is a git directory, whose config on the host is written by autoiso alone."""
        if place.route is not Route.UNDECIDED:
            raise error(errno.EPERM)
        # Its routes would put the config of a submodule below it among the shared files.
        if any("config" in folder.entries for folder in walk.walk(self._on_host(place))):
            raise error(errno.EPERM)
        with open(in_memory(_NEW_MODULE_CONFIG), "rb") as file:
            self.host.copy(file.fileno(), f"{place.path}/config")
        module = self.locate(place.path)
        self._forget(module)
        with suppress(FileNotFoundError):  # git has copied its templates already.
            self.overlay.store.rename(self.overlay.own(place), self.overlay.own(module))

    def _open_draft(self, place: Place, flags: int, mode: int) -> int:
        if place.route is Route.CHECKED_LOCK and flags & os.O_CREAT:
            os.close(self.host.open(place.path, os.O_CREAT | os.O_EXCL, mode))
            self._drop_draft(place)
            self.drafts[place.path] = in_memory(b"", mode)
        elif place.route is Route.CHECKED and place.path not in self.drafts:
            content = self._made_up(place) or self.host.read(place.path, 1 << 31)
            self.drafts[place.path] = in_memory(content if self.status(place) else b"", mode or 0o644)
        if place.path not in self.drafts:
            raise error(errno.EACCES)  # The host's git holds this lock, and would rename what is written here.
        return reopen(self.drafts[place.path], flags)

    def after_writing(self, place: Place, is_closed: bool) -> None:
        """A checked file that is written in place reaches the host when it is closed."""
        if place.route is Route.CHECKED and place.path in self.drafts:
            try:
                # A shell closes a redirection once before anything is written.
                if os.fstat(self.drafts[place.path]).st_size and not is_closed:
                    self._publish(self.drafts[place.path], place)
            finally:
                if is_closed:
                    self._drop_draft(place)
        elif is_closed and place.route is Route.PRIVATE and place.name in CONFIGS:
            self._config(place).carry_out(self._on_host(place), self.checks.scratch)

    def _drop_draft(self, place: Place) -> None:
        if place.path in self.drafts:
            os.close(self.drafts.pop(place.path))

    def _publish(self, source: int, place: Place) -> None:
        self.removed.pop(place.path, None)
        if place.name == _EXCLUDE:
            content = os.pread(source, os.fstat(source).st_size, 0).removeprefix(self.excluded)
            self.host.make_parents(place.path)
            with open(in_memory(content), "rb") as file:
                self.host.copy(file.fileno(), place.path)
            return
        with self.host.replacing(place.path, source) as draft:
            if place.route is Route.CHECKED:
                self.checks.require_safe(place, draft)

    def _require_changeable(self, place: Place) -> None:
        # `git gc` expires the logs of every worktree, under their locks.
        is_housekeeping = place.name.endswith(".lock") or place.name.startswith(("logs/", "reftable/"))
        if place.route is Route.READ_ONLY or (not is_housekeeping and self._is_anothers_worktree(place.git_dir)):
            raise error(errno.EACCES)

    def _is_anothers_worktree(self, git_dir: str) -> bool:
        """The sandbox's own looks hidden too, once the host has moved it."""
        return self._is_hidden_worktree(git_dir) and not self.surroundings.is_writable(
            repository.pointer(f"{self.host.path}/{git_dir}/gitdir") or "/"
        )

    def _require_room_for_file(self, place: Place) -> None:
        if place.route not in (Route.FILE, Route.TREE, Route.CHECKED):
            raise error(errno.EPERM)
        self._require_no_new_git_dir(place)
        if place.name.startswith("lfs/objects/"):
            lfs.ensure_upload_hook(self.host, place.git_dir)

    def _require_no_new_git_dir(self, place: Place) -> None:
        """A folder of refs that looked like a git directory would have a config of the sandbox's choice."""
        folder, _, name = place.path.rpartition("/")
        partners = {"head": ("objects", "commondir"), "objects": ("HEAD",), "commondir": ("HEAD",)}
        if place.route is Route.TREE and (
            name.lower() == ".git" or any(self.host.status(f"{folder}/{n}") for n in partners.get(name.lower(), ()))
        ):
            raise error(errno.EPERM)

    def mkdir(self, place: Place, mode: int) -> None:
        if place.route is Route.PRIVATE and not place.name.startswith("modules/"):
            self.overlay.mkdir(place, mode & 0o777)
            return
        if place.route not in (Route.FOLDER, Route.TREE, Route.PRIVATE) or place.name.lower().endswith("/.git"):
            raise error(errno.EPERM)
        self._require_no_new_git_dir(place)
        self.host.mkdir(place.path, mode & 0o777)
        if not place.name:
            self._forget(place)

    def symlink(self, place: Place, target: str) -> None:
        if place.route is not Route.PRIVATE:
            raise error(errno.EPERM)
        with self.overlay.store.entry(self.overlay.prepare(place)) as name:
            os.symlink(target, name)

    def unlink(self, place: Place) -> None:
        if place.route is Route.PRIVATE:
            self.overlay.remove(place)
            return
        self._drop_draft(place)
        if place.route is Route.CHECKED and place.path in ("HEAD", _EXCLUDE):
            # tar removes a file before it writes it anew, and the host must have these meanwhile.
            found = self.host.status(place.path)
            self.removed[place.path] = found.st_ctime_ns if found else 0
            return
        self._require_removable(place)
        self.host.unlink(place.path)
        if place.name == "locked":  # git holds this lock while it makes a worktree.
            self._keep_from_pruning(place.git_dir)

    def _require_removable(self, place: Place) -> None:
        self._require_changeable(place)
        if not place.git_dir and place.name in ("HEAD", "refs", "objects"):
            raise error(errno.EPERM)  # The host's git would go on to look for another repository.

    def rmdir(self, path: str) -> None:
        place = self.locate(path)
        if self.listing(path):
            raise error(errno.ENOTEMPTY)
        if place.route is Route.PRIVATE:
            self.overlay.remove(place)
            return
        self._require_removable(place)
        if place.name:
            self.host.rmdir(place.path)
            self.overlay.discard(place)
        else:  # A submodule or a worktree is being removed, and its config and hooks on the host go with it.
            with self.host.entry(place.path) as name:
                walk.remove_tree(name)
            self._forget(place)

    def _forget(self, git_dir: Place) -> None:
        self.overlay.discard(git_dir)
        self._config(git_dir._replace(name="config")).forget()
        self.configs.clear()

    def rename(self, old: Place, new: Place) -> None:
        if old.route is Route.PRIVATE and new.route is Route.PRIVATE:
            self.overlay.rename(old, new)
            if new.name in CONFIGS:
                self._config(new).carry_out(self._on_host(new), self.checks.scratch)
            return
        found = self.status(old)
        if found is None:
            raise error(errno.ENOENT)
        if not stat.S_ISREG(found.st_mode):
            raise error(errno.EXDEV)  # `mv` then copies, and each file takes its own route.
        if old.route is not Route.PRIVATE:
            self._require_removable(old)
        if new.route is not Route.PRIVATE:
            self._require_changeable(new)
            self._require_room_for_file(new)
        if {old.route, new.route} <= {Route.FILE, Route.TREE}:
            self.host.rename(old.path, new.path)
            return
        # A copy leaves behind every descriptor that is open on the old name.
        with open(self._open_to_read(old), "rb") as source:
            if new.route is Route.PRIVATE:
                self.overlay.store.copy(source.fileno(), self.overlay.prepare(new))
            else:
                self._publish(source.fileno(), new)
                self._drop_draft(new)
        self.unlink(old)

    def open_to_change_status(self, place: Place) -> int:
        """A descriptor for chmod and utime."""
        if place.route is Route.PRIVATE:
            return self.overlay.store.open(self.overlay.make_own(place), os.O_PATH)
        if place.path in self.drafts:
            return os.dup(self.drafts[place.path])
        self._require_changeable(place)
        return self.host.open(place.path, os.O_PATH)
