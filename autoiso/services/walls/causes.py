"""Which wall a failed command may have met. No answer depends on whether the host has a hidden path."""

import os
import re
import time
from collections.abc import Iterator

from autoiso.base import paths
from autoiso.base.pane_messages import Join
from autoiso.home import private_data
from autoiso.launcher.tmux_pane import Pane
from autoiso.plan.decide import File, Variable, Verdict, decide
from autoiso.project import programs
from autoiso.services.context import Context
from autoiso.services.questions import allowing

MAX_NAMED = 1000
_RECENT_SECONDS = 120
_LAST_LINES, _MAX_WORDS = 12, 100
_COMMAND = r"(?:^|[;&|(]|\s-\w*c\s)\s*['\"]?(?:\w+=\S*\s+)*(?:\S*/)?({})(?=\s|$)"
_PRIVILEGED = _COMMAND.format("sudo|doas|su|pkexec")
_OF_HOST_SOCKETS = _COMMAND.format("docker|docker-compose|podman|systemctl|journalctl|busctl|virsh|nmcli|flatpak|snap")
_WRITERS = _COMMAND.format("cp|mv|touch|mkdir|rm|rmdir|tee|ln|chmod|install|rsync|truncate|sed")
_PATH = r"""(?<![\w.:/~$}-])(?:(["'])((?:~|\$HOME|\.\.)?/[^"'\n]+)\1|([\w@%+.~$/-]*[./][\w@%+.~/-]*))"""
_FAILED = r"(?i)no such file|not found|cannot|can't|could not|denied|read-only|ENOENT|EACCES|EROFS|not exist"
_READ_ONLY = r"(?i)read-only file system|EROFS"


def of_failure(context: Context, pane: Join, cwd: str, line: str) -> Iterator[str]:
    """The likeliest comes first."""
    if re.match(r"\s*(?:(?:\S*/)?autoiso|cd|pushd|z)\s", line):
        return
    if found := re.search(_PRIVILEGED, line):
        yield f"{found[1]} cannot work in a sandbox; use a window on the host (in tmux, the prefix key and then E)"
    if found := re.search(_OF_HOST_SOCKETS, line):
        yield f"{found[1]} needs a socket of the host; to run it there: autoiso outside -- {found[1]} ..."
    yield from _of_hosts(context)
    complaints = _last_output(pane)
    writers = [command for command in re.split(r"[;&|]", line) if re.search(_WRITERS, command)]
    for target in re.findall(r">\s*(\S+)", line) + [command.split()[-1] for command in writers]:
        yield from _of_paths(context, cwd, target, is_written=True)
    for text in complaints[::-1]:
        if re.search(_FAILED, text):
            yield from _of_paths(context, cwd, text, is_written=bool(re.search(_READ_ONLY, text)))
    if not complaints:  # A path in a message is no argument.
        yield from _of_paths(context, cwd, re.sub(r"""\s-\w*m\s*("[^"]*"|'[^']*')""", "", line), is_written=False)
    named = re.findall(r"(?:\$\{?|printenv\s+)([A-Za-z_]\w+)", line) + re.findall(
        r"\b[A-Z][A-Z0-9]*_\w+", " ".join(complaints)
    )
    for name in named[:_MAX_WORDS]:
        decision = decide(context.plan, Variable(name))
        if (
            name in pane.environment
            and decision.verdict is Verdict.DROPPED
            and not name.startswith(("TMUX", "SSH_AUTH", "AUTOISO", "PWD", "OLDPWD"))
        ):
            yield f"${name} is kept out of this sandbox; to pass it: {decision.change}"


def _last_output(pane: Join) -> list[str]:
    """A script's path or variable shows only in what it printed. A pane that has shown another place is not read."""
    if not (pane.tmux and pane.is_fresh and pane.tmux.leader == pane.pid and pane.is_shell):
        return []
    argv = Pane(pane.tmux).argv(["capture-pane", "-pJ", "-t", pane.tmux.id])
    lines = os.fsdecode(programs.output(argv, {"LC_ALL": "C.UTF-8"}, seconds=1) or b"").rstrip().splitlines()
    return [line[:1000] for line in lines[-_LAST_LINES:] if not line.startswith("autoiso:")]


def _of_hosts(context: Context) -> Iterator[str]:
    for refusal in context.log.noted_since("refusals", time.time() - _RECENT_SECONDS):
        kind, _, subject = refusal.partition(" ")
        if kind == "host" and not context.questions.standing_answer(kind, subject):
            fix = allowing(kind, subject) if context.policy.internet.listed else f"autoiso explain {subject}"
            yield f"this sandbox was refused {subject}; see: {fix}"


def _of_paths(context: Context, cwd: str, text: str, is_written: bool) -> Iterator[str]:
    plan = context.plan
    # A name with spaces stands between colons in a message, and has backslashes on a command line.
    text = re.sub(r"(?<=: )(/[^:'\"]* [^:'\"]*)(?=: )", r"'\1'", text[:4096])
    text = re.sub(r"(?:\S+\\ )+\S+", lambda found: "'" + found[0].replace("\\ ", " ") + "'", text)
    for _, quoted, bare in re.findall(_PATH, text)[:_MAX_WORDS]:
        typed = re.sub(r"^(?:~|\$HOME)(?=/|$)", lambda _: paths.home(), quoted or bare)
        path = "/" + os.path.normpath(os.path.join("/", cwd, typed)).lstrip("/")
        path = plan.view.through_links(path)
        decision, shown = decide(plan, File(path)), paths.shorten(path)
        change = decision.change.replace("allow ", "allow --write ", is_written and "--write" not in decision.change)
        private = plan.view.private_file(path)
        is_users = path.count("/") > 1  # A single name after a slash is often no path.
        is_lacking = decision.verdict is Verdict.PRIVATE and private and not os.path.lexists(private.path)
        is_hidden = decision.verdict is Verdict.HIDDEN and not any(
            paths.is_within(each, path) for each in plan.view.by_path
        )
        if "$" in typed or len(path) > 1000:
            continue
        if decision.verdict is Verdict.DENIED:
            yield f"{shown} is denied in this sandbox, by {paths.shorten(decision.origin)}" + (
                f"; to change that: {change}" if change else ""
            )
        elif is_users and (is_hidden or is_lacking):
            has_folder = private and os.path.isdir(os.path.dirname(private.path))
            if is_written and not has_folder:  # The file may be a new one, and only what exists can be granted.
                change = decide(plan, File(os.path.dirname(path))).change.replace("allow ", "allow --write ")
            if not (is_written and has_folder):
                lead = "it may hold secrets; if you must" if private_data.is_in_store(path) else "to reach it"
                yield f"{shown} is outside this sandbox, whether or not the host has it; {lead}: {change}"
        elif is_written and decision.verdict in (Verdict.READ_ONLY, Verdict.MARKER):
            fix = f"to change that: {change}" if change else "use a window on the host"
            yield f"{shown} is read-only in this sandbox; {fix}"
