"""Whether a policy needs a network of the sandbox's own."""

import re

from autoiso.base import files
from autoiso.base.errors import unsupported_policy
from autoiso.bubblewrap.support import install_hint, missing_for_gateway, scopes_abstract_sockets
from autoiso.policy.model import Policy


def needs_own_network(policy: Policy) -> bool:
    if policy.internet.value is not True or policy.local.value is not True:
        return True
    if scopes_abstract_sockets():
        return False
    if missing_for_gateway():
        _check_abstract_sockets()
    return not missing_for_gateway()


def _check_abstract_sockets() -> None:
    """A sandbox that shares the host's network, on a kernel without Landlock scoping, can reach them all."""
    listening = re.findall(r"(?m) 00010000 .* @(\S*(?:X11-unix|dbus)\S*)$", files.read_text("/proc/net/unix"))
    if listening:
        raise unsupported_policy(
            f"this kernel cannot hide the abstract socket @{listening[0]}, which leads out of the sandbox",
            f"Use Linux 6.12 or later, or give the sandbox its own network with pasta. {install_hint('passt')}",
        )
