"""The environment that a command gets inside: an allowlist, applied afresh at each launch."""

from autoiso.state.tickets import Ticket


def without_url_passwords(text: str) -> str:
    """Drop `user:password@` and `token@` from every URL. The user name of an ssh URL is no secret."""
    head, *rests = text.split("://")
    parts = [head]
    for rest in rests:
        end = min((i for i in map(rest.find, "/ \t\r\n\"'") if i >= 0), default=len(rest))
        login, at, _ = rest[:end].rpartition("@")
        keep = not at or (parts[-1].endswith("ssh") and ":" not in login)
        parts.append(rest if keep else rest[len(login) + 1 :])
    return "://".join(parts)


def _selected(patterns: list[str], host: dict[str, str]) -> list[str]:
    names = [pattern for pattern in patterns if pattern in host]
    for start, _, end in (pattern.partition("*") for pattern in patterns if "*" in pattern):
        names += [name for name in host if name.startswith(start) and name[len(start) :].endswith(end)]
    return names


def inside(ticket: Ticket, host: dict[str, str]) -> dict[str, str]:
    env = {name: without_url_passwords(host[name]) for name in _selected(ticket.env_defaults, host)}
    env.update({name: host[name] for name in _selected(ticket.env_passed, host)})
    env |= ticket.env_set
    if ticket.path_additions:
        env["PATH"] = ":".join([env.get("PATH", "/usr/local/bin:/usr/bin:/bin"), *ticket.path_additions])
    for name in ticket.env_unset:
        env.pop(name, None)
    return env
