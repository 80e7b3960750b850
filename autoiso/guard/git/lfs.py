"""Making sure that large files which were committed inside go along when the host pushes."""

import os
import re
import stat

from autoiso.linux.folders import HeldFolder, in_memory

# git-lfs replaces only the hooks that it knows, and leaves this one as it is.
_HOOK = b"""#!/bin/sh
# autoiso wrote this hook when a sandbox stored a large file. Without it, a push would leave that file behind.
exec git lfs pre-push "$@"
"""
# These are the hooks that `git lfs install` writes. Their message differs between versions, and can run nothing.
_STANDARD_HOOK = (
    r'#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo|printf) >&2(?: "(?:[^"$`\\]|\\n)*")+; exit 2; \}\n'
    r'git lfs (?:pre-push|post-checkout|post-commit|post-merge) "\$@"\n'
)


def is_standard_hook(content: str) -> bool:
    return content == _HOOK.decode() or re.fullmatch(_STANDARD_HOOK, content) is not None


def ensure_upload_hook(host: HeldFolder, git_dir: str) -> None:
    hook = os.path.join(git_dir, "hooks/pre-push")
    folder = host.status(os.path.dirname(hook))
    if host.status(hook) is None and (folder is None or stat.S_ISDIR(folder.st_mode)):
        host.make_parents(hook)
        with open(in_memory(_HOOK, 0o755), "rb") as file:
            host.copy(file.fileno(), hook)
