"""`make bench`: prints the tables of docs/benchmarks.md. Name sections to run only those."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from netlab import Netlab
from screens import PROMPT, Terminal
from timing import Case, machine, medians, table
from world import BIN, PROGRAMS, World, wait_for

from autoiso.paths import digest

FIREJAIL = "firejail --quiet --noprofile --whitelist={} --seccomp --caps.drop=all --nonewprivs --private-tmp true"
PYTHON = os.path.realpath(sys.executable)


def as_installed(world):
    """Through links, as pipx and uv install it."""
    (world.root / "bin").mkdir()
    for name in ("autoiso", "isolate", "auto-isolate"):
        (world.root / "bin" / name).symlink_to(BIN / name)
    world.env["PATH"] = f"{world.root}/bin:{PROGRAMS}/node_modules/.bin:/usr/bin:/bin"


def settle(world):
    """Until the last sandbox's processes are gone."""
    return lambda: wait_for(lambda: not world.processes("autoiso-guard"))


def deep_project(world):
    """300,000 entries, 20 markers above the working directory, and 1,000 other known projects."""
    project = folder = world.repository(world.lab / "deep")
    for number in range(30_000):
        leaf = project / f"{number % 30}/{number // 30 % 100}/{number // 3000}"
        leaf.mkdir(parents=True)
        for name in range(9):
            os.mknod(leaf / f"{name}.js")
    for level in range(19):
        folder = world.write(folder / f"level{level}/.isolate").parent
    for number in range(1000):
        other = f"{world.lab}/known{number}"
        for name in (f"projects/{digest(other)}/project", f"writable/{digest(other)}", f"marked{other}/.isolate"):
            world.write(world.state / name, other)
    return folder


def launching(world):
    rows = []
    for name, folder in (("small", world.app), ("deep", deep_project(world))):
        peers = {"python": Case(world, [PYTHON, "-c", "pass"], folder)}
        peers["firejail"] = Case(world, FIREJAIL.format(folder).split(), folder)
        launch = ["auto-isolate", "true"]
        cold = {"new": Case(world, launch, folder, settle(world))}
        if name == "small":
            cold["sandbox-runtime"] = Case(world, ["srt", "true"])
            cold["codex sandbox"] = Case(world, ["codex", "sandbox", "--", "true"])
            cold["bare bubblewrap"] = Case(world, "bwrap --unshare-all --ro-bind / / true".split())  # noqa: SIM905
        # The peers run while nothing of autoiso's does.
        peers["python"].before = settle(world)
        first = medians(cold | peers, 25 if name == "small" else 10)
        peers["python"].before = None
        pane = world.pane(cwd=folder)
        warm = {"running": Case(world, launch, folder)} | (
            {"unmarked": Case(world, launch, world.home)} if name == "small" else {}
        )
        second = medians(warm | peers, 200)
        pane.close()
        labels = {"new": f"new sandbox, {name}", "running": f"sandbox running, {name}", "unmarked": "unmarked folder"}
        for times in (second, first):
            shown = [key for key in times if key not in peers or (times is second and name == "small")]
            rows += [
                [labels.get(k, k), times[k], times[k] / times["python"], times[k] / times["firejail"]] for k in shown
            ]
        if name == "small":
            against_runtime = first["new"] / first["sandbox-runtime"]
    table("Launching `true`", ["What", "ms", "÷ `python3 -c pass`", "÷ firejail"], rows)
    print(f"\nA new sandbox takes {against_runtime:.2f} of sandbox-runtime's time.")

    project = world.lab / "deep"
    for number in range(5000):
        world.write(project / f"keys/{number % 50}/{number}.key")
    patterns = [
        word for pattern in (".env*", "*.pem", "secrets/", "id_*", "**/private/*") for word in ("--deny", pattern)
    ]
    named = [word for number in range(5000) for word in ("--deny", f"keys/{number % 50}/{number}.key")]
    cases = {"`find -name`": Case(world, ["find", ".", "-name", "*.pem"], project, settle(world))}
    for label, flags in {"new sandbox, no pattern": [], "five patterns": patterns, "5,000 denied files": named}.items():
        cases[label] = Case(world, ["isolate", *flags, "true"], project, settle(world))
    times = medians(cases, 5)
    rows = [[name, value, value / times["`find -name`"]] for name, value in times.items()]
    table("File rules on 300,000 entries", ["What", "ms", "÷ find"], rows)


