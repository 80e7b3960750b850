"""The sandbox's own copy of a repository's config and hooks, kept in step with the host's."""

import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.guard.git import settings, tool
from autoiso.linux import entries
from autoiso.linux.entries import Entry
from autoiso.plan.redact import redact
from autoiso.state.private_files import PrivateFile

_LOCK_PATIENCE_SECONDS = 0.05


def wait_for_lock(config: str) -> None:
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    while os.path.lexists(f"{config}.lock") and time.monotonic() < deadline:
        time.sleep(0.0002)


@contextmanager
def _locked(config: str) -> Iterator[None]:
    """git's own lock. FileExistsError if git holds it; its release is then another event."""
    wait_for_lock(config)
    with entries.reach(f"{config}.lock") as lock:
        os.mknod(lock)
        try:
            yield
        finally:
            files.remove(lock)


def _blanked(config: str) -> bytes:
    return redact(os.fsencode(config), "/git/config")


class PrivateGit:
    def __init__(self, project: str, git_dir: str) -> None:
        self.git_dir = git_dir
        name = paths.digest(git_dir)
        self.root = paths.real(paths.private_git_dir(project))
        self.inside = f"{paths.INSIDE_GIT}/{name}"
        self.config = PrivateFile(self.root, f"{name}/config")
        self.hooks = PrivateFile(self.root, f"{name}/hooks")
        # What the host had when the two sides were last in step. Outside the sandbox's reach.
        self.base_file = f"{paths.project_dir(project)}/git-base/{name}.json"
        self.base: dict[str, Entry] = {}
        try:
            stored = json.loads(files.read(self.base_file, 1 << 30) or b"{}")
            self.base = {key: Entry(*entry) for key, entry in stored.items()}
        except (ValueError, TypeError, AttributeError, Refusal):
            pass  # Everything of the host's then counts as changed, and is merged in again.

    def exists(self) -> bool:
        return os.path.exists(self.base_file)

    def _remember(self, base: dict[str, Entry]) -> None:
        if base != self.base or not self.exists():
            self.base = base
            files.write(self.base_file, json.dumps(base).encode(), durable=False)

    def take_over_config(self, earlier: str | None = None) -> str:
        """Take what the repository has now, planted or not. `earlier` is what the last call returned."""
        config = entries.read(f"{self.git_dir}/config")
        now = config.content if config and config.is_regular else earlier or ""
        if earlier is None:
            self.config.write(_blanked(now))
        elif now != earlier:
            with suppress(FileExistsError):
                self._follow_config(earlier, now)
        return now

    def take_over_hooks(self, persons: dict[str, Entry], done: set[str]) -> None:
        self.hooks.make(stat.S_IFDIR)
        for name, hook in self._host_hooks().items():
            if name not in done:
                done.add(name)
                if persons.get(f"{self.git_dir}/{name}") == hook or not self._link_hook(name):
                    self._put_hook(name, hook)

    def _link_hook(self, name: str) -> bool:
        """The same inode, since whoever makes the hook may still be writing it."""
        self._hook(name).make_folder()
        try:
            with entries.reach(f"{self.git_dir}/{name}") as source, entries.reach(self._hook(name).path) as own:
                files.remove(own)
                os.link(source, own, follow_symlinks=False)
        except OSError:
            return False
        return True

    def start_from(self, host_files: dict[str, Entry]) -> None:
        """After a take-over: what is then set aside on the host is not a change for the copy to follow."""
        prefix = f"{self.git_dir}/"
        self._remember({path[len(prefix) :]: entry for path, entry in host_files.items() if path.startswith(prefix)})

    def follow_host(self, config: Entry | None) -> None:
        """`config` is the host's, once it has been looked over."""
        base = dict(self.base)
        self.hooks.make(stat.S_IFDIR)
        hooks = self._host_hooks()
        for name in hooks.keys() | {name for name in base if name.startswith("hooks/")}:
            if hooks.get(name) != base.get(name):
                self._follow_hook(name, base.pop(name, None), hooks.get(name))
        base |= hooks
        try:
            if config and (config != base.get("config") or not os.path.lexists(self.config.path)):
                self._follow_config(base.get("config", Entry(entries.FILE)).content, config.content)
                base["config"] = config
        except FileExistsError:
            pass
        self._remember(base)

    def _follow_config(self, was: str, now: str) -> None:
        own, merged = self.config.read(), _blanked(now)
        if own is not None and own != _blanked(was):
            base, host, private = (tool.config_entries(c) for c in (_blanked(was), merged, own))
            if host is None or private is None:
                raise FileExistsError  # Someone is in the middle of an edit.
            merged = settings.merge(base or [], host, private)
        # Held as briefly as possible: git does not wait for this lock, it fails.
        with _locked(self.config.path):
            if self.config.read() != own:
                raise FileExistsError
            self.config.write(merged)

    def carry_back(self, scratch: str) -> None:
        path = f"{self.git_dir}/config"
        own, host = self.config.read(), entries.read(path)
        if own is None or host is None or host != self.base.get("config") or own == _blanked(host.content):
            return
        private, current = tool.config_entries(own), tool.config_entries(host.data)
        if private is None or current is None:
            return
        carried = settings.to_carry(private, current)
        # Deleting or renaming a branch removes its tracking.
        branches = {key for key, _ in private if key.startswith("branch.")}
        stale = {k for k, _ in current if k.startswith("branch.") and k.endswith((".remote", ".merge"))} - branches
        stale |= {key for key, _ in carried} & {key for key, _ in current}
        if not carried and not stale:
            return
        content = tool.without_keys(host.data, stale, scratch) + settings.serialize(carried)
        # Checked as git will read it: the file may have ended in the middle of a value.
        if tool.config_entries(content) != [setting for setting in current if setting[0] not in stale] + carried:
            return
        try:
            with _locked(path):
                if entries.read(path) == host:
                    entries.overwrite(path, content)
                    self._remember(self.base | {"config": host._replace(content=os.fsdecode(content))})
        except FileExistsError:
            pass

    def _host_hooks(self) -> dict[str, Entry]:
        listed = [path for path in entries.listing(f"{self.git_dir}/hooks") if not path.endswith(".sample")]
        return {path[len(self.git_dir) + 1 :]: hook for path in listed if (hook := entries.read(path))}

    def _hook(self, name: str) -> PrivateFile:
        return PrivateFile(self.root, f"{os.path.dirname(self.hooks.relative)}/{name}")

    def _follow_hook(self, name: str, was: Entry | None, now: Entry | None) -> None:
        """A hook that the sandbox has changed stays as the sandbox has it."""
        own = entries.read(self._hook(name).path)
        if own is not None and own != was:
            return
        if now:
            self._put_hook(name, now)
        elif own:
            with entries.reach(self._hook(name).path) as file:
                files.remove(file)

    def _put_hook(self, name: str, hook: Entry) -> None:
        file = self._hook(name)
        if hook.kind == entries.LINK:
            file.link(hook.content)
        elif hook.is_regular:
            file.write(hook.data, 0o755 if hook.kind == entries.PROGRAM else 0o644)
        elif os.path.isfile(host := f"{self.git_dir}/{name}"):  # too large to hold as text
            with entries.reach(host) as source:
                file.write(files.read(source, 1 << 30, follow=False) or b"", 0o755)
