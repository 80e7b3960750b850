"""A throwaway home with dummy secrets, and ~/lab/.isolate over two repositories."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from autoiso.launcher import resting

BIN = Path(sys.executable).parent
PROGRAMS = BIN.parent.parent / "programs"  # see tools/programs
CHECKOUT = Path(__file__).parent.parent
# A folder of other builds to test with: an older bubblewrap, a newer tmux.
OTHER_BUILDS = os.environ.get("OTHER_BUILDS", "/usr/local/bin")
PATIENCE = int(os.environ.get("TEST_PATIENCE", 30))  # seconds
HELPERS = ("guard", "gitview", "keeper", "network", "record", "copier")
FORMAT_1 = "a176e9f"
KEY = "dummy-private-key"
TOKEN = "dummy-exported-token"


def wait_for(condition, describe=lambda: "", seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {describe()}"
        time.sleep(0.02)
    return result


def text_so_far(path):
    """For waiting on a file, which may not have been made yet."""
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def install_copy(world, venv, package=None):
    """A second installation, first on PATH. Returns its package."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    for entry in next(BIN.parent.glob("lib/*/site-packages")).iterdir():
        if entry.name == "autoiso":
            shutil.copytree(package or entry, packages / entry.name)
        else:
            (packages / entry.name).symlink_to(entry)
    # The other libraries are links into the first installation, which a sandbox must then see too.
    world.write(".config/autoiso/config.toml", f'[home]\ntools = ["{BIN.parent}"]')
    for name in ("autoiso", "isolate", "auto-isolate"):
        shutil.copy(CHECKOUT / "bin" / name, venv / "bin")
    world.env["PATH"] = f"{venv}/bin:{world.env['PATH']}"
    return packages / "autoiso"


def install_changed(world, file, old, new):
    """A second installation, with one piece of its source replaced."""
    source = install_copy(world, world.root / "venv") / file
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))


def install_release(world, commit):
    """An earlier release, from git's history, first on PATH."""
    source = world.root / "release"
    world.host(f"mkdir {source}; git -c safe.directory='*' -C {CHECKOUT} archive {commit} autoiso | tar -xC {source}")
    shutil.copy(CHECKOUT / "tests/first_release_support.py", source / "autoiso/__init__.py")
    install_copy(world, world.root / "venv", source / "autoiso")


class World:
    def __init__(self, home_name="home"):
        self.root = Path(tempfile.mkdtemp(prefix="autoiso-")).resolve()
        self.home = self.root / home_name
        self.lab = self.home / "lab"
        self.app = self.lab / "app"
        self.marker = self.lab / ".isolate"
        self.runtime = self.root / "run"
        self.state = self.home / ".local/state/autoiso"
        self.runtime.mkdir(mode=0o700)
        self.prefix = []  # what every command runs under
        self.closers = []
        self.may_crash = False
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{BIN}:{OTHER_BUILDS}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "XDG_RUNTIME_DIR": str(self.runtime),
            "TMUX_TMPDIR": str(self.root),
            "API_TOKEN": TOKEN,
        }
        self.write(".ssh/id_ed25519", KEY)
        self.write(".config/gh/hosts.yml", "example.test:\n  oauth_token: dummy-gh-token\n")
        self.write(".gitconfig", "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n")
        self.write(".bashrc", "PS1='[${PROMPT_ENV_INDICATOR:-host}]\\W> '\n")
        self.write(".profile", f'PATH={BIN}:{OTHER_BUILDS}:$PATH\n[ -z "$BASH" ] || . ~/.bashrc\n')
        self.write("lab/app/src/main.c", '#include <stdio.h>\nint main(void) { puts("built"); }\n')
        self.write("lab/other/notes", "sibling-secret")
        self.write(self.marker, "")
        for name in ("app", "other"):
            self.repository(self.lab / name)

    def write(self, path, content="", mode=None):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def repository(self, path):
        path.mkdir(parents=True, exist_ok=True)
        self.host("git init -q && git add -A && git commit -q --allow-empty -m first", cwd=path)
        return path

    def run(self, *argv, cwd=None, env=None, input="", check=False, timeout=120):
        result = subprocess.run(
            [*self.prefix_for(cwd or self.app), *map(str, argv)],
            cwd=cwd or self.app,
            env=self.env | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr or "autoiso/" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def prefix_for(self, cwd):
        return [word.replace("{cwd}", str(cwd)) for word in self.prefix]

    def start(self, *argv, cwd=None, env=None, prefix=None, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen(
            [*(prefix or self.prefix_for(cwd or self.app)), *map(str, argv)],
            cwd=cwd or self.app,
            env=self.env | (env or {}),
            **streams,
        )
        self.closers.append(lambda: (process.kill(), process.wait()))
        return process

    def host(self, script, **options):
        """The output of a script that must succeed on the host."""
        return self.run("bash", "-ec", script, check=True, **options).stdout.strip()

    def inside(self, script, **options):
        """The output of a script that must succeed in the sandbox."""
        return self.run("auto-isolate", "bash", "-ec", script, check=True, **options).stdout.strip()

    def attempt(self, script, **options):
        """Runs in the sandbox, which must start."""
        result = self.run("auto-isolate", "bash", "-ec", script, **options)
        assert result.returncode != 125, result.stderr
        return result

    def works(self, script, **options):
        return self.attempt(script, **options).returncode == 0

    def blocked(self, script, **options):
        """Fails in the sandbox; then the control: the same script succeeds on the host."""
        result = self.attempt(script, **options)
        assert result.returncode != 0, f"worked inside: {script}\n{result.stdout}"
        self.host(script, **options)
        return result

    def refused(self, **options):
        """The message of a launch that must run nothing."""
        canary = Path(options.get("cwd") or self.app) / "ran"
        result = self.run(BIN / "auto-isolate", "/usr/bin/touch", canary, **options)
        assert (result.returncode, canary.exists()) == (125, False), result.stderr
        return result.stderr

    def autoiso(self, *arguments, **options):
        return self.run("autoiso", *arguments, **{"check": True} | options).stdout

    def json(self, *arguments, **options):
        return json.loads(self.autoiso(*arguments, "--json", **options))

    def await_checkpoints(self, count, **options):
        """An interactive shell does not wait for its first checkpoint, and until that is taken the list is refused."""

        def listed():
            return self.run("autoiso", "checkpoints", "--json", **options)

        wait_for(lambda: len(json.loads(listed().stdout or "[]")) == count, listed)

    def approve(self, policy, marker=None):
        marker = self.write(marker or self.marker, policy)
        return self.autoiso("trust", "--yes", cwd=self.app if marker == self.marker else marker.parent)

    def pane(self, *flags, **options):
        return Pane(self, flags, options)

    def passwd(self):
        """For /etc/passwd: ssh takes the home from there, not from $HOME."""
        return self.write(self.root / "passwd", f"me:x:{os.getuid()}:{os.getgid()}::{self.home}:/bin/bash\n")

    def offline(self):
        """Every later command runs in a network namespace with nothing in it."""
        self.prefix = ["unshare", "--map-current-user", "--net"]

    def request(self):
        """The one question that a sandbox is asking."""
        [request] = wait_for(lambda: self.json("requests"))
        return request

    def answer(self, choice):
        request = self.request()
        self.autoiso("requests", "--answer", request["id"], choice)
        return request

    def closing(self, thing):
        self.closers.append(thing.close)
        return thing

    def sandboxes(self, with_resting=False):
        """The pid of each spawner, apart from those that rest."""
        found = []
        for info in self.root.glob("run/autoiso/sandboxes/*/info.json"):
            try:
                if with_resting or not info.with_name("resting").exists():
                    found.append(json.loads(info.read_text())["pid"])
            except OSError, ValueError, TypeError, KeyError:  # Some tests damage the file.
                continue
        return [pid for pid in found if is_alive(pid)]

    def processes(self, title):
        """autoiso's host processes of this world, known by its unique home."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                named = (folder / "comm").read_text().strip() == title
                if named and f"HOME={self.home}\0" in (folder / "environ").read_text() and is_alive(folder.name):
                    found.append(int(folder.name))
            except OSError, ValueError:
                continue
        return found

    def stop(self):
        """Ends the sandboxes that rest, so that the next launch starts a new one."""
        for runtime in (self.runtime / "autoiso", self.state / "run"):
            resting.end_each_in(str(runtime))

    def settle(self, *names):
        """Waits until the last sandbox has ended, with the helpers that are named, or else with all of them."""

        def left():
            self.stop()
            return [name for name in names or HELPERS if self.processes(f"autoiso-{name}")]

        wait_for(lambda: not left(), left)

    def crashes(self):
        return [json.loads(file.read_text())["traceback"] for file in sorted(self.state.glob("crashes/*.json"))]

    def close(self):
        for close in reversed(self.closers):
            close()
        try:
            wait_for(lambda: not self.sandboxes(), lambda: "a sandbox outlived its last pane")
            self.settle()
            assert self.may_crash or not self.crashes(), self.crashes()[0]
        finally:
            for pid in self.sandboxes(with_resting=True):
                os.kill(pid, signal.SIGKILL)
            subprocess.run(["sh", "-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', self.root], capture_output=True)


class Pane:
    """A shell that stays in the sandbox, driven through pipes."""

    def __init__(self, world, flags, options):
        launcher = ["isolate", *flags] if flags else ["auto-isolate"]
        self.process = world.start(*launcher, "bash", stderr=subprocess.STDOUT, **options)
        self.greeting = self.run("true")

    def status(self, script):
        self.process.stdin.write(f"{{ {script}\n}} </dev/null; printf '\\n--done-- %s\\n' $?\n")
        self.process.stdin.flush()
        lines = []
        while not (line := self.process.stdout.readline()).startswith("--done--"):
            assert line, "the pane ended: " + "".join(lines)
            lines.append(line)
        return int(line.split()[1]), "".join(lines).strip()

    def run(self, script):
        status, output = self.status(script)
        assert status == 0, output
        return output

    def works(self, script):
        return self.status(script)[0] == 0

    def close(self):
        self.process.stdin.close()
        output = self.process.stdout.read()
        self.process.wait()
        return output
