"""Bringing a private home up to date, while bubblewrap starts."""

import fcntl
import os
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.home import contents, keyrings
from autoiso.linux import helpers, process
from autoiso.plan.plan import Plan
from autoiso.rules.keys import Key
from autoiso.state.private_files import PrivateFile
lazy from autoiso.home import copies
lazy from autoiso.home.project_files import ProjectFiles

# The launch waits for this much of the newest conversations. The others arrive while the pane is open.
_AWAITED_BYTES = 1 << 20
_AWAITED_SECONDS = 10


def update_settings(plan: Plan, is_alone: bool) -> list[str]:
    """Returns notices."""
    if plan.home_update is None:
        return []
    is_done, notices = copies.apply(plan.home_update, plan.home.restored, plan.home_owner, is_alone)
    if is_done:
        contents.remember(plan.home, plan.home_update, plan.home_owner)
    else:
        files.remove(contents.version_file(plan.home_owner))
    return plan.home_update.notices + notices


class ProjectCopier:
    """What programs remember changes all day, so it is looked at for every sandbox, in a process of its own."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.done: int | None = None
        policy = plan.policy
        sources = [*policy.home[Key.HOME_APPROVALS], *policy.home[Key.HOME_CONVERSATIONS], contents.claude_state_file()]
        if (
            any(map(os.path.exists, sources))
            or policy.home[Key.HOME_HISTORY]
            or policy.shared_logins
            or keyrings.has_gpg_agent(policy)
        ):
            self.done, signal = os.pipe()
            helpers.start_detached("autoiso-copier", lambda: self._copy(signal), keep=[signal])
            os.close(signal)

    def wait(self) -> None:
        if self.done is not None:
            process.wait_readable(self.done, _AWAITED_SECONDS)
            os.close(self.done)

    def _place(self, path: str) -> PrivateFile | None:
        return None if self.plan.denies(path) else self.plan.view.private_file(path)

    def _copy(self, signal: int) -> None:
        plan = self.plan
        busy = os.open(f"{paths.project_dir(plan.home_owner)}/copying.lock", os.O_CREAT, 0o600)
        with suppress(OSError):  # The disk may be full, or an earlier copier may still be at work.
            fcntl.flock(busy, fcntl.LOCK_EX | fcntl.LOCK_NB)
            copier = ProjectFiles(plan.policy, plan.home_owner, plan.home, self._place)
            copier.copy_state()
            copied = 0
            for path in copier.conversations():
                if copied <= _AWAITED_BYTES < (copied := copied + os.path.getsize(path)):
                    copier.copies.save()
                    os.close(signal)
                    os.nice(10)
                copier.copy_conversation(path)
            copier.copies.save()
