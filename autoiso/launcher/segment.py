"""The part of the tmux status segment that needs the file system: is a host pane in a marked tree?"""

import os

from autoiso.linux import process
from autoiso.project import resolve


def print_warning(pane_pid: int) -> int:
    """tmux passes a pid rather than a path, which would have to survive a shell."""
    try:
        job = int(process.stat_fields(pane_pid)[process.FOREGROUND])
        folder = os.readlink(f"/proc/{job if os.path.exists(f'/proc/{job}') else pane_pid}/cwd")
    except OSError:
        return 0
    os.write(1, b"#{E:@autoiso-exposed-format}\n" if resolve.marked_folders(folder) else b"\n")
    return 0
