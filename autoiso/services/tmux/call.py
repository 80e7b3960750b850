"""One command from a sandbox, and the panes that it may name."""

import os
import re
import threading
from typing import NamedTuple

from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Join
from autoiso.launcher.tmux_pane import Pane
from autoiso.project import programs
from autoiso.services.context import Context
from autoiso.services.tmux import formats
from autoiso.services.tmux.protocol import Client

_MAX_REMEMBERED = 100


class Memory:
    """What a sandbox sets stays here, and never becomes one of tmux's options, variables or named buffers."""

    def __init__(self) -> None:
        self.buffers: dict[str, bytes] = {}
        self.options: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.opened: set[int] = set()  # These launchers lead panes that the sandbox has opened.
        self.opening = threading.Lock()


def make_room(remembered: dict[str, str] | dict[str, bytes], most: int = _MAX_REMEMBERED) -> None:
    while len(remembered) >= most:
        del remembered[next(iter(remembered))]


class Row(NamedTuple):
    """A pane of the server."""

    values: dict[str, str]
    joined: Join | None  # It is None unless the pane is this sandbox's.

    @property
    def id(self) -> str:
        return self.values["pane_id"]

    @property
    def window(self) -> str:
        return self.values["window_id"]

    @property
    def session(self) -> str:
        return self.values["session_id"]

    @property
    def is_led(self) -> bool:
        """Whether its launcher leads it. A host shell waits above any other, and would get what is typed."""
        return bool(self.joined and self.joined.tmux and self.joined.tmux.leader == self.joined.pid)

    @property
    def has_focus(self) -> bool:
        return self.values["pane_active"] == self.values["window_active"] == "1"


class Call:
    def __init__(self, context: Context, memory: Memory, client: Client) -> None:
        self.context = context
        self.memory = memory
        self.client = client
        self.printed = bytearray()
        self.status = 0
        self.flags: dict[str, str] = {}
        self.settings: list[str] = []  # These are the values of each -e.
        self.words: list[str] = []
        addresses = [pane.tmux for pane in context.panes.all() if pane.tmux]
        if not addresses:
            raise Refusal("this sandbox has no pane in tmux; for a server of its own, use `tmux -L NAME`")
        self.server = Pane(next((each for each in addresses if each.id == client.pane), addresses[-1]))
        self.rows: list[Row] = []

    def tmux(self, *commands: list[str], stdin: bytes = b"", seconds: float = 10) -> str:
        printed = programs.output(self.server.argv(*commands), {"LC_ALL": "C.UTF-8"}, stdin, seconds)
        if printed is None:
            raise Refusal(f"tmux could not {commands[0][0]}")
        return os.fsdecode(printed)

    def look(self) -> None:
        """A pane counts by its leader too, since a respawned one keeps its id."""
        separator, socket = os.urandom(8).hex(), self.server.address.socket
        template = separator.join(f"#{{{name}}}" for name in formats.VARIABLES) + separator * 2 + "."
        listed = self.tmux(["list-panes", "-a", "-F", template]).split(separator * 2 + ".\n")[:-1]
        own = {
            (pane.tmux.id, str(pane.tmux.leader)): pane
            for pane in self.context.panes.all()[::-1]
            if pane.tmux and pane.tmux.socket == socket
        }
        panes = (dict(zip(formats.VARIABLES, line.split(separator), strict=True)) for line in listed)
        self.rows = [Row(values, own.get((values["pane_id"], values["pane_pid"]))) for values in panes]

    @property
    def own(self) -> list[Row]:
        return [row for row in self.rows if row.joined]

    def target(self, flag: str = "t", names_window: bool = False) -> Row:
        """A pane that is not this sandbox's is refused like one that does not exist."""
        spelled = self.flags.get(flag, "")
        current = next((row for row in self.own if row.id == self.server.id), None)
        session, colon, rest = spelled.rpartition(":")
        window, _, pane = rest.partition(".")
        if window.startswith("%") or (not colon and window.isdecimal() and not pane and not names_window):
            window, pane = "", window
        rows = [row for row in self.own if _is_named(row, session, "session_id", "session_name")]
        in_window = [row for row in rows if _is_named(row, window, "window_id", "window_index", "window_name")]
        if not colon and not in_window:
            in_window = [row for row in rows if _is_named(row, window, "session_id", "session_name")]
        found = [row for row in in_window if _is_named(row, pane, "pane_id", "pane_index")]
        if not found:
            raise Refusal(f"can't find {spelled or 'this pane'} among the panes of this sandbox")

        def nearness(row: Row) -> tuple[bool, ...]:
            is_near = (row.session == current.session, row.window == current.window) if current else ()
            is_current = row is current and not spelled
            return is_current, *is_near, row.values["window_active"] == "1", row.values["pane_active"] == "1"

        return max(found, key=nearness)

    def led_target(self) -> Row:
        row = self.target()
        if not row.is_led:
            raise Refusal(f"pane {row.id} began as a shell on the host, so the sandbox cannot do that to it")
        return row

    def may_take_focus(self, row: Row) -> bool:
        """What the person types into a pane of the host must not be drawn into the sandbox."""
        focused = [each for each in self.rows if each.session == row.session and each.has_focus]
        return all(each.joined for each in focused)

    def print(self, text: str) -> None:
        self.printed += os.fsencode(f"{text}\n")

    def expand(self, template: str, row: Row) -> str:
        return formats.expand(template, self.memory.options | row.values)

    def passed(self, switches: str = "", sizes: str = "") -> list[str]:
        """Those of the flags that tmux may get: ones without a value, and ones with a number."""
        words = [f"-{flag}" for flag in switches if flag in self.flags]
        for flag in filter(self.flags.__contains__, sizes):
            if not re.fullmatch(r"[0-9]{1,5}%?|[CRPMWS]", self.flags[flag]):
                raise Refusal(f"-{flag} takes a number")
            words += [f"-{flag}", self.flags[flag]]
        return words


def _is_named(row: Row, name: str, *variables: str) -> bool:
    return not name or name.removeprefix("=") in (row.values[variable] for variable in variables)


def plain_name(text: str) -> str:
    """The person's own formats and bindings may put a name into a shell command."""
    return re.sub(r"[^\w .:+/@-]|^-", "_", text[:100])
