"""Settings with one value, ordered from closed to open."""

from collections.abc import Callable
from enum import IntEnum
from typing import Final, Literal, NamedTuple

from autoiso.rules.rule import Origin, Rule

DEFAULT = Origin("default")
ASK: Final = "ask"


class Consent(IntEnum):
    NEVER = 0
    ASK = 1
    ALWAYS = 2

    @classmethod
    def of(cls, rule: Rule) -> Consent:
        if isinstance(rule.value, bool):
            return cls.ALWAYS if rule.value else cls.NEVER
        return cls.ASK


class CredentialSwitch(NamedTuple):
    value: Consent
    origin: Origin


class NetworkSwitch[Item: (str, int)](NamedTuple):
    value: bool | tuple[Item, ...] | Literal["ask"]  # A list, or asking, lies between False and True.
    origin: Origin

    @property
    def listed(self) -> tuple[Item, ...]:
        return self.value if isinstance(self.value, tuple) else ()

    def overridden(self, inner: NetworkSwitch[Item]) -> NetworkSwitch[Item]:
        """The inner switch wins, but two lists add up."""
        if isinstance(self.value, tuple) and isinstance(inner.value, tuple):
            return NetworkSwitch(tuple(dict.fromkeys(self.value + inner.value)), inner.origin)
        return inner

    def capped(
        self, limit: NetworkSwitch[Item], intersect: Callable[[tuple[Item, ...], tuple[Item, ...]], tuple[Item, ...]]
    ) -> NetworkSwitch[Item]:
        if limit.value is True or self.value is False or limit.value == self.value:
            return self
        if limit.value is False or self.value is True:
            return limit
        if limit.value == ASK:
            return limit
        if self.value == ASK:  # A listed port is open unasked, which the person has not approved.
            return NetworkSwitch(False, limit.origin)
        both = intersect(self.value, limit.value)
        return self if both == self.value else NetworkSwitch(both, limit.origin)


def internet_of(rule: Rule) -> NetworkSwitch[str]:
    return NetworkSwitch(rule.value if isinstance(rule.value, bool) else rule.texts, rule.origin())


def local_of(rule: Rule) -> NetworkSwitch[int]:
    if rule.value == ASK:
        return NetworkSwitch(ASK, rule.origin())
    return NetworkSwitch(rule.value if isinstance(rule.value, bool) else rule.ports, rule.origin())


def common_ports(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    allowed = set(second)
    return tuple(port for port in first if port in allowed)
