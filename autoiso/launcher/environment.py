"""The environment that a command gets inside: an allowlist, applied afresh at each launch."""

from autoiso.base import paths
from autoiso.base.urls import without_url_passwords
from autoiso.state.tickets import Ticket

_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASS", "CRED", "AUTH", "SESSION", "COOKIE", "_PWD", "_PAT", "_DSN")


def _selected(patterns: list[str], host: dict[str, str]) -> list[str]:
    names = [pattern for pattern in patterns if pattern in host]
    for start, _, end in (pattern.partition("*") for pattern in patterns if "*" in pattern):
        names += [name for name in host if name.startswith(start) and name[len(start) :].endswith(end)]
    return names


def inside(ticket: Ticket, host: dict[str, str], service_variables: dict[str, str]) -> dict[str, str]:
    env = {name: without_url_passwords(host[name]) for name in _selected(ticket.env_defaults, host)}
    for name in _selected(ticket.env_passed, host):
        if not ticket.withholds_secrets:
            env[name] = host[name]
        elif not any(word in name.upper() for word in _SECRET_WORDS):
            env[name] = without_url_passwords(host[name])
    env |= service_variables
    env |= ticket.env_set
    if ticket.path_additions:
        env["PATH"] = ":".join([env.get("PATH", "/usr/local/bin:/usr/bin:/bin"), *ticket.path_additions])
    if "PATH" in env:
        env["PATH"] = f"{paths.INSIDE_COMMANDS}:{env['PATH']}"
    for name in ticket.env_unset:
        env.pop(name, None)
    return env
