"""Mounting views over git directories, and keeping their server alive."""

import os
from collections.abc import Callable
lazy import pickle

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.base.moves import Move
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.wire import Channel
from autoiso.bubblewrap.view import Kind
from autoiso.guard.masks import Masks
from autoiso.guard.messages import SERVER_NAME, ChangeSurroundings, SecureGitlinks, ServeView
from autoiso.linux import entries, fuse, helpers, mounts, process
from autoiso.linux.folders import HeldFolder
from autoiso.linux.loop import Loop
from autoiso.state.journal import Journal
from autoiso.state.log import FAILED, Log
lazy from autoiso.guard.git.checks import Surroundings
lazy from autoiso.guard.git.server import Server
lazy from autoiso.guard.git.unlinker import Unlinker

_MAX_RESTARTS = 5


def _load_server() -> None:
    """Priority belongs to a thread, so this gives way to the pane that is opening, and serving later does not."""
    os.nice(10)
    os.environ["FUSE_LIBRARY_PATH"] = fuse.library() or ""
    from autoiso.guard.git import server  # noqa: F401


class Views:
    def __init__(self, journal: Journal, scratch: str, masks: Masks, loop: Loop, sandbox_ended: int) -> None:
        self.journal = journal
        self.scratch = scratch
        self.masks = masks
        self.loop = loop
        self.sandbox_ended = sandbox_ended
        self.secure: Callable[[str, list[str]], None] = lambda *_: None
        self.untracked_markers: list[str] = []
        self.mounted: dict[str, HeldFolder] = {}
        self.unserved: list[tuple[str, list[int]]] = []
        self.pid = 0
        self.restarts = 0

    def has(self, git_dir: str) -> bool:
        return git_dir in self.mounted and os.path.samestat(os.fstat(self.mounted[git_dir].fd), os.lstat(git_dir))

    def mount(self, git_dir: str, just_before: Callable[[], object] = lambda: None) -> None:
        """Whoever touches the view waits until `serve` is called."""
        with entries.reach(git_dir) as name:
            folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
        device = os.open(fuse.DEVICE, os.O_RDWR)
        trees = [fuse.new_mount(device)]
        mounter = self.masks.mounter
        just_before()
        with mounter.inside():
            for holder, inside in self.masks.view.showings(git_dir):
                with mounter.opened(inside) as place:
                    if place is not None and holder.kind == Kind.WRITABLE:
                        mounts.attach(trees[-1], place)
                        trees.append(mounts.clone(trees[0]))
        self.unserved.append((git_dir, [device, folder, trees.pop()]))
        for tree in trees:
            os.close(tree)
        if git_dir in self.mounted:
            os.close(self.mounted[git_dir].fd)
        self.mounted[git_dir] = HeldFolder(os.dup(folder))

    def has_been_absorbed(self, git_dir: str) -> bool:
        """Only the host can move a git directory into one that has a view, as `git submodule absorbgitdirs` does."""
        return any(map(self.has, paths.lineage(self.mounted[git_dir].path)[1:]))

    def serve(self) -> None:
        if self.unserved and not self.pid:
            self._start_server()
        while self.unserved:
            git_dir, fds = self.unserved.pop()
            self.orders.send(ServeView(git_dir, self.untracked_markers), fds, seconds=60)
            for fd in fds:
                os.close(fd)

    def relocate(self, move: Move) -> None:
        self.mounted = {move(git_dir): held for git_dir, held in self.mounted.items()}
        self.untracked_markers = [move(marker) for marker in self.untracked_markers]
        self.tell_surroundings()

    def tell_surroundings(self) -> None:
        if self.pid:
            order = ChangeSurroundings(pickle.dumps(self.masks.view), self.journal.writable, self.untracked_markers)
            self.orders.send(order, seconds=60)

    def _start_server(self) -> None:
        files.make_private_dirs(folder := paths.private_git_dir(self.journal.project))
        store = os.open(folder, os.O_PATH)
        self.orders, their_orders = Channel.pair()
        self.questions, their_questions = Channel.pair()

        def be_server() -> None:
            unlinker = Unlinker()
            helpers.start_thread(SERVER_NAME, _load_server).join()
            server = Server(their_orders, their_questions, self.sandbox_ended, self.masks.view, self.journal)
            known = Surroundings(
                self.journal.project, self.scratch, [], server.is_visible, self.journal.is_writable, server.secure
            )
            server.run(known, HeldFolder(store), unlinker)

        kept = [their_orders.fileno(), their_questions.fileno(), self.sandbox_ended, store]
        self.pid = helpers.start(SERVER_NAME, be_server, keep=kept)
        os.close(store)
        their_orders.close()
        their_questions.close()
        self.loop.add(self.questions.fileno(), self._hear)

    def _hear(self) -> None:
        question = self.questions.receive(SecureGitlinks)
        if question is None:
            self._replace_server()
            return
        try:
            self.secure(question.git_dir, question.names)
        except (Refusal, OSError) as error:
            self.questions.send(Refused.of(error))
        else:
            self.questions.send(Done([]))

    def _replace_server(self) -> None:
        """Until new views lie over the dead ones, every access to them fails."""
        self.loop.remove(self.questions.fileno())
        self.questions.close()
        self.orders.close()
        helpers.reap(SERVER_NAME, self.pid, seconds=0.1)
        self.pid = 0
        if process.wait_readable(self.sandbox_ended, 0):
            return
        self.restarts += 1
        Log(self.journal.project).add("helper", FAILED, SERVER_NAME, "it died or hung")
        if self.restarts <= _MAX_RESTARTS:
            for git_dir in [path for path in self.mounted if os.path.isdir(path)]:
                self.mount(git_dir)
            self.serve()
            self.masks.renew()