def tmux_panes(world):
    world.pane()
    tmux = ["tmux", "-S", world.root / "bench.sock"]
    world.run(*tmux, "-f", "/dev/null", "new-session", "-d", "cat", check=True)
    world.closers.append(lambda: world.run(*tmux, "kill-server"))
    os.mkfifo(world.app / "opened")

    def opening(*launcher):
        def run():
            started = time.perf_counter()
            world.run(*tmux, "new-window", "-d", "-c", world.app, *launcher, "sh", "-c", "echo > opened")
            (world.app / "opened").read_text()
            elapsed = (time.perf_counter() - started) * 1000
            time.sleep(0.05)
            return elapsed

        return run

    firejail = FIREJAIL.format(world.app).replace("--private-tmp", "").split()[:-1]
    times = medians({"plain": opening("env"), "autoiso": opening("auto-isolate"), "firejail": opening(*firejail)}, 40)
    rows = [[name, value, value - times["plain"]] for name, value in times.items()]
    table("From `tmux new-window` until the pane's program runs", ["Pane", "ms", "added"], rows)


def shells(world):
    rows = []
    world.write("plain/a/b/c/file")
    (world.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    world.pane()
    prompts = {
        "bash": (".bashrc", "PS1='[${PROMPT_ENV_INDICATOR:-host}]> '\n"),
        "zsh": (".zshrc", 'PS1="[${PROMPT_ENV_INDICATOR:-host}]> "\n'),
        "fish": (
            ".config/fish/config.fish",
            "function fish_prompt; echo -n [(set -q ISOLATE_ENV && echo isolated || echo host)]'> '; end\n",
        ),
    }
    for shell, (file, prompt) in prompts.items():
        hook = world.autoiso("hook", shell)

        def session(hooked, step, shell=shell, file=file, prompt=prompt, hook=hook):
            world.write(file, prompt + hook * hooked)
            started = time.perf_counter()
            screen = Terminal(world, [shell], world.home)
            screen.expect(PROMPT)
            if step != "start":
                screen.drain()
                started = time.perf_counter()
                screen.type({"cd": "cd plain/a/b/c", "enter": "cd lab/app"}[step])
                screen.expect(r"\n[\s\S]*" + (r"\[isolated\]>" if step == "enter" else PROMPT))
            elapsed = (time.perf_counter() - started) * 1000
            screen.close()
            screen.process.wait()
            return elapsed

        starts = medians({hooked: lambda hooked=hooked: session(hooked, "start") for hooked in (False, True)}, 60)
        steps = {
            (hooked, step): (lambda h=hooked, s=step: session(h, s))
            for hooked, step in ((False, "cd"), (True, "cd"), (True, "enter"))
        }
        times = medians(steps, 15)
        rows.append(
            [
                shell,
                starts[False],
                starts[True] - starts[False],
                times[True, "cd"] - times[False, "cd"],
                times[True, "enter"],
            ]
        )
    table("Shell hooks, in ms", ["Shell", "start", "added to start", "added to a `cd`", "`cd` into a project"], rows)


BULK_SERVER = """
import socket, threading
def serve(client):
    size, block = int(client.recv(20)), bytes(1 << 20)
    for _ in range(size): client.sendall(block)
    client.close()
server = socket.create_server(("", 9000), backlog=2000)
print(flush=True)
while True: threading.Thread(target=serve, args=(server.accept()[0],)).start()
"""
BULK_CLIENT = """
import socket, sys, threading, time
count, size = map(int, sys.argv[1:3])
def fetch(client):
    client.sendall(b"%d" % size)
    buffer, total = bytearray(1 << 18), 0
    while received := client.recv_into(buffer): total += received
    totals.append(total)
totals, address = [], socket.gethostbyname("site.test")
threads = [threading.Thread(target=fetch, args=(socket.create_connection((address, 9000)),)) for _ in range(count)]
started = time.perf_counter()
for thread in threads: thread.start()
for thread in threads: thread.join()
assert sum(totals) == count * size << 20
print((time.perf_counter() - started) * 1000)
"""


def network(world):
    net = Netlab(world)
    world.start(*net.enter, "nsenter", "-t", net.holders["internet"], "-n", PYTHON, "-c", BULK_SERVER).stdout.readline()
    world.write("lab/app/bulk.py", BULK_CLIENT)
    modes = {"the host's network": "", "pasta (`local = false`)": "local = false"}
    modes |= {
        "proxy (a host list)": 'internet = ["site.test:9000"]\nlocal = false',
        "none": "internet = false\nlocal = false",
    }
    flags = {}
    for number, (name, policy) in enumerate(modes.items()):
        world.write(f".config/autoiso/profiles/mode{number}.toml", f"[network]\n{policy}")
        flags[name] = ["--use", f"mode{number}"]
    starts = medians(
        {name: Case(world, ["isolate", *each, "true"], before=settle(world)) for name, each in flags.items()}, 10
    )

    def transfer(launcher, *shape):
        return lambda: float(world.run(*launcher, "python3", "bulk.py", *shape, check=True).stdout)

    launchers = {"direct": []} | {name: ["isolate", *each] for name, each in flags.items() if name != "none"}
    one, many = (
        medians({n: transfer(each, *shape) for n, each in launchers.items()}, 5) for shape in ((1, 2000), (500, 4))
    )
    rows = [[n, starts[n], *(t["direct"] / t[n] if n in t else "" for t in (one, many))] for n in modes]
    table("Network modes", ["Mode", "new sandbox, ms", "throughput ÷ direct", "the same, 500 connections"], rows)
    print(f"\nDirect, over two virtual links, is {2000 / one['direct']:.1f} GB/s.")


def work(world):
    for number in range(40):
        world.write(f"lab/app/src/f{number}.c", f'#include <stdio.h>\nint f{number}(void) {{ return puts("x"); }}\n')
    for number in range(20_000):
        world.write(f"lab/app/tree/{number % 200}/{number}.txt", str(number))
    world.host("echo '*.o' > .gitignore; git add -A; git commit -qm tree; sleep 1; git status")
    pane, host = world.pane(), world.start("bash")

    def on_host(script):
        host.stdin.write(f"{script}; echo\n")
        host.stdin.flush()
        host.stdout.readline()

    def timed(run, script):
        def case():
            started = time.perf_counter()
            run(script)
            return (time.perf_counter() - started) * 1000

        return case

    rows = []
    for name, script, rounds in (
        ("compile 40 C files", "cc -c src/f*.c", 15),
        ("`git status`, 20,000 files", "git status -s", 100),
    ):
        times = medians({"outside": timed(on_host, script), "inside": timed(pane.run, script)}, rounds)
        rows.append([name, times["outside"], times["inside"], times["inside"] / times["outside"]])

    world.write("lab/app/text", ("x" * 79 + "\n") * 250_000)

    def shown(*launcher):
        def case():
            started = time.perf_counter()
            screen = Terminal(world, [*launcher, "cat", "text"], world.app)
            try:
                while os.read(screen.master, 1 << 16):
                    pass
            except OSError:
                screen.close()
            return (time.perf_counter() - started) * 1000

        return case

    times = medians({"outside": shown(), "inside": shown("isolate")}, 7)
    rows.append(
        ["`cat` 20 MB through the private pty", times["outside"], times["inside"], times["inside"] / times["outside"]]
    )
    table("Work", ["What", "outside, ms", "inside, ms", "ratio"], rows)


def commands(world):
    world.pane()
    lines = ["--help", "status", "explain", "explain src", "ps", "log", "review", "requests", "trust --yes", "doctor"]
    lines += ["allow --yes /usr/share", "deny x", "off --yes", "on", "restart --yes", "hook bash", "homes", "verify"]
    cases = {f"`autoiso {line}`": Case(world, ["autoiso", *line.split()]) for line in lines}
    times = medians(cases | {"python": Case(world, [PYTHON, "-c", "pass"])}, 5)
    table(
        "Commands", ["Command", "ms", "÷ `python3 -c pass`"], [[n, times[n], times[n] / times["python"]] for n in cases]
    )


def descendants(pid):
    children = [int(c) for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text().split()]
    return [pid, *(each for child in children for each in descendants(child))]


def idle(world):
    def own_processes():
        found = descendants(world.processes("autoiso-keeper")[0]) + world.processes("autoiso-pane")
        return [pid for pid in found if Path(f"/proc/{pid}/comm").read_text().startswith(("autoiso", "bwrap"))]

    def total(name, *fields):
        lines = (
            line.split() for pid in own_processes() for line in Path(f"/proc/{pid}/{name}").read_text().splitlines()
        )
        return sum(int(words[1]) for words in lines if words[0] in fields)

    rows = []
    for name, policy in (
        ("default", ""),
        ("`internet = false`, which mirrors loopback ports", "[network]\ninternet = false"),
    ):
        world.write(world.marker, policy)
        panes = [world.pane()]
        one = total("smaps_rollup", "Pss:") / 1024
        panes += [world.pane() for _ in range(4)]
        each = (total("smaps_rollup", "Pss:") / 1024 - one) / 4
        time.sleep(1)
        before = total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")
        time.sleep(3)
        wakes = (total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:") - before) / 3
        rows.append([name, one - each, each, wakes])
        for pane in panes:
            pane.close()
        settle(world)()
    table("Idle", ["Policy", "MB a sandbox (PSS)", "MB a pane", "wake-ups a second"], rows)


WATCH_WINDOW = """
import os, time
readable = None
while not os.path.exists("stop"):
    try:
        os.close(os.open(".env", os.O_RDONLY))
        readable = readable or time.perf_counter()
    except OSError:
        if readable: print((time.perf_counter() - readable) * 1000)
        readable = None
"""


def windows(world):
    world.write("lab/app/.env")
    world.write(world.marker, '[files]\ndeny = [".env"]')
    pane = world.pane()
    reader = world.start("auto-isolate", "python3", "-c", WATCH_WINDOW)
    time.sleep(0.5)
    for _ in range(200):
        os.rename(world.write("lab/app/new"), world.app / ".env")
        time.sleep(0.02)
    world.write("lab/app/stop")
    samples = {"a denied file that the host replaces is readable": list(map(float, reader.stdout.read().split()))}

    def lifetime(script, is_gone):
        pane.run(script)
        started = time.perf_counter()
        while not is_gone():
            time.sleep(0.0001)
        return (time.perf_counter() - started) * 1000

    planted = world.app / ".git/commondir"
    samples["a planted `.git/commondir` stays"] = [
        lifetime(f"echo ../x{number} > .git/commondir", lambda: not planted.exists()) for number in range(50)
    ]
    samples["a command stays in a nested repository's config"] = [
        lifetime(
            f"git init -q n{number}; git -C n{number} config core.fsmonitor x",
            lambda number=number: "fsmonitor" not in (world.app / f"n{number}/.git/config").read_text(),
        )
        for number in range(20)
    ]
    rows = [[name, statistics.median(each), max(each)] for name, each in samples.items()]
    table("The file guard's windows", ["For how long", "median, ms", "longest, ms"], rows)


SECTIONS = {each.__name__: each for each in (launching, tmux_panes, shells, network, work, commands, idle, windows)}

if __name__ == "__main__":
    versions = [subprocess.getoutput(f"{shutil.which(name)} {flag}").splitlines()[0] for name, flag in
                (("bwrap", "--version"), ("firejail", "--version"), ("tmux", "-V"))]  # fmt: skip
    print(f"{machine()}, Python {sys.version.split()[0]}, {', '.join(versions)}.")
    for name in sys.argv[1:] or SECTIONS:
        world = World()
        try:
            as_installed(world)
            SECTIONS[name](world)
        finally:
            world.close()
