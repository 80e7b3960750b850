"""One command on the host, for a sandbox, once the person has seen exactly what it is."""

import os
import select
import shutil
import signal
import subprocess
from contextlib import suppress

from autoiso.base import errors, paths
from autoiso.base.control_messages import Output, RunOutside
from autoiso.base.errors import Refusal, printable
from autoiso.base.keeper_messages import SwitchPanes
from autoiso.base.pane_messages import Join
from autoiso.base.wire import UNTIL_CLOSED, Channel
from autoiso.launcher import sweeps
from autoiso.linux import entries, process
from autoiso.project import admin, resolve
from autoiso.services.context import Context
from autoiso.services.control import pane_changes, wording
from autoiso.services.questions import ALWAYS, ONCE, OpenQuestion
from autoiso.state.log import ALLOWED, REFUSED

_TERMINATE_SECONDS = 5
_OFF = "off"


def run(context: Context, client: Channel, request: RunOutside) -> int:
    admin.require_allowed("outside")
    pane, cwd, argv = pane_changes.asking_pane(context, request.pane), request.cwd, request.argv
    folder = paths.real(context.on_host(cwd))
    try:
        with entries.reach(f"{folder}/.") as name:
            held = os.open(name, os.O_PATH)  # This stays the folder that is shown, whatever is renamed later.
    except OSError:
        raise Refusal(f"{cwd} is not a folder on the host", "Change to the project first.") from None
    try:
        env = pane.environment | {"PWD": folder}
        env["PATH"] = ":".join(resolve.unplanted(env.get("PATH", os.defpath).split(":")))
        program = os.path.join(folder, argv[0]) if "/" in argv[0] else shutil.which(argv[0], path=env["PATH"])
        if program is None:
            _print(client, True, f"autoiso: {printable(argv[0])}: command not found on the host\n".encode())
            return errors.NOT_FOUND
        argv = [program, *argv[1:]]
        answer = _ask(context, client, pane, folder, argv)
        context.log.add("outside", ALLOWED if answer in (ONCE, ALWAYS, _OFF) else REFUSED, program, answer)
        if answer == _OFF:
            context.panes.switch(SwitchPanes("paused", {pane.pid: folder}, retire=False))
        if answer not in (ONCE, ALWAYS):
            raise Refusal("that was not approved, so nothing was run")
        sweeps.sweep(folder)
        return _relay(client, argv, held, env)
    finally:
        os.close(held)


def _ask(context: Context, client: Channel, pane: Join, folder: str, argv: list[str]) -> str:
    question = [
        f"Run this on the host, NOT isolated, for {wording.name_of(pane)}?",
        f"  {wording.quoted(argv)}",
        f"  in {wording.quoted([folder])}",
    ]
    exact = f"{wording.quoted(argv)} in {wording.quoted([folder])}"
    is_planted = resolve.could_be_planted(os.path.normpath(argv[0])) or resolve.could_be_planted(paths.real(argv[0]))
    if not is_planted and context.questions.answers.get("outside", exact):
        return ALWAYS
    if is_planted:
        question.append("The sandbox can change that program, also after you answer.")
    elif paths.is_within(folder, context.project or "/dev/null"):
        question.append("It may run or read files in the project, which the sandbox can change.")
    choices = {ONCE: "run it once"}
    if not is_planted:
        choices[ALWAYS] = "run exactly this, in this folder, whenever the project's sandbox asks"
    if pane.restartable and admin.allows("pane"):
        choices[_OFF] = "turn isolation off for that pane until its restart; this ends what runs in it"
    asked = OpenQuestion("outside", os.urandom(8).hex(), question, choices)
    context.questions.file(asked, "a sandbox asks to run a command outside; see `autoiso requests`")
    answer = context.questions.wait(asked, withdrawn=client.fileno())
    if answer == ALWAYS:
        context.questions.answers.set("outside", exact, True)
    return answer


def _relay(client: Channel, argv: list[str], folder: int, env: dict[str, str]) -> int:
    """It gets no input and no terminal: either would be a part of the command that was not shown."""
    try:
        command = subprocess.Popen(
            argv,
            cwd=f"/proc/self/fd/{folder}",
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        _print(client, True, f"autoiso: {printable(argv[0])}: {error.strerror}\n".encode())
        return errors.NOT_FOUND if isinstance(error, FileNotFoundError) else errors.NOT_EXECUTABLE
    with command:
        assert command.stdout and command.stderr
        is_error = {command.stdout.fileno(): False, command.stderr.fileno(): True}
        ended = process.open_pidfd(command.pid)
        poll = select.poll()
        for fd in (*is_error, client.fileno(), ended):
            poll.register(fd, select.POLLIN)
        # This goes on until it has ended and its output is read. A daemon that it started may keep the pipes open.
        while (ready := {fd for fd, _ in poll.poll()}) != {ended}:
            if client.fileno() in ready:  # The person pressed Ctrl-C inside.
                with suppress(ProcessLookupError):
                    os.killpg(command.pid, signal.SIGTERM)
                    if not process.wait_readable(ended, _TERMINATE_SECONDS):
                        os.killpg(command.pid, signal.SIGKILL)
                break
            for fd in ready & is_error.keys():
                if data := os.read(fd, 1 << 16):
                    _print(client, is_error[fd], data)
                else:
                    poll.unregister(fd)
        os.close(ended)
    return command.returncode if command.returncode >= 0 else 128 - command.returncode


def _print(client: Channel, is_error: bool, data: bytes) -> None:
    client.send(Output(is_error, data), seconds=UNTIL_CLOSED)  # A pager may take as long as it likes to read.
