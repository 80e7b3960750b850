"""One file from two, when both the host and a sandbox have changed a setting."""

import os
from typing import Any, NamedTuple

from autoiso.base import files, paths
from autoiso.home import formats
from autoiso.linux import walk
from autoiso.project import git_config, programs

_ABSENT = sentinel("_ABSENT")


class Merged(NamedTuple):
    content: bytes
    is_whole: bool  # It is False if a change of the sandbox's had to give way.


def merge(base: bytes, own: bytes, host: bytes, name: str) -> Merged:
    """Where both have changed the same thing, the host wins, since its change may be a stricter rule."""
    was, mine, theirs = (formats.parse(content, name) for content in (base, own, host))
    if was is not None and mine is not None and theirs is not None:
        is_whole = _take_changes(mine, was, theirs)
        return Merged(formats.serialize(mine, name), is_whole)
    if own.startswith(base):
        return Merged(host + (b"" if host.endswith(b"\n") else b"\n") + own[len(base) :], True)
    if host.startswith(base) and own.endswith(b"\n"):
        return Merged(own + host[len(base) :], True)
    merged = _by_lines(base, own, host, [])
    return (
        Merged(merged, True) if merged is not None else Merged(_by_lines(base, own, host, ["--theirs"]) or host, False)
    )


def _plain(value: Any) -> Any:
    """tomlkit's values carry their layout."""
    return value.unwrap() if hasattr(value, "unwrap") else value


def _take_changes(own: dict[str, Any], base: dict[str, Any], host: dict[str, Any]) -> bool:
    is_whole = True
    for key in dict.fromkeys([*base, *host]):
        was, mine, theirs = (table.get(key, _ABSENT) for table in (base, own, host))
        if _plain(theirs) in (_plain(was), _plain(mine)):
            continue
        if isinstance(mine, dict) and isinstance(theirs, dict):
            is_whole &= _take_changes(mine, was if isinstance(was, dict) else {}, theirs)
        elif isinstance(mine, list) and isinstance(theirs, list) and not _is_one_value(key, mine, theirs):
            earlier = _plain(was) if isinstance(was, list) else []
            own[key] = _plain(theirs) + [each for each in _plain(mine) if each not in (*earlier, *_plain(theirs))]
        else:
            is_whole &= _plain(mine) == _plain(was)
            if theirs is _ABSENT:
                del own[key]
            else:
                own[key] = _plain(theirs)
    return is_whole


def _is_one_value(key: str, mine: list[Any], theirs: list[Any]) -> bool:
    """Most lists are sets of rules. A command line is not, and git takes the last value of most of its keys."""
    is_of_git = "." in key and key != "safe.directory" and len(mine) == len(theirs) == 1
    return key in ("args", "command", "notify") or is_of_git


def _by_lines(base: bytes, own: bytes, host: bytes, options: list[str]) -> bytes | None:
    git = programs.find("git")
    scratch = f"{paths.runtime_dir()}/merge-{os.urandom(4).hex()}"
    sides = {f"{scratch}/own": own, f"{scratch}/base": base, f"{scratch}/host": host}
    try:
        for path, content in sides.items():
            files.write(path, content, durable=False)
        return programs.output([git, "merge-file", "-p", *options, *sides], git_config.ISOLATED) if git else None
    finally:
        walk.remove_tree(scratch)
