"""A short instruction for each agent, in a file of its own, so that the person's instructions stay as they are."""

import json
import os
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.plan.plan import Plan
from autoiso.state.instances import Instance

_SUMMARY = (
    "You run in an autoiso sandbox. If a path is missing or read-only, or a host or a variable is unavailable, "
    "run `autoiso explain PATH|HOST|VARIABLE` before you try anything else."
)
_TEXT = f"""\
{_SUMMARY}

- `autoiso log` lists recent refusals, and `autoiso status` the policy.
- `autoiso allow [--write] PATH|HOST` asks the user and waits. If it exits with 0, try again; nothing needs a restart.
- `autoiso outside -- COMMAND` asks to run one command on the host. sudo and the host's Docker do not work here.
- Do not look for a way around the sandbox. If the user says no, tell them what you could not do.
"""
_EXTENSION = json.dumps({"name": "autoiso", "version": "1.0.0", "contextFileName": "GEMINI.md"})
# By the variable that moves an agent's folder, and that folder's usual name.
_FILES = {
    ("CLAUDE_CONFIG_DIR", ".claude"): {"rules/autoiso.md": _TEXT},
    ("CODEX_HOME", ".codex"): {"skills/autoiso/SKILL.md": f"---\nname: autoiso\ndescription: {_SUMMARY}\n---\n{_TEXT}"},
    ("COPILOT_HOME", ".copilot"): {"instructions/autoiso.instructions.md": f'---\napplyTo: "**"\n---\n{_TEXT}'},
    ("", ".gemini"): {"extensions/autoiso/gemini-extension.json": _EXTENSION, "extensions/autoiso/GEMINI.md": _TEXT},
}
_NAME = "instructions.md"
VARIABLES = {"OPENCODE_CONFIG_CONTENT": json.dumps({"instructions": [f"{paths.INSIDE_SERVICES}/{_NAME}"]})}


def supply(plan: Plan, instance: Instance) -> None:
    """Only an agent that the person has gets files, and only in the private home."""
    files.write(f"{instance.services}/{_NAME}", _TEXT.encode(), durable=False)
    for (variable, usual), contents in _FILES.items():
        folder = os.environ.get(variable) or f"{paths.home()}/{usual}"
        own = plan.view.private_file(paths.real(folder))
        is_installed = any(os.access(f"{each}/{usual[1:]}", os.X_OK) for each in os.get_exec_path())
        for name, text in (
            contents.items() if own and (is_installed or os.path.isdir(folder) or os.path.isdir(own.path)) else ()
        ):
            with suppress(OSError):
                if (file := plan.view.private_file(f"{paths.real(folder)}/{name}")) and file.read() != text.encode():
                    file.write(text.encode())
