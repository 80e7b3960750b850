"""Named sets of rules: the user's own, and those that ship with autoiso."""

import os

from autoiso import files, paths
from autoiso.errors import Refusal
from autoiso.launch.ticket import Inputs
from autoiso.policy import schema
from autoiso.policy.parse import parse
from autoiso.policy.rules import Rule

_BUILT_IN = f"{paths.PACKAGE}/policy/profiles"


def _user_folder() -> str:
    return f"{paths.config_dir()}/profiles"


def names() -> list[str]:
    found = files.names(_BUILT_IN) + files.names(_user_folder())
    return sorted({name.removesuffix(".toml") for name in found if name.endswith(".toml")})


def load(use: Rule, inputs: Inputs) -> list[Rule]:
    """The user's profile of that name replaces the built-in one."""
    own = f"{_user_folder()}/{use.value}.toml"
    inputs.stamp(_user_folder())  # One look tells each later launch that no profile has been added.
    built_in = f"{_BUILT_IN}/{use.value}.toml"
    if files.exists(own) and (content := inputs.read(own)) is not None:
        return parse(content, own, schema.PROFILE_KEYS)
    if os.path.exists(built_in):
        return parse(files.read(built_in) or b"", f"profile {use.value}", schema.PROFILE_KEYS)
    raise Refusal(f'{use.origin()}: no profile is named "{use.value}"', f"Profiles: {', '.join(names())}.")
