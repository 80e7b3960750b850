"""What still runs in a sandbox, besides its panes' shells."""

import os

from autoiso.linux.command import SHELLS

# Shells, prompts and tools start these by themselves, and do so again when they need one.
_HELPERS = ("autoiso", "gitstatusd", "gpg-agent", "dirmngr", "keyboxd", "ssh-agent", "dbus-", "watchman", "atuin")


def names(proc: str, ignored: tuple[int, ...] = ()) -> list[str]:
    found = set()
    for pid in filter(str.isdigit, os.listdir(proc)):
        try:
            with open(f"{proc}/{pid}/stat", "rb") as file:
                head, _, rest = os.fsdecode(file.read()).rpartition(") ")
        except OSError:
            continue
        name = head.partition("(")[2]
        if int(pid) not in ignored and rest[:1] != "Z" and name not in SHELLS and not name.startswith(_HELPERS):
            found.add(name)
    return sorted(found)[:5]
