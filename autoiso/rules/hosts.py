"""Host names and the patterns of a host list: `example.com`, `*.example.org`, `git.example.com:2222`."""

import re
lazy import ipaddress

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
_NAME = rf"{_LABEL}(?:\.{_LABEL})*"
_PATTERN = rf"((?:\*\.)?{_NAME}|\[[0-9a-f:.]{{2,45}}\])(?::([1-9][0-9]{{0,4}}))?"
_MAX_NAME = 253
# What a pattern without a port allows: ssh for git, http and https.
DEFAULT_PORTS = (22, 80, 443)


def parse(text: str) -> tuple[str, int | None] | None:
    """The lower-case host and the port of `host[:port]`, or None if it is anything else."""
    if not text.isascii() or len(text) > _MAX_NAME + len(".:65535"):
        return None
    match = re.fullmatch(_PATTERN, re.sub(r"\.(?=:[0-9]+\Z|\Z)", "", text.lower(), count=1))
    if not match or len(match[1]) > _MAX_NAME or int(match[2] or 0) > 65535:
        return None
    return match[1], int(match[2]) if match[2] else None


def address_and_port(text: str) -> tuple[str, int] | None:
    name, port = parse(text) or ("", None)
    try:
        return (str(ipaddress.ip_address(name.strip("[]"))), port) if port else None
    except ValueError:
        return None


def entry_for(name: str, port: int) -> str:
    """The narrowest entry of a list that allows this."""
    return name if port in DEFAULT_PORTS else f"{name}:{port}"


def covers(pattern: str, host: str, port: int | None) -> bool:
    """Whether a valid pattern allows a parsed host. `host` may be a pattern's, to compare two lists."""
    parsed = parse(pattern)
    if parsed is None:
        return False
    name, allowed_port = parsed
    name_matches = host.endswith(name[1:]) if name.startswith("*.") else host == name
    return name_matches and (port == allowed_port or (allowed_port is None and port in DEFAULT_PORTS))


def intersect(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """Patterns that both lists allow."""

    def within(pattern: str, others: tuple[str, ...]) -> bool:
        parsed = parse(pattern)
        return parsed is not None and any(covers(other, *parsed) for other in others)

    both = set(first) & set(second)
    kept = [p for p in first if p in both or within(p, second)]
    return tuple(dict.fromkeys(kept + [p for p in second if p not in both and within(p, first)]))
