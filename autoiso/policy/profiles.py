"""Named sets of rules: the user's own, and those that ship with autoiso."""

import os
from functools import cache
from typing import Any

from autoiso.base import files, paths
from autoiso.base.cache import Cache
from autoiso.base.errors import Refusal
from autoiso.rules import schema
from autoiso.rules.parse import parse
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs, code_stamp

_BUILT_IN = f"{paths.PACKAGE}/policy/profiles"


def _user_folder() -> str:
    return f"{paths.config_dir()}/profiles"


def names() -> list[str]:
    found = files.names(_BUILT_IN) + files.names(_user_folder())
    return sorted({name.removesuffix(".toml") for name in found if name.endswith(".toml")})


@cache
def _parsed_built_in() -> dict[str, list[tuple[Any, ...]]]:
    def parse_all() -> dict[str, list[tuple[Any, ...]]]:
        parsed = {}
        for file in files.names(_BUILT_IN):
            name = file.removesuffix(".toml")
            rules = parse(files.read(f"{_BUILT_IN}/{file}") or b"", f"profile {name}", schema.PROFILE)
            parsed[name] = [rule.to_plain() for rule in rules]
        return parsed

    cache_file = Cache("profiles", code_stamp(), paths.runtime_dir())
    parsed: dict[str, list[tuple[Any, ...]]] = cache_file.get("all", parse_all)
    if os.path.isdir(paths.runtime_dir()):  # Only a launch makes it.
        cache_file.save()
    return parsed


def load(use: Rule, inputs: Inputs) -> list[Rule]:
    """The user's profile of that name replaces the built-in one."""
    own = f"{_user_folder()}/{use.text}.toml"
    inputs.stamp(_user_folder())  # One look tells each later launch that no profile has been added.
    built_in = f"{_BUILT_IN}/{use.text}.toml"
    if files.exists(own) and (content := inputs.read(own)) is not None:
        return parse(content, own, schema.PROFILE)
    if os.path.exists(built_in):
        return [Rule.from_plain(fields) for fields in _parsed_built_in()[use.text]]
    raise Refusal(f'{use.origin()}: no profile is named "{use.text}"', f"Profiles: {', '.join(names())}.")
