"""The start of all three programs. What is slow to import is imported only once it is needed."""

import gc
import os
import sys

from autoiso import fast_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autoiso.base.wire import Channel
    from autoiso.launcher.join import LaunchRequest


def _start_sandbox(request: "LaunchRequest", launcher: "Channel") -> None:
    from autoiso.keeper.start import provide_sandbox

    provide_sandbox(request, launcher)


def _autoiso(arguments: list[str]) -> int:
    from autoiso.launcher import launchers

    # tmux and the shells run these often, and cannot wait for typer.
    match arguments:
        case ["bypass"]:
            from autoiso.launcher import bypass

            return bypass.open_host_shell()
        case ["segment", pid] if pid.isdigit():
            from autoiso.launcher import segment

            return segment.print_warning(int(pid))
        case ["enter", occasion, shell_pid, login]:
            from autoiso.launcher import hook

            return hook.enter(occasion, int(shell_pid), bool(login), _start_sandbox)
        case ["landing", shell_pid]:
            from autoiso.launcher import hook

            return hook.print_destination(int(shell_pid))
        case ["leave", shell_pid, jobs, verb, *words]:
            from autoiso.inside import leave

            return leave.ask_to_leave(int(shell_pid), bool(jobs), verb, words)
        case ["failed"]:
            from autoiso.inside import failures

            return failures.explain_last_line()
        case ["desktop", name, *words]:
            from autoiso.inside import desktop

            return desktop.stand_in(name, words)
        case ["before-worktree", *words]:
            from autoiso.inside import worktrees

            return worktrees.make_room(words)
        case ["resurrect", file]:
            from autoiso.host import resurrect

            return resurrect.correct(file)
        case ["pane", file]:
            return launchers.open_ordered(file, _start_sandbox)
        case ["resume", "auto" | "on" | "off" | "paused" as mode, place, folder, *rest] if len(rest) > 2:
            return launchers.resume(mode, place, folder, rest, _start_sandbox)
        case ["wrapped", name, *words]:
            from autoiso.project import wrapped

            return launchers.launch("isolate", ["--", wrapped.real_program(name), *words], _start_sandbox)
    from autoiso.cli import plain

    if plain.run(arguments):
        return 0
    from autoiso.cli.app import run

    gc.freeze()
    gc.enable()
    return run(arguments)


def main(program: str, arguments: list[str]) -> None:
    fast_imports.install()
    from autoiso.base import errors
    from autoiso.launcher import launchers
    from autoiso.linux import process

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
