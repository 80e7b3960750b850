"""Frozen records that mypy checks like dataclasses. Importing dataclasses would double the time of a launch."""

lazy from typing import Self

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


@dataclass_transform(frozen_default=True)
class Value:
    """A subclass declares its fields by annotation. Values of different classes are never equal."""

    field_types: dict[str, object] = {}  # noqa: RUF012

    def __init_subclass__(cls) -> None:
        cls.field_types = cls.field_types | cls.__annotations__
        cls.__match_args__ = tuple(cls.field_types)  # type: ignore[attr-defined, misc]

    def __init__(self, *values: object, **named: object) -> None:
        self.__dict__.update(zip(self.field_types, values, strict=False), **named)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and type(other) is type(self) and other.fields() == self.fields()

    def __hash__(self) -> int:
        return hash((type(self), *self.fields().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.fields()})"

    def fields(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.field_types}

    def replace(self, **changes: object) -> Self:
        return type(self)(**self.fields() | changes)
