"""The socket on which autoiso's commands reach the keeper from inside."""

import os
import socket
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.linux import inotify
from autoiso.services.service import Service
lazy from autoiso.services.control import sandbox_views, server

_VIEWS_SECONDS = 0.05
# The folder of a new worktree may lie outside the sandbox, and git would fail only after making its branch.
_GIT = """\
case " $* " in *" worktree add "*) "$autoiso" before-worktree "$@" || exit ;; esac
set -f
IFS=:
for autoiso in $PATH; do
    [ "$autoiso/git" -ef "$0" ] || [ ! -f "$autoiso/git" ] || [ ! -x "$autoiso/git" ] || exec "$autoiso/git" "$@"
done
echo "git: command not found" >&2
exit 127"""


class Control(Service):
    def start(self) -> None:
        self.context.listen(os.path.basename(paths.INSIDE_CONTROL), self._serve)
        # Opening a file is the one request that every agent's own sandbox allows.
        trigger = f"{self.context.instance.services}/{os.path.basename(paths.INSIDE_VIEWS_TRIGGER)}"
        files.write(f"{trigger}/file", b"", durable=False)
        self.context.watch(trigger, inotify.OPEN, lambda _: self.context.loop.later(_VIEWS_SECONDS, self._write_views))
        # Every hint names this program, and a login shell may have dropped its folder from PATH.
        self.context.supply_command("autoiso", 'exec "$autoiso" "$@"')
        if self.context.plan.location.project:
            self.context.supply_command("git", _GIT)

    def _write_views(self) -> None:
        with suppress(Refusal, OSError):
            sandbox_views.write_file(self.context)

    def _serve(self, connection: socket.socket) -> None:
        server.serve(self.context, connection)
