"""What waits for the person's review, for one project."""

import json
import os
import time
from typing import NamedTuple

from autoiso.base import errors, files, paths
from autoiso.base.moves import Move
from autoiso.linux import entries
from autoiso.linux.entries import Entry
from autoiso.state import path_sets

FORMAT = 1
# A file that was moved away; settings that were taken out of a git config; a file that stays as it was changed.
SET_ASIDE, SETTINGS, CHANGED = "set aside", "settings set aside", "changed"
UNKNOWN = Entry(entries.OTHER, "its earlier content is unknown")
_MAX_ITEM = 128 << 20


class Item(NamedTuple):
    id: str
    kind: str
    path: str
    before: Entry | None
    after: Entry | None
    time: int


type Content = Entry | tuple[str, str | None] | None  # A file, one of git's settings, or the lack of a file.


def _spelling(content: Content) -> str:
    """Stored names are digests of this text, so it is part of the format and follows no class's name."""
    if isinstance(content, Entry):
        return f"Entry(kind={content.kind!r}, content={content.content!r})"
    return "None" if content is None else f"({content[0]!r}, {content[1]!r})"


def acceptance(path: str, content: Content) -> str:
    """What `path_sets.ACCEPTED` holds for something that the person has decided to have."""
    return f"{path}\0{paths.digest(_spelling(content))}"


def is_accepted(path: str, content: Content) -> bool:
    return acceptance(path, content) in path_sets.ACCEPTED


class ReviewQueue:
    def __init__(self, project: str) -> None:
        self.folder = f"{paths.project_dir(project)}/review"
        self.kept_copies = f"{paths.project_dir(project)}/set-aside"
        self.additions = 0

    def count(self) -> int:
        return len(files.names(self.folder))

    def notices(self) -> list[str]:
        count = self.count()
        return [f"{errors.counted(count, 'change')} that the host would run: see `autoiso review`"] if count else []

    def items(self) -> list[Item]:
        found = (self._load(name.removesuffix(".json")) for name in files.names(self.folder))
        return sorted((item for item in found if item), key=lambda item: item.time)

    def kept_copy(self, item: Item) -> str:
        return f"{self.kept_copies}/{item.id}-{item.time}/{os.path.basename(item.path)}"

    def set_aside(self, path: str, before: Entry | None, after: Entry) -> None:
        """It is recorded first, so that a crash in between hides nothing."""
        item = self._save(SET_ASIDE, path, before, after)
        entries.move(path, self.kept_copy(item))
        if before:
            entries.put(path, before)

    def settings_set_aside(self, path: str, text: bytes, whole: Entry) -> None:
        copy = self.kept_copy(self._save(SETTINGS, path, None, Entry(entries.FILE, os.fsdecode(text))))
        files.write(copy, text)
        files.write(f"{copy}.whole", whole.data)

    def changed(self, path: str, before: Entry | None, after: Entry | None) -> None:
        earlier = self._load(_id(CHANGED, path, None))
        if earlier and earlier.before == after:
            self.close(earlier)
        else:
            self._save(CHANGED, path, earlier.before if earlier else before, after)

    def relocate(self, moved: Move) -> None:
        for item in self.items():
            if moved(item.path) != item.path:
                self._write(item._replace(path=moved(item.path)))

    def close(self, item: Item) -> None:
        files.remove(f"{self.folder}/{item.id}.json")

    def _save(self, kind: str, path: str, before: Entry | None, after: Entry | None) -> Item:
        item = Item(_id(kind, path, after), kind, path, before, after, time.time_ns())
        self._write(item)
        self.additions += 1
        return item

    def _write(self, item: Item) -> None:
        files.write(f"{self.folder}/{item.id}.json", json.dumps({"format": FORMAT, **item._asdict()}).encode())

    def _load(self, name: str) -> Item | None:
        file = f"{self.folder}/{name}.json"
        if (content := files.read(file, _MAX_ITEM)) is None:
            return None
        try:
            stored = json.loads(content)
            before, after = (stored[side] and Entry(*stored[side]) for side in ("before", "after"))
            return Item(name, stored["kind"], stored["path"], before, after, stored["time"])
        except ValueError, KeyError, TypeError:
            return Item(name, CHANGED, file, UNKNOWN, Entry(entries.OTHER, "this record is damaged"), 0)


def _id(kind: str, path: str, after: Entry | None) -> str:
    """A file has one entry however often it changes. Each thing set aside has its own."""
    content = _spelling(None if kind == CHANGED else after)
    return paths.digest(f"({kind!r}, {path!r}, {content})")[:8]
