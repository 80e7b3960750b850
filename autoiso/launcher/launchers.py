"""`isolate` and `auto-isolate`."""

import os
import sys
lazy from collections.abc import Callable

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import CAME_FROM_VARIABLE, Flags, PaneMode
from autoiso.launcher.launch import OFFER_VARIABLE, Launch
from autoiso.linux.command import Command
from autoiso.project import resolve
lazy from autoiso.launcher import default_shell, destination, options, refused, split
lazy from autoiso.launcher.join import Starter
lazy from autoiso.launcher.orders import Order


def launch(program: str, arguments: list[str], start: Starter) -> int:
    flags: Flags = []
    words = arguments
    if program == "auto-isolate" and len(arguments) == 2 and arguments[0] == "-c":
        words = default_shell.words_for(arguments[1], f"{os.path.dirname(sys.executable)}/{program}")
    elif arguments and arguments[0].startswith("-"):
        flags, words = options.parse(program, arguments)
    command = Command.of(words)
    if paths.is_inside():
        if flags:
            raise Refusal("already isolated, and a sandbox cannot change its policy", "Run this on the host.")
        command.exec()
    _open_standard_streams()
    this = Launch(command, start, "on" if program == "isolate" else "auto", flags)
    this.is_fresh = arguments[:1] == ["-c"]

    def prepare() -> None:
        if not this.pane or "AUTOISO_SPLIT" not in os.environ:
            return
        if origin := split.origin_folder(this.pane, paths.working_dir()):
            this.folder = origin
            if not resolve.marked_folders(paths.working_dir()):
                this.mode = "on"

    return _run_or_offer_retry(this, prepare, is_shell=not words)


def resume(mode: PaneMode, place: str, folder: str, arguments: list[str], start: Starter) -> int:
    """See `launch.resume_argv`."""
    flags, (program, *argv) = options.parse("isolate", arguments)
    this = Launch(Command(program, argv), start, mode, flags)
    this.folder, this.announce = folder, True
    this.offer = os.environ.pop(OFFER_VARIABLE, "")
    this.came_from = os.environ.get(CAME_FROM_VARIABLE, "")  # On the host, the shell's hook takes it.
    return _run_or_offer_retry(this, lambda: destination.arrive(place), is_shell=True)


def open_ordered(file: str, start: Starter) -> int:
    """The pane joins the sandbox that opened it, whatever its folder says by now."""
    order, shell = Order.load(file), Command.of([])
    os.chdir(order.cwd)
    command = Command.of([shell.program, "-c", order.command]) if order.command else shell
    this = Launch(command, start, "on", order.flags)
    this.folder, this.order, this.order_file = order.folder, order, file
    if "TMUX_PANE" in order.variables:  # This is a popup, which has no pane to label.
        this.pane = None
    status = this.run()
    return shell.exec() if status is None else status


def _run_or_offer_retry(this: Launch, prepare: Callable[[], None], is_shell: bool) -> int:
    while True:
        try:
            prepare()
            status = this.run()
        except (Refusal, OSError) as error:
            errors.as_refusal(error).report()
            step = refused.ask_next_step() if refused.would_close_terminal(this.pane, is_shell) else refused.QUIT
            if step == refused.BYPASS:
                Command.of([]).exec()  # The person gets a shell, and never the refused command.
            if step == refused.QUIT:
                return errors.REFUSED
        else:
            if status is not None:
                return status
            # A pane that is turned off gets a shell, and never its isolated command on the host.
            if this.mode == "auto" or this.command.is_interactive_shell:
                this.command.exec()
            Command.of([]).exec()


def _open_standard_streams() -> None:
    """If one were closed, a socket to the keeper would take its number and be passed inside."""
    while (fd := os.open(os.devnull, os.O_RDWR)) < 3:
        os.set_inheritable(fd, True)
    os.close(fd)
