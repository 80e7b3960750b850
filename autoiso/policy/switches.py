"""Settings with one value, ordered from closed to open."""

from typing import Any, NamedTuple

from autoiso.rules import hosts, schema

INTERNET, LOCAL = "network.internet", "network.local"
ASK = "ask"


class Switch(NamedTuple):
    value: Any  # False, then "ask" or a tuple of hosts or ports, then True
    origin: str

    def set_to(self, value: Any, origin: str) -> "Switch":
        """The inner switch wins, but two lists add up."""
        if isinstance(value, tuple) and isinstance(self.value, tuple):
            value = tuple(dict.fromkeys(self.value + value))
        return Switch(value, origin)

    def capped(self, limit: Any, origin: str) -> "Switch":
        if limit is True or self.value is False or limit == self.value:
            return self
        if limit is False or self.value is True:
            return Switch(limit, origin)
        if any(isinstance(item, int) for item in (*limit, *self.value)):
            both = tuple(port for port in self.value if port in limit)
        else:
            both = hosts.intersect(self.value, limit)
        return self if both == self.value else Switch(both, origin)

    def permissions(self, key: str) -> list[str]:
        name = key.removeprefix("network.").replace("credentials.", "credential ")
        if isinstance(self.value, tuple):
            unit = "hosts" if key == INTERNET else "ports"
            return [f"{name}: only listed {unit}", *(f"{name} {item}" for item in self.value)]
        return [f"{name}: {ASK if self.value == ASK else 'on' if self.value else 'off'}"]


def defaults() -> dict[str, Switch]:
    values = {INTERNET: True, LOCAL: True} | {f"credentials.{name}": ASK for name in schema.CREDENTIALS}
    return {key: Switch(value, "default") for key, value in values.items()}


KEYS = tuple(defaults())
