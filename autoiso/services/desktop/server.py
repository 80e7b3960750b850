"""Doing on the host what a stand-in has asked for."""

import html
import os
import re
import shlex
import socket
import subprocess
from urllib.parse import urlsplit

from autoiso.base.desktop_messages import Copy, Notify, OpenAddress
from autoiso.base.errors import Refusal, printable
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.wire import Channel
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import helpers
from autoiso.project import programs, resolve
from autoiso.services import clipboard
from autoiso.services.context import Context
from autoiso.services.questions import OpenQuestion
from autoiso.services.rate_limit import RateLimit
from autoiso.state.log import ALLOWED, REFUSED

# xdg-open is a shell script, so an address has only the characters of RFC 3986, less the quote.
_ADDRESS = r"https?://[\w\-.~:/?#\[\]@!$&()*+,;=%]{1,4000}"
# Each has the variable that shows that its display is there.
_COPIERS = (
    ("WAYLAND_DISPLAY", ["wl-copy", "--type", "text/plain"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--input", "--clipboard"]),
)
_notifications = RateLimit(burst=5, seconds_for_each=10)


def serve(context: Context, connection: socket.socket) -> None:
    client = Channel(connection)
    try:
        match client.receive(OpenAddress, Notify, Copy):
            case OpenAddress(url):
                _open(context, client, url)
            case Notify(summary, body):
                _notify(context, printable(summary[:100]), printable(" ".join(body[:500].split())))
            case Copy(text):
                _copy(context, clipboard.pasteable(text))
        client.send(Done([]))
    except (Refusal, OSError) as error:
        client.send(Refused.of(error))


def _start(context: Context, argv: list[str], stdin: bytes = b"") -> None:
    """A browser or a clipboard's owner goes on running, so nothing waits for it."""
    env = dict(context.panes.environment())
    env["PATH"] = ":".join(resolve.unplanted(env.get("PATH", os.defpath).split(":")))
    quiet = subprocess.DEVNULL
    started = subprocess.Popen(
        argv, cwd="/", env=env, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    helpers.start_thread("autoiso-keeper's desktop program", lambda: started.communicate(stdin))


def _browser(context: Context, url: str) -> list[str]:
    for entry in [*context.panes.environment().get("BROWSER", "").split(":"), "xdg-open"]:
        try:
            name, *words = shlex.split(entry) or [""]
        except ValueError:
            continue
        if program := name and programs.find(name):
            given = [word.replace("%s", url) for word in words]
            return [program, *given, *([url] if given == words else [])]
    raise Refusal("the host has no $BROWSER and no xdg-open", f"Open it yourself: {url}")


def _open(context: Context, client: Channel, url: str) -> None:
    try:
        host = urlsplit(url).hostname if re.fullmatch(_ADDRESS, url, re.ASCII) else None
    except ValueError:
        host = None
    if not host:
        raise Refusal("a sandbox can open only an http or https address", "For a file, use `autoiso outside`.")
    argv = _browser(context, url)
    if not context.questions.has_somebody():
        raise Refusal("nobody is here to ask before a browser opens", f"Open it yourself: {url}")
    lines = [f"Open this page of {host} in your browser, where you are logged in?", f"  {url}"]
    asked = context.questions.file(OpenQuestion("browser", url, lines, {"open": "this address, once"}))
    is_allowed = context.questions.wait(asked, withdrawn=client.fileno()) == "open"
    context.log.add("browser", ALLOWED if is_allowed else REFUSED, host)
    if not is_allowed:
        raise Refusal("that was not approved, so nothing was opened")
    _start(context, argv)


def _notify(context: Context, summary: str, body: str) -> None:
    if not _notifications.admits():
        raise Refusal("this sandbox sends too many notifications", "Try again in ten seconds.")
    title = f"{printable(context.plan.location.name)} (isolated): {summary}"
    if program := programs.find("notify-send"):
        # notify-send reads backslashes in the body as escapes, which could spell markup.
        _start(context, [program, "--app-name=autoiso", "--", title, html.escape(body).replace("\\", "\\\\")])
    else:
        context.panes.say(f"{title} {body}")


def _copy(context: Context, text: bytes) -> None:
    for variable, (name, *options) in _COPIERS:
        if context.panes.environment().get(variable) and (program := programs.find(name)):
            _start(context, [program, *options], text)
            return
    in_tmux = [pane.tmux for pane in context.panes.all() if pane.tmux]
    if not in_tmux:
        raise Refusal("the host has no clipboard that autoiso can reach", "Install wl-clipboard or xclip there.")
    programs.output(Pane(in_tmux[-1]).argv(["load-buffer", "-w", "-"]), {}, text)
