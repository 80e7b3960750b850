"""Remembering slow results between starts: parsed profiles, scanned dotfiles."""

import marshal
from collections.abc import Callable
from typing import Any

from autoiso.base import files, paths
from autoiso.base.errors import Refusal

_MAX_ENTRIES = 100_000


class Cache:
    """Values must be of built-in types. `version` names the code that computes them."""

    def __init__(self, name: str, version: str, folder: str) -> None:
        self.file = f"{folder}/{name}.cache"
        self.version = version
        self.changed = False
        self.values: dict[str, Any] = {}
        try:
            stored_version, values = marshal.loads(files.read(self.file, 1 << 28) or b"")
            self.values = dict(values) if stored_version == version and len(values) < _MAX_ENTRIES else {}
        except EOFError, ValueError, TypeError, Refusal:
            pass

    def find(self, key: str | bytes) -> Any:
        return self.values.get(paths.digest(key))

    def put(self, key: str | bytes, value: object) -> None:
        self.values[paths.digest(key)], self.changed = value, True

    def get(self, key: str | bytes, compute: Callable[[], Any]) -> Any:
        if (name := paths.digest(key)) not in self.values:
            self.values[name], self.changed = compute(), True
        return self.values[name]

    def save(self) -> None:
        if self.changed:
            self.changed = False
            try:
                files.write(self.file, marshal.dumps((self.version, self.values)), durable=False)
            except OSError:
                pass  # It is only slower without.
