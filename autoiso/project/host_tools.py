"""Running the host's git, gh and gpgconf to learn a credential or a path."""

import os

from autoiso.project import programs, resolve


def run(name: str, *arguments: str, stdin: str = "") -> str:
    """What it prints, or "". It runs in /, so no repository's config applies, and with no project on PATH."""
    program = programs.find(name)
    folders = resolve.unplanted(os.get_exec_path())
    unwanted = ("GIT_DIR", "GIT_WORK_TREE", "PYTHONPATH", "NODE_PATH")
    env = {name: value for name, value in os.environ.items() if name not in unwanted}
    env |= {"PATH": ":".join(folders), "GIT_TERMINAL_PROMPT": "0"}
    printed = programs.output([program, *arguments], env, stdin.encode(), patience=120) if program else None
    return os.fsdecode(printed or b"")
