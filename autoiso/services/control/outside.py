"""One command on the host, for a sandbox, once the person has seen exactly what it is."""

import os
import select
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress

from autoiso.base import errors, paths
from autoiso.base.errors import Refusal, printable
from autoiso.base.wire import Channel
from autoiso.keeper.panes import Member
from autoiso.keeper.services import Outlets
from autoiso.launcher import keeper_client
from autoiso.linux import entries, process
from autoiso.project import admin, resolve
from autoiso.services.questions import ONCE, Request
from autoiso.state.log import ALLOWED, REFUSED

MAX_SHOWN = 2000
_OFF = "off"


def quoted(argv: list[str]) -> str:
    """As bash would read it. Control characters are escaped, in a form that plain text cannot imitate."""

    def quote(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        return "$'" + printable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"

    text = " ".join(map(quote, argv))
    if len(text) > MAX_SHOWN:
        raise Refusal(f"the command is longer than the {MAX_SHOWN:,} characters that can be shown", "Shorten it.")
    return text


def name_of(member: Member) -> str:
    return f"pane {member.pane.id}" if member.pane else f"the terminal of process {member.pid}"


def run(client: Channel, asker: list[tuple[Channel, Member]], cwd: str, argv: list[str], outlets: Outlets) -> int:
    admin.require_allowed("outside")
    if not asker:
        raise Refusal("the pane that asked has closed", "Ask from an open pane.")
    [(launcher, member)] = asker
    folder = os.path.realpath(cwd)
    try:
        with entries.reach(f"{folder}/.") as name:
            held = os.open(name, os.O_PATH)  # The folder that is shown, whatever is renamed later.
    except OSError:
        raise Refusal(f"{cwd} is not a folder on the host", "Change to the project first.") from None
    try:
        env = process.original_environment(member.pid) | {"PWD": folder}
        env["PATH"] = ":".join(resolve.unplanted(env.get("PATH", os.defpath).split(":")))
        program = os.path.join(folder, argv[0]) if "/" in argv[0] else shutil.which(argv[0], path=env["PATH"])
        if program is None:
            _print(client, "err", f"autoiso: {printable(argv[0])}: command not found on the host\n".encode())
            return errors.NOT_FOUND
        argv = [program, *argv[1:]]
        answer = _ask(client, member, folder, argv, outlets)
        outlets.log.add("outside", ALLOWED if answer in (ONCE, _OFF) else REFUSED, program, answer)
        if answer == _OFF:
            launcher.send("switch", "paused", folder)
        if answer != ONCE:
            raise Refusal("that was not approved, so nothing was run")
        keeper_client.sweep(folder)
        return _relay(client, argv, held, env)
    finally:
        os.close(held)


def _ask(client: Channel, member: Member, folder: str, argv: list[str], outlets: Outlets) -> str:
    question = [
        f"Run this on the host, NOT isolated, for {name_of(member)}?",
        f"  {quoted(argv)}",
        f"  in {quoted([folder])}",
    ]
    if resolve.could_be_planted(os.path.normpath(argv[0])) or resolve.could_be_planted(os.path.realpath(argv[0])):
        question.append("The sandbox can change that program, also after you answer.")
    elif paths.is_within(folder, outlets.policy.project or "/dev/null"):
        question.append("It may run or read files in the project, which the sandbox can change.")
    choices = {ONCE: "run it once"}
    if member.restartable and admin.allows("pane"):
        choices[_OFF] = "turn isolation off for that pane until its restart; this ends what runs in it"
    request = Request("outside", os.urandom(8).hex(), question, choices)
    outlets.requests.file(request, "a sandbox asks to run a command outside; see `autoiso requests`")
    return outlets.requests.wait(request, withdrawn=client.fileno())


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
        _print(client, "err", f"autoiso: {printable(argv[0])}: {error.strerror}\n".encode())
        return errors.NOT_FOUND if isinstance(error, FileNotFoundError) else errors.NOT_EXECUTABLE
    with command:
        assert command.stdout and command.stderr
        streams = {command.stdout.fileno(): "out", command.stderr.fileno(): "err"}
        ended = os.pidfd_open(command.pid)
        poll = select.poll()
        for fd in (*streams, client.fileno(), ended):
            poll.register(fd, select.POLLIN)
        # Until it has ended and its output is read. A daemon that it started may keep the pipes open.
        while (ready := {fd for fd, _ in poll.poll()}) != {ended}:
            if client.fileno() in ready:  # Ctrl-C inside
                with suppress(ProcessLookupError):
                    os.killpg(command.pid, signal.SIGTERM)
                break
            for fd in ready & streams.keys():
                if data := os.read(fd, 1 << 16):
                    _print(client, streams[fd], data)
                else:
                    poll.unregister(fd)
        os.close(ended)
    return command.returncode if command.returncode >= 0 else 128 - command.returncode


def _print(client: Channel, stream: str, data: bytes) -> None:
    client.send(stream, data.hex())
