"""Passwords in URLs."""


def without_url_passwords(text: str) -> str:
    """Drop `user:password@` and `token@` from every URL. The user name of an ssh URL is no secret."""
    head, *rests = text.split("://")
    parts = [head]
    for rest in rests:
        end = min((i for i in map(rest.find, "/ \t\r\n\"'") if i >= 0), default=len(rest))
        login, at, _ = rest[:end].rpartition("@")
        keep = not at or (parts[-1].endswith("ssh") and ":" not in login)
        parts.append(rest if keep else rest[len(login) + 1 :])
    # A proxy is often given without a scheme.
    login, at, rest = text.rpartition("@")
    return (
        rest if at and len(parts) == 1 and ":" in login and "/" not in login and " " not in text else "://".join(parts)
    )
