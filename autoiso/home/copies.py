"""Keeping the copies in a private home in step with the host, without losing what a sandbox made of them."""

import itertools
import json
import os
from contextlib import suppress
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.home.contents import Copy, Update
from autoiso.state.private_files import PrivateFile
lazy from autoiso.home import formats, merging

FORMAT = 1
KEPT_SUFFIX = ".before-merge"
_MAX_BASE = 256 << 10
_BYTES = "latin-1"


class Record(NamedTuple):
    """What was last taken from the host."""

    source: str
    digest: str
    base: str | None  # It is the content, unless that is large or no text.
    stamp: str = ""


class Copies:
    def __init__(self, owner: str, name: str) -> None:
        self.top = paths.project_dir(owner)
        self.file = f"{paths.copies_dir(owner)}/{name}.json"
        self.notices: list[str] = []
        self.records: dict[str, Record] = {}
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(files.try_read(self.file, 1 << 31) or b"")["copies"]
            self.records = {key: Record(*fields) for key, fields in stored.items()}
        self.saved = dict(self.records)

    def _key(self, file: PrivateFile) -> str:
        return file.path[len(self.top) + 1 :]

    def _file(self, key: str) -> PrivateFile:
        return PrivateFile(self.top, key)

    def take_over_seeds(self) -> None:
        """Release 0.1.0 kept a digest of each of its copies."""
        with suppress(ValueError, AttributeError):
            for path, digest in json.loads(files.try_read(f"{self.top}/seeds.json") or b"").items():
                self.records.setdefault(f"home{path.removeprefix(paths.home())}", Record(path, digest, None))

    def has(self, file: PrivateFile, stamp: str) -> bool:
        record = self.records.get(self._key(file))
        return record is not None and record.stamp == stamp

    def put(self, file: PrivateFile, copy: Copy, stamp: str = "", restores: bool = False) -> None:
        """With `restores`, a copy that the sandbox has removed comes back though the host's is unchanged."""
        key, digest = self._key(file), paths.digest(copy.content)
        earlier = self.records.get(key)
        if earlier is None or earlier.digest != digest or (restores and not os.path.lexists(file.path)):
            if copy.mode:
                self._write(file, copy, earlier)
            else:
                file.link(os.fsdecode(copy.content))
        elif earlier.stamp != stamp and copy.mode:
            file.set_mode(copy.mode)
        has_base = len(copy.content) <= _MAX_BASE and b"\0" not in copy.content
        self.records[key] = Record(copy.source, digest, copy.content.decode(_BYTES) if has_base else None, stamp)

    def _write(self, file: PrivateFile, copy: Copy, earlier: Record | None) -> None:
        own = file.read()
        if own is None and file.is_regular():
            return  # It has grown too large to read, so it is the sandbox's work.
        if not own or (earlier and paths.digest(own) == earlier.digest):
            file.write(copy.content, copy.mode, over_mount_point=own == b"")
        elif own != copy.content and b"\0" not in own + copy.content:
            self._merge(file, copy, own, "" if earlier is None else earlier.base)

    def _merge(self, file: PrivateFile, copy: Copy, own: bytes, base: str | None) -> None:
        if base is None and formats.parse(own, copy.name) is None:
            return  # Without the earlier text, the sandbox's changes cannot be told from the host's.
        merged = merging.merge((base or "").encode(_BYTES), own, copy.content, copy.name)
        if not merged.is_whole:
            suffixes = (KEPT_SUFFIX + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
            suffix = next(each for each in suffixes if not os.path.lexists(file.path + each))
            file._replace(relative=file.relative + suffix).write(own)
            name = paths.shorten(copy.source)
            self.notices.append(f"{name} changed on both sides; the host's wins, and {name}{suffix} has the other")
        file.write(merged.content, copy.mode)

    def follow_replaced_link(self, link: PrivateFile, target: PrivateFile) -> None:
        """A program that saves by renaming replaces a link with a file, which is then its version of the target."""
        if self._key(link) in self.records and (content := link.read()):
            target.write(content)
            link.remove()
            del self.records[self._key(link)]

    def keep_only(self, wanted: list[PrivateFile], is_alone: bool) -> bool:
        """Returns False if something has to stay for another sandbox. What a sandbox has changed always stays."""
        is_done = True
        for key in self.records.keys() - set(map(self._key, wanted)):
            record, file = self.records[key], self._file(key)
            if not is_alone and os.path.lexists(record.source):
                is_done = False
                continue
            if os.path.lexists(file.path) and paths.digest(file.read_or_link_text() or b"") == record.digest:
                file.remove()
            del self.records[key]
        return is_done

    def save(self) -> None:
        if self.records != self.saved:
            files.write(self.file, json.dumps({"format": FORMAT, "copies": self.records}).encode(), durable=False)
            self.saved = dict(self.records)


def apply(update: Update, restored: list[str], owner: str, is_alone: bool) -> tuple[bool, list[str]]:
    """Returns whether nothing is left to do, and notices."""
    copies, restoring = Copies(owner, "settings"), set(restored)
    copies.take_over_seeds()
    by_source = {copy.source: file for file, copy in update.copies.items()}
    try:
        is_done = copies.keep_only(list(update.copies), is_alone)
        for folder in update.folders:
            folder.make_folder()
        for file, copy in update.copies.items():
            if not copy.mode and (target := by_source.get(paths.real(copy.source))):
                copies.follow_replaced_link(file, target)
        for file, copy in update.copies.items():
            copies.put(file, copy, oct(copy.mode), restores=file.path in restoring)
    finally:
        copies.save()
    files.remove(f"{copies.top}/seeds.json")
    return is_done, copies.notices
