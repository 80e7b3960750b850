"""`isolate` and `auto-isolate`."""

import os

from autoiso import errors, paths, resolve
from autoiso.errors import Refusal
from autoiso.launch import options
from autoiso.launch.pane import Pane
from autoiso.launch.process import Command, original_environment
from autoiso.launch.ticket import Flags, Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autoiso.launch.join import Starter


def launch(program: str, arguments: list[str], start: "Starter") -> int:
    flags, words = options.parse(program, arguments)
    command = Command.of(words)
    if paths.is_inside():
        if flags:
            raise Refusal("already isolated, and a sandbox cannot change its policy", "Run this on the host.")
        command.exec()
    _open_standard_streams()
    pane = Pane.current()
    while True:
        try:
            return _launch_once(program == "isolate", flags, command, pane, start)
        except (Refusal, OSError) as error:
            from autoiso.launch import refused

            errors.as_refusal(error).report()
            if not (refused.would_close_terminal(pane, not words) and refused.wants_retry()):
                return errors.REFUSED


def _open_standard_streams() -> None:
    """If one were closed, a socket to the keeper would take its number and be passed inside."""
    while (fd := os.open(os.devnull, os.O_RDWR)) < 3:
        os.set_inheritable(fd, True)
    os.close(fd)


def _launch_once(always: bool, flags: Flags, command: Command, pane: Pane | None, start: "Starter") -> int:
    cwd = folder = paths.working_dir()
    if pane and "AUTOISO_SPLIT" in os.environ:
        from autoiso.launch import split

        if origin := split.origin_folder(pane, cwd):
            always, folder = True, origin
    marked = resolve.marked_folders(cwd)
    if not marked and not always:
        command.exec()
    return run_isolated(Request(resolve.locate(cwd, marked), flags), command, folder, pane, start)


def run_isolated(request: Request, command: Command, folder: str, pane: Pane | None, start: "Starter") -> int:
    from autoiso.launch import environment, join, session
    from autoiso.launch.monitor import Job

    streams = session.choose_streams(pane)
    introduction = [str(os.getpid()), streams.terminal_name, _tmux_socket(), *(pane.fields() if pane else [])]
    place = join.join(request, introduction, start)
    for notice in place.notices:
        errors.say(notice)
    umask = os.umask(0)
    os.umask(umask)
    env = environment.inside(place.ticket, original_environment())
    job = Job(streams.mode, [folder, place.location.cwd, paths.home()], umask, command, env)
    try:
        return session.Session(place.keeper, place.monitor, streams, pane, place.location.anchor).run(job)
    except OSError as error:
        # Not offered a retry or a bypass: the sandbox may hold this terminal.
        errors.as_refusal(error).report()
        return errors.REFUSED


def _tmux_socket() -> str:
    return os.environ.get("TMUX", "").rsplit(",", 2)[0]
