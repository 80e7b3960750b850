"""Telling a generated string from a name, a word or a version."""

import re
from functools import lru_cache
from itertools import pairwise

MIN_LENGTH = 12
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(
    r"[^aeiouy]{5}|q[^ul]|[jv][^aeiousy]|[^aeiouynb]j|[^aeiou]x[^aeiouym]|[^aeiouytz]z[^aeiou]"
)
_HEX = re.compile(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_hex(token: str) -> bool:
    return _HEX.fullmatch(token) is not None


def is_uuid(token: str) -> bool:
    return _UUID.fullmatch(token) is not None


def _is_word(run: str) -> bool:
    run = run.lower()
    vowels = sum(map(run.count, "aeiouy"))
    return len(run) >= 3 and vowels * 6 >= len(run) and not _UNPRONOUNCEABLE.search(run)


def _is_ordered(token: str) -> bool:
    """Alphabets, lists of option letters and colour codes are in order, or repeat themselves."""
    steps = [ord(second) - ord(first) for first, second in pairwise(token.lower())]
    return sum(0 <= step <= 3 for step in steps) > 0.55 * len(steps) or len(set(token)) < min(len(token) * 0.45, 14)


@lru_cache(maxsize=1 << 16)
def looks_random(token: str) -> bool:
    """Hexadecimal digits do not count, since only their surroundings tell a key from a hash."""
    parts = re.findall(r"[A-Za-z0-9]+", token)
    if len(parts) > 1 and any(looks_random(part) for part in parts if len(part) >= MIN_LENGTH):
        return True
    core = "".join(part for part in parts if len(part) < 6 or not is_hex(part))
    if len(core) < MIN_LENGTH or len(core) < 7 * len(parts) or is_hex(core) or _is_ordered(core):
        return False
    runs = [*_RUN.findall(part) for part in parts]
    in_words = sum(len(run) for run in runs if _is_word(run)) / len(core)
    numbers = sum(run.isdigit() for run in runs)
    if core.islower() or core.isupper():
        return (
            len(core) >= 16 and numbers >= (2 if len(parts) == 1 else 4) and in_words < (0.75 if numbers > 3 else 0.4)
        )
    if not numbers:
        return len(core) >= 16 and len(runs) * 3 >= len(core) and in_words < 0.45
    return len(runs) >= 7 and len(runs) * 3.2 >= len(core) and in_words < (0.6 if len(core) >= 20 else 0.45)
