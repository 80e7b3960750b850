"""The public halves of ssh and gpg, which the forwarded agents are no use without."""

import os
import re
from collections.abc import Callable

from autoiso.base import files, paths
from autoiso.policy.model import Consent, Policy
from autoiso.project import links, resolve
from autoiso.rules.keys import Key
lazy from autoiso.home.selection import Selection

SSH_CONFIG = "/.ssh/config"  # A file that ssh includes may have any name, so it is passed on under this one.
_SYSTEM_CONFIG = "/etc/ssh/ssh_config"
_GPG_PUBLIC = ("pubring.kbx", "pubring.gpg", "trustdb.gpg", "gpg.conf", "common.conf", "public-keys.d/pubring.db")


def has_ssh_agent(policy: Policy) -> bool:
    is_allowed = policy.credential(Key.SSH_AGENT) is not Consent.NEVER
    return is_allowed and bool(os.environ.get("SSH_AUTH_SOCK") or named_ssh_agents())


def named_ssh_agents() -> list[str]:
    """The sockets that ssh's config names with IdentityAgent, as password managers have it."""
    config = paths.real(f"{paths.home()}/.ssh/config")
    content = b"" if resolve.could_be_planted(config) else files.try_read(config) or b""
    if b"dentity" not in content:
        return []
    named = re.findall(r'(?im)^[ \t]*identityagent[ \t=]+"?([~/][^"\r\n]*?)"?[ \t]*\r?$', os.fsdecode(content))
    return [path for path in dict.fromkeys(map(os.path.expanduser, named)) if os.path.exists(path)]


def gpg_home() -> str:
    return os.environ.get("GNUPGHOME") or f"{paths.home()}/.gnupg"


def has_gpg_agent(policy: Policy) -> bool:
    return policy.credential(Key.GPG_AGENT) is not Consent.NEVER and bool(
        files.names(f"{gpg_home()}/private-keys-v1.d")
    )


def public_gpg_files(policy: Policy) -> dict[str, str]:
    """Host files to copy into the private home, by the path that they get there."""
    names = _GPG_PUBLIC if has_gpg_agent(policy) else ()
    return {f"{paths.home()}/.gnupg/{name}": f"{gpg_home()}/{name}" for name in names}


def add_ssh(selection: Selection, policy: Policy) -> None:
    if not has_ssh_agent(policy):
        return
    folder, reason = f"{paths.home()}/.ssh", "ssh's agent is no use without it"
    selection.stamps.note_names(folder)
    selection.add_setting(f"{folder}/config", reason, is_listed=True)
    for name in files.names(folder):
        if name in ("known_hosts", "allowed_signers") or name.endswith(".pub"):
            selection.add_tool(f"{folder}/{name}", reason, is_listed=True)


def is_config(file: str) -> bool:
    """A pattern such as `Include *` matches keys too."""
    content = files.try_read(file) or b""
    return (
        b"PRIVATE KEY" not in content
        and re.search(rb"(?im)^\s*(?:host|match|include|user|\w+ (?:yes|no))\b", content) is not None
    )


def system_includes(stamp: Callable[[str], None]) -> dict[str, bytes]:
    """Inside, root's files belong to nobody, and ssh refuses an included file with such an owner."""
    found = _included(_SYSTEM_CONFIG, depth=4) if os.getuid() else {}
    for path in (_SYSTEM_CONFIG, f"{_SYSTEM_CONFIG}.d", *found):
        stamp(path)
    return found


def _included(config: str, depth: int) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    text = os.fsdecode(files.try_read(config) or b"") if depth else ""
    for line in re.findall(r"(?im)^[ \t]*include[ \t=]+(.+)", text):
        for word in line.split():
            folder, name = os.path.split(os.path.join(os.path.dirname(_SYSTEM_CONFIG), word.strip('"')))
            start, star, end = name.partition("*")
            for each in files.names(folder) if os.access(folder, os.R_OK) else ():
                real = links.follow(f"{folder}/{each}").real
                matches = each.startswith(start) and each.endswith(end) if star else each == name
                if matches and (content := files.try_read(real)) is not None:
                    found |= {real: content} | _included(real, depth - 1)
    return found
