"""The sandbox's own copy of a repository's config, kept in step with the host's."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.guard.git import carrying, settings, tool
from autoiso.home import formats
from autoiso.linux import entries
from autoiso.linux.entries import Entry
from autoiso.project import git_config
from autoiso.state.private_files import PrivateFile
lazy from autoiso.home.secrets import blanking

_EMPTY = Entry(entries.FILE)
_THREADS = threading.Lock()  # A lock on a file does not order the threads of one process.


def wait_for_lock(config: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while os.path.lexists(f"{config}.lock") and time.monotonic() < deadline:
        time.sleep(0.0002)


def _blanked(config: str) -> bytes:
    return blanking.blank(os.fsencode(config), formats.GIT_CONFIG).content


class PrivateConfig:
    def __init__(self, project: str, git_dir: str, name: str = "config") -> None:
        self.git_dir = git_dir
        self.name = name
        self.id = paths.digest(git_dir)
        self.store = paths.real(paths.private_git_dir(project))
        self.file = PrivateFile(self.store, f"{self.id}/{name}")
        # This holds what the host had when the two sides were last in step, and which keys autoiso wrote there.
        self.base_file = f"{paths.project_dir(project)}/git-base/{self.id}.json"
        self.followed: tuple[int, int, int] | None = None

    def exists(self) -> bool:
        return os.path.exists(self.base_file)

    def forget(self) -> None:
        files.remove(self.base_file)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Every sandbox of the project has the same copy."""
        with _THREADS, files.Lock(f"{paths.runtime_dir()}/locks", f"git-{self.id[:2]}"):
            yield

    @contextmanager
    def _base(self) -> Iterator[dict[str, Entry]]:
        with self.lock():
            try:
                stored = json.loads(files.read(self.base_file, 1 << 30) or b"{}")
                before = {key: Entry(*entry) for key, entry in stored.items()}
            except ValueError, TypeError, AttributeError, Refusal:
                before = {}  # Everything of the host's then counts as changed, and is merged in again.
            base = dict(before)
            self._drop_copied_hooks(base)
            yield base
            if base != before:
                files.write(self.base_file, json.dumps(base).encode(), durable=False)

    def _drop_copied_hooks(self, base: dict[str, Entry]) -> None:
        """Format 1 holds copies of the host's hooks, which would hide what the host changes later."""
        for name in [name for name in base if name.startswith("hooks/")]:
            copy = f"{self.store}/{self.id}/{name}"
            if entries.read(copy) == base.pop(name):
                with entries.reach(copy) as file:
                    files.remove(file)

    def follow_host(self, on_host: str) -> None:
        try:
            found = os.lstat(on_host)
        except OSError:
            return
        version = (found.st_ino, found.st_size, found.st_ctime_ns)
        if version == self.followed and os.path.lexists(self.file.path):
            return
        with self._base() as base:
            host = entries.read(on_host)
            if host and host.is_regular and self._merge(base, host):
                self.followed = version

    def _merge(self, base: dict[str, Entry], host: Entry) -> bool:
        """Returns False if someone is in the middle of an edit."""
        own = self.file.read()
        if host == base.get(self.name) and own is not None:
            return True
        if os.path.lexists(f"{self.file.path}.lock") and own is not None:
            return False
        was, merged = _blanked(base.get(self.name, _EMPTY).content), _blanked(host.content)
        if own is not None and own != was:
            earlier, now, private = map(git_config.parse, (was, merged, own))
            if now is None or private is None:
                return False
            merged = settings.merge(earlier or [], now, private)
        self.file.write(merged)
        base[self.name] = host
        return True

    def keep(self, planted: Entry, harmless: Entry) -> None:
        """What is about to leave the host's config goes on working inside."""
        with self._base() as base:
            self._merge(base, planted)
            base[self.name] = harmless

    def keep_hook(self, name: str, hook: Entry) -> None:
        file = PrivateFile(self.store, f"{self.id}/{name}")
        if hook.kind == entries.LINK:
            file.link(hook.content)
        elif hook.is_regular:
            file.write(hook.data, 0o755 if hook.kind == entries.PROGRAM else 0o644)
        self.follow_host(f"{self.git_dir}/config")

    def carry_out(self, on_host: str, scratch: str) -> None:
        """Gives the host the settings that it needs. It removes only those that it gave earlier."""
        with self._base() as base:
            host = entries.read(on_host) or _EMPTY
            if not host.is_regular or (host != _EMPTY and not self._merge(base, host)):
                return
            own = self.file.read()
            private, current = git_config.parse(own or b""), git_config.parse(host.data)
            if own is None or private is None or current is None:
                return
            record = f"carried from {self.name}"
            ours = set(git_config.parse(base.get(record, _EMPTY).data) or ())
            stale, added = carrying.changes(private, current, ours, self.git_dir)
            if not stale and not added:
                return
            content = tool.edited(host.data, stale, added, scratch)
            touched = stale | {key for key, _ in added}
            # It is checked as git will read it, since the file may have ended in the middle of a value.
            if set(git_config.parse(content) or ()) != {
                *(each for each in current if each[0] not in touched),
                *added,
            }:
                return
            if replace_under_lock(on_host, host, content, patience=1):
                base[self.name] = host._replace(content=os.fsdecode(content))
                persons = {key for key, value in current if (key, value) not in ours}
                carried = [each for each in ours if each[0] not in touched] + [
                    each for each in added if each[0] not in persons
                ]
                base[record] = Entry(entries.FILE, os.fsdecode(settings.serialize(carried)))


def replace_under_lock(config: str, expected: Entry, content: bytes, patience: float = 0.02) -> bool:
    wait_for_lock(config, patience)
    with suppress(FileExistsError), entries.reach(config) as name:
        mode = os.stat(name).st_mode & 0o777 if os.path.exists(name) else 0o644
        lock = os.open(f"{name}.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        is_replaced = False
        try:
            with open(lock, "wb") as file:
                file.write(content)
            if (entries.read(config) or _EMPTY) == expected:
                os.rename(f"{name}.lock", name)
                is_replaced = True
        finally:
            if not is_replaced:
                os.unlink(f"{name}.lock")
        return is_replaced
    return False
