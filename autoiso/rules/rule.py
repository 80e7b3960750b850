"""A rule: one statement of a marker, a profile or a flag, as it was written."""

from typing import Any, NamedTuple

from autoiso.rules.keys import Key

type RuleValue = bool | int | str | tuple[str, ...] | tuple[int, ...]


class Origin(str):
    """The rule behind a part of a policy, as `file:line`. It is shown, and has no effect."""


class Rule(NamedTuple):
    key: Key
    value: RuleValue  # `schema` gives each key's shape, which the properties below rely on.
    file: str
    lines: tuple[int, ...] = ()  # These are the line of the value, or of each of its items.

    @property
    def text(self) -> str:
        assert isinstance(self.value, str)
        return self.value

    @property
    def texts(self) -> tuple[str, ...]:
        assert isinstance(self.value, tuple)
        return tuple(map(str, self.value))

    @property
    def port(self) -> int:
        assert isinstance(self.value, int)
        return self.value

    @property
    def ports(self) -> tuple[int, ...]:
        assert isinstance(self.value, tuple)
        return tuple(map(int, self.value))

    @property
    def statement(self) -> tuple[Key, RuleValue]:
        """What the rule says, wherever it stands."""
        return self.key, self.value

    @property
    def is_built_in(self) -> bool:
        return self.file.startswith("profile ")

    def origin(self, item: int = 0) -> Origin:
        return Origin(f"{self.file}:{self.lines[item]}" if item < len(self.lines) else self.file)

    def to_plain(self) -> tuple[str, RuleValue, str, tuple[int, ...]]:
        return self.key.value, self.value, self.file, self.lines

    @classmethod
    def from_plain(cls, fields: Any) -> Rule:
        key, value, file, lines = fields
        return cls(Key(key), tuple(value) if isinstance(value, list) else value, file, tuple(lines))
