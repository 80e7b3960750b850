"""The public halves of ssh and gpg, which the forwarded agents are no use without."""

import os
import re

from autoiso.base import files, paths
from autoiso.plan.dotfiles import Dotfiles
from autoiso.policy.model import Consent, Policy
from autoiso.project import links
from autoiso.rules.keys import Key

_SYSTEM_CONFIG = "/etc/ssh/ssh_config"
_GPG_PUBLIC = ("pubring.kbx", "pubring.gpg", "trustdb.gpg", "gpg.conf", "common.conf", "public-keys.d/pubring.db")


def has_ssh_agent(policy: Policy) -> bool:
    return policy.credential(Key.SSH_AGENT) is not Consent.NEVER and bool(os.environ.get("SSH_AUTH_SOCK"))


def gpg_home() -> str:
    return os.environ.get("GNUPGHOME") or f"{paths.home()}/.gnupg"


def has_gpg_agent(policy: Policy) -> bool:
    return policy.credential(Key.GPG_AGENT) is not Consent.NEVER and bool(
        files.names(f"{gpg_home()}/private-keys-v1.d")
    )


def copies(policy: Policy) -> dict[str, str]:
    """Host files to copy into the private home, by the path that they get there."""
    found = {}
    if has_ssh_agent(policy):
        known_hosts = f"{paths.home()}/.ssh/known_hosts"
        found[known_hosts] = known_hosts
    if has_gpg_agent(policy):
        found |= {f"{paths.home()}/.gnupg/{name}": f"{gpg_home()}/{name}" for name in _GPG_PUBLIC}
    return found


def add_ssh(dotfiles: Dotfiles, policy: Policy) -> None:
    if has_ssh_agent(policy):
        folder = f"{paths.home()}/.ssh"
        for name in files.names(folder):
            if name in ("config", "allowed_signers") or name.endswith(".pub"):
                dotfiles.add(f"{folder}/{name}")
    if os.getuid():
        # Inside, root's files belong to nobody, and ssh refuses an included file with such an owner.
        dotfiles.stand_ins |= _included(_SYSTEM_CONFIG, depth=4)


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
