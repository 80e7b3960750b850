"""A rule: one statement of a marker, a profile or a flag, as it was written."""

from typing import Any, NamedTuple

from autoiso.base import paths


class Rule(NamedTuple):
    key: str  # dotted, as in "files.read"
    value: Any  # hashable; `schema.KEYS` gives each key's shape
    file: str
    lines: tuple[int, ...] = ()  # of the value, or of each of its items

    @property
    def statement(self) -> tuple[str, Any]:
        """What the rule says, wherever it stands."""
        return self.key, self.value

    @property
    def is_built_in(self) -> bool:
        return self.file.startswith("profile ")

    def origin(self, item: int = 0) -> str:
        file = paths.shorten(self.file)
        return f"{file}:{self.lines[item]}" if item < len(self.lines) else file

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Rule":
        key, value, file, lines = fields
        return cls(key, tuple(value) if isinstance(value, list) else value, file, tuple(lines))
