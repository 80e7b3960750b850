"""Remembering slow, pure results between starts: parsed profiles, scanned dotfiles."""

import marshal
import os
from collections.abc import Callable
from typing import Any

from autoiso.base import files, paths
from autoiso.base.errors import Refusal

_MAX_ENTRIES = 20_000


class Cache:
    """Values must be of built-in types. `version` names the code that computes them."""

    def __init__(self, name: str, version: str) -> None:
        self.file = f"{paths.runtime_dir()}/{name}.cache"
        self.version = version
        self.changed = False
        self.values: dict[str, Any] = {}
        try:
            stored_version, values = marshal.loads(files.read(self.file, 1 << 28) or b"")
            self.values = dict(values) if stored_version == version and len(values) < _MAX_ENTRIES else {}
        except (EOFError, ValueError, TypeError, Refusal):
            pass

    def get(self, key: str | bytes, compute: Callable[[], Any]) -> Any:
        if (name := paths.digest(key)) not in self.values:
            self.values[name], self.changed = compute(), True
        return self.values[name]

    def save(self) -> None:
        if self.changed and os.path.isdir(os.path.dirname(self.file)):
            self.changed = False
            try:
                files.write(self.file, marshal.dumps((self.version, self.values)), durable=False)
            except OSError:
                pass  # It is only slower without.
