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
        contents = {name.removesuffix(".toml"): files.read(f"{_BUILT_IN}/{name}") for name in files.names(_BUILT_IN)}
        return {n: list(map(tuple, parse(c or b"", f"profile {n}", schema.PROFILE_KEYS))) for n, c in contents.items()}

    memo = Cache("profiles", code_stamp())
    parsed: dict[str, list[tuple[Any, ...]]] = memo.get("all", parse_all)
    memo.save()
    return parsed


def load(use: Rule, inputs: Inputs) -> list[Rule]:
    """The user's profile of that name replaces the built-in one."""
    own = f"{_user_folder()}/{use.value}.toml"
    inputs.stamp(_user_folder())  # One look tells each later launch that no profile has been added.
    built_in = f"{_BUILT_IN}/{use.value}.toml"
    if files.exists(own) and (content := inputs.read(own)) is not None:
        return parse(content, own, schema.PROFILE_KEYS)
    if os.path.exists(built_in):
        return [Rule(*fields) for fields in _parsed_built_in()[use.value]]
    raise Refusal(f'{use.origin()}: no profile is named "{use.value}"', f"Profiles: {', '.join(names())}.")
