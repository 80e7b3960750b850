"""The formats of settings that are read by their parsers: JSON, TOML and git's config."""

import json
import os
from typing import Any

lazy import tomlkit

lazy from autoiso.project import git_config

GIT_CONFIG = "/git/config"  # A file that git includes may have any name, so it is passed on under this one.


def is_git_config(path: str) -> bool:
    return path.endswith(("/.gitconfig", GIT_CONFIG, "/.git/config"))


def parse(content: bytes, path: str) -> dict[str, Any] | None:
    """None if it has no such format, or does not parse."""
    try:
        if path.endswith(".json"):
            parsed = json.loads(content or b"{}")
            return parsed if isinstance(parsed, dict) else None
        if path.endswith(".toml"):
            return tomlkit.parse(content.decode("utf-8-sig"))
    except ValueError, RecursionError:
        return None
    if is_git_config(path):
        settings = git_config.parse(content)
        return None if settings is None else git_config.by_key(settings)
    return None


def serialize(parsed: dict[str, Any], path: str) -> bytes:
    if path.endswith(".json"):
        return json.dumps(parsed, indent=2).encode() + b"\n"
    if path.endswith(".toml"):
        return os.fsencode(tomlkit.dumps(parsed))
    return git_config.serialize([(key, value) for key, values in parsed.items() for value in values])
