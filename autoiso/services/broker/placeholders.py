"""What stands in a variable where the host has a key."""

import os

# Some programs look at these before they send a key.
_PREFIXES = (
    "sk-ant-api03- sk-ant-oat01- sk-ant- sk-proj- sk-svcacct- sk-or-v1- sk- github_pat_ ghp_ gho_ ghu_ glpat- AIza"
).split()
_USUAL_LENGTH, _LEAST_RANDOM = 48, 16


def like(key: str) -> str:
    prefix = next((prefix for prefix in _PREFIXES if key.startswith(prefix)), "")
    length = max((len(key) or _USUAL_LENGTH) - len(prefix), _LEAST_RANDOM)
    return prefix + ("autoiso" + os.urandom(length).hex())[:length]
