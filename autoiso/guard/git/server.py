"""The process that serves a sandbox's git views. It is not the guard, since that must stay free of threads."""

import gc
import inspect
import logging
import os
import pickle
import threading
from collections.abc import Callable
from functools import partial

import mfusepy

from autoiso.base.pane_messages import Done, Refused
from autoiso.base.wire import Channel
from autoiso.bubblewrap.view import View
from autoiso.guard.git.checks import Surroundings
from autoiso.guard.git.operations import Operations
from autoiso.guard.git.unlinker import Unlinker
from autoiso.guard.git.view import GitView
from autoiso.guard.messages import SERVER_NAME, ChangeSurroundings, SecureGitlinks, ServeView
from autoiso.linux import helpers, namespaces, process
from autoiso.linux.folders import HeldFolder
from autoiso.state.journal import Journal

_GUARD_SECONDS = 60
_IDLE_SECONDS = 3600


class _CrashLog(logging.Handler):
    """mfusepy logs an exception in a call, and fails that call."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            helpers.record_crash(SERVER_NAME, self.format(record))


class Server:
    def __init__(self, orders: Channel, questions: Channel, sandbox_ended: int, mounts: View, journal: Journal) -> None:
        self.mounts = mounts
        self.journal = journal
        self.orders = orders
        self.questions = questions
        self.sandbox_ended = sandbox_ended
        self.asking = threading.Lock()

    def is_visible(self, path: str) -> bool:
        return self.mounts.shows_host(path)

    def secure(self, git_dir: str, gitlinks: list[str]) -> bool:
        with self.asking:
            self.questions.send(SecureGitlinks(git_dir, gitlinks))
            reply = self.questions.receive(Done, Refused, seconds=_GUARD_SECONDS)
            if reply is None:
                self.questions.socket.shutdown(2)  # A late answer must not pass for that to the next question.
            return isinstance(reply, Done)

    def run(self, surroundings: Surroundings, store: HeldFolder, unlinker: Unlinker) -> None:
        """It outlives a guard that dies, so that git goes on working in the open panes."""
        namespaces.drop_capabilities()
        os.umask(0)  # The kernel has applied the caller's.
        logging.basicConfig(level=logging.ERROR, handlers=[_CrashLog()])
        gc.freeze()
        gc.enable()
        watched = [self.sandbox_ended, self.orders.fileno()]
        views: list[GitView] = []
        while self.sandbox_ended not in (ready := process.wait_for_any(watched, _IDLE_SECONDS)):
            if not ready:
                continue
            order, fds = self.orders.receive_with_fds(ServeView, ChangeSurroundings)
            if isinstance(order, ChangeSurroundings):
                self.mounts, self.journal.writable = pickle.loads(order.pickled_view), order.writable
                for view in views:
                    view.exclude(order.untracked_markers)
                continue
            if not isinstance(order, ServeView):
                watched.remove(self.orders.fileno())
                continue
            device, folder, mount = fds
            known = surroundings._replace(untracked_markers=order.untracked_markers)
            view = GitView(order.git_dir, HeldFolder(folder), store, known)
            views.append(view)
            helpers.start_thread(SERVER_NAME, partial(_serve, Operations(view, mount, unlinker), device))


class _OneAtATime:
    """libfuse calls from several threads, so that one call can wait for another. Otherwise they take turns."""

    use_ns = True

    def __init__(self, operations: Operations) -> None:
        for name, call in inspect.getmembers(operations, inspect.ismethod):
            if not name.startswith("_"):
                setattr(self, name, partial(self._in_turn, operations.turn, call))

    @staticmethod
    def _in_turn(turn: threading.Condition, call: Callable[..., object], *arguments: object) -> object:
        with turn:
            return call(*arguments)


def _serve(operations: Operations, device: int) -> None:
    try:
        mfusepy.FUSE(_OneAtATime(operations), f"/dev/fd/{device}", raw_fi=True, foreground=True)
    except RuntimeError:
        pass  # The kernel has ended the connection, as it does when the sandbox ends.
