"""The start of all three programs. What is slow to import is imported only once it is needed."""

import gc
import os
import sys

from autoiso import fast_imports
lazy from autoiso.base import errors
lazy from autoiso.base.wire import Channel
lazy from autoiso.cli import plain
lazy from autoiso.cli.app import run
lazy from autoiso.host import resurrect
lazy from autoiso.inside import desktop, failures, leave, worktrees
lazy from autoiso.keeper.start import provide_sandbox
lazy from autoiso.launcher import bypass, hook, launchers, segment
lazy from autoiso.launcher.join import LaunchRequest
lazy from autoiso.linux import process
lazy from autoiso.project import wrapped


def _start_sandbox(request: LaunchRequest, launcher: Channel) -> None:
    """Passing `provide_sandbox` itself would load it on every launch."""
    provide_sandbox(request, launcher)


def _autoiso(arguments: list[str]) -> int:
    # tmux and the shells run these often, and cannot wait for typer.
    match arguments:
        case ["bypass"]:
            return bypass.open_host_shell()
        case ["segment", pid] if pid.isdigit():
            return segment.print_warning(int(pid))
        case ["enter", occasion, shell_pid, login]:
            return hook.enter(occasion, int(shell_pid), bool(login), _start_sandbox)
        case ["landing", shell_pid]:
            return hook.print_destination(int(shell_pid))
        case ["origin", shell_pid]:
            return hook.print_origin(int(shell_pid))
        case ["leave", shell_pid, jobs, verb, *words]:
            return leave.ask_to_leave(int(shell_pid), bool(jobs), verb, words)
        case ["failed"]:
            return failures.explain_last_line()
        case ["desktop", name, *words]:
            return desktop.stand_in(name, words)
        case ["before-worktree", *words]:
            return worktrees.make_room(words)
        case ["resurrect", file]:
            return resurrect.correct(file)
        case ["pane", file]:
            return launchers.open_ordered(file, _start_sandbox)
        case ["resume", "auto" | "on" | "off" | "paused" as mode, place, folder, *rest] if len(rest) > 2:
            return launchers.resume(mode, place, folder, rest, _start_sandbox)
        case ["wrapped", name, *words]:
            return launchers.launch("isolate", ["--", wrapped.real_program(name), *words], _start_sandbox)
    if plain.run(arguments):
        return 0
    gc.freeze()
    gc.enable()
    return run(arguments)


def main(program: str, arguments: list[str]) -> None:
    fast_imports.install()
    sys.argv = [program, *arguments]
    process.restore_shell()
    try:
        if sys.platform != "linux":
            raise errors.unsupported_platform("autoiso needs Linux", "Nothing was run.")
        if program == "autoiso":
            sys.exit(_autoiso(arguments))
        status = launchers.launch(program, arguments, _start_sandbox)
    except BrokenPipeError:
        status = 141
    except (errors.Refusal, OSError) as error:
        errors.as_refusal(error).report()
        status = errors.REFUSED
    except KeyboardInterrupt:
        status = 130
    os._exit(status)  # Nothing is buffered, and a clean shutdown of the interpreter takes 1 ms.
