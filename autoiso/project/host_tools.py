"""Running the host's git, gh and gpgconf to learn a credential or a path."""

import os
from collections.abc import Mapping
from contextlib import chdir

from autoiso.project import programs, resolve


def run(host_env: Mapping[str, str], name: str, *arguments: str, stdin: str = "") -> str:
    """What it prints, or "". It runs in /, so no repository's config applies, and with no project on PATH."""
    program = programs.find(name)
    folders = resolve.unplanted(os.get_exec_path(host_env))
    unwanted = ("GIT_DIR", "GIT_WORK_TREE", "PYTHONPATH", "NODE_PATH")
    env = {name: value for name, value in host_env.items() if name not in unwanted}
    env |= {"PATH": ":".join(folders), "GIT_TERMINAL_PROMPT": "0"}
    with chdir("/"):
        printed = programs.output([program, *arguments], env, stdin.encode(), seconds=120) if program else None
    return os.fsdecode(printed or b"")
