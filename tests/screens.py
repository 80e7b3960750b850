"""Real terminals: a tmux server of the test's own, and a bare pty."""

import os
import re
import select
import signal
import subprocess
import time

import libtmux
from world import PATIENCE, wait_for

import autoiso

PLUGIN = os.path.join(os.path.dirname(autoiso.__file__), "tmux")
ESCAPES = r"\x1b(\[[0-9;?>=<]*[ -/]*[@-~]|[]P][^\a\x1b]*(\a|\x1b\\)|[()][A-Z]|[=>])|[\r\x0f]"
PROMPT = r"\[(host|isolated)\]\S*>"


class Screen:
    def __init__(self, pane):
        self.pane = pane
        self.id = pane.pane_id

    def text(self, history=False):
        return "\n".join(self.pane.cmd("capture-pane", "-pJ", *["-S", "-"] * history).stdout)

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern, self.text(), re.M), lambda: f"{pattern}\n{self.text()}")

    def keys(self, *keys):
        self.pane.cmd("send-keys", *keys)

    def type(self, line):
        self.keys("-l", line + " " * line.endswith(";"))
        self.keys("Enter")

    def prompt(self, side="isolated", folder=r"\S*"):
        self.expect(rf"\[{side}\]{folder}> *\s*\Z")
        return self

    def run(self, line):
        """What a command line prints, in any of the three shells."""
        tag = os.urandom(3).hex()
        self.type(f"echo {tag}''S; {line}; echo; echo {tag}''E")
        return self.expect(rf"(?s){tag}S *\n(.*?){tag}E")[1].strip()

    def format(self, template):
        return "\n".join(self.pane.cmd("display-message", "-p", template).stdout)

    def expect_format(self, template, value):
        wait_for(lambda: self.format(template) == str(value), lambda: f"{template}: {self.format(template)}")

    def expect_label(self, label):
        self.expect_format("#{E:@autoiso-label}", label)


class Tmux:
    """Keys reach it through a client attached in a pane of a second server, which also shows its status line."""

    def __init__(self, world):
        self.world = world
        self.socket = world.root / "tmux.sock"
        self.servers = []

    def _serve(self, socket, config, *command, cwd):
        session = ["new-session", "-d", "-x", "150", "-y", "45", *command]
        self.world.run("tmux", "-u", "-S", socket, "-f", config, *session, cwd=cwd, check=True)
        self.servers.append(libtmux.Server(socket_path=str(socket)))
        return self.servers[-1]

    def start(self, cwd=None, before="", plugin=f"source-file {PLUGIN}/autoiso.conf", config=None):
        settings = f"set -g status-interval 1\nset -s escape-time 0\nset -g assume-paste-time 0\n{before}\n{plugin}\n"
        config = config or self.world.write(self.world.root / "tmux.conf", settings)
        self.server = self._serve(self.socket, config, cwd=cwd or self.world.app)
        attach = f"env -u TMUX tmux -u -S {self.socket} attach"
        outer = self._serve(self.world.root / "outer.sock", "/dev/null", attach, cwd=self.world.root)
        self.client = Screen(outer.panes[0])
        wait_for(lambda: self.server.cmd("list-clients").stdout)
        return self.active()

    def cmd(self, *command):
        return self.server.cmd(*map(str, command)).stdout

    def active(self):
        return Screen(self.server.sessions[0].active_window.active_pane)

    def opened_by(self, action):
        before = {pane.pane_id for pane in self.server.panes}
        action()
        return Screen(wait_for(lambda: [p for p in self.server.panes if p.pane_id not in before])[0])

    def press(self, *keys):
        """The pane that the prefix and these keys open."""
        return self.opened_by(lambda: self.client.keys("C-b", *keys))

    def window(self, cwd, *command):
        return self.opened_by(lambda: self.cmd("new-window", "-c", f"{cwd}/".replace("#", "##"), *command))

    def status_line(self):
        return self.client.text().splitlines()[-1]

    def expect_status(self, text):
        wait_for(lambda: text in self.status_line(), self.status_line)

    def close(self):
        for server in self.servers:
            server.cmd("kill-server")


class Terminal:
    """A program that leads a new pty."""

    def __init__(self, world, argv, cwd):
        self.master, slave = os.openpty()
        self.name = os.ttyname(slave)
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        subprocess.run(["stty", "cols", "200", "rows", "50"], stdin=slave, check=True)
        self.process = world.start("setsid", "--ctty", *argv, cwd=cwd, **streams)
        os.close(slave)
        self.unread = self.transcript = self.cut_escape = ""

    def send(self, text):
        os.write(self.master, text.encode())

    def type(self, line):
        self.send(line + "\r")

    def expect(self, pattern, seconds=PATIENCE):
        """Consumes the output up to the match. Escape sequences are dropped first."""
        deadline = time.monotonic() + seconds
        while not (match := re.search(pattern, self.unread, re.M)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.master], [], [], left)[0], f"{pattern}\n{self.transcript}"
            assert self._read(), f"closed before {pattern}\n{self.transcript}"
        self.unread = self.unread[match.end() :]
        return match

    def drain(self):
        """Waits for a pause in the output, and returns all that was ever shown."""
        while select.select([self.master], [], [], 0.15)[0] and self._read():
            pass
        self.unread = ""
        return self.transcript

    def _read(self):
        try:
            data = self.cut_escape + os.read(self.master, 65536).decode(errors="replace")
        except OSError:
            return False
        data, self.cut_escape, _ = re.split(r"(\x1b(?:\[[0-9;?>=<]*)?|)\Z", data, maxsplit=1)
        # fish 4 asks what the terminal is, and waits for the answer.
        self.send("\x1b[?62c" * len(re.findall(r"\x1b\[0?c", data)))
        plain = re.sub(ESCAPES, "", data)
        self.unread += plain
        self.transcript += plain
        return True

    def run(self, line):
        tag = os.urandom(3).hex()
        self.type(f"echo {tag}''S; {line}; echo; echo {tag}''E")
        output = self.expect(rf"(?s){tag}S\n(.*?){tag}E\n")[1].strip()
        self.expect(PROMPT)
        return output

    def close(self):
        os.close(self.master)
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGHUP)
