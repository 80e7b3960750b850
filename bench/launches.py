"""Opening a pane and starting a sandbox, beside the peers."""

import os
import time

from timing import PYTHON, Case, medians, settle, table, timed

from autoiso.base.paths import digest

FIREJAIL = "firejail --quiet --noprofile --whitelist={} --seccomp --caps.drop=all --nonewprivs --private-tmp true"
LAUNCH = ["auto-isolate", "true"]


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


def against_peers(world, folder, cases, rounds, before=None):
    peers = {
        "`python3 -c pass`": Case(world, [PYTHON, "-c", "pass"], folder, before),
        "firejail": Case(world, FIREJAIL.format(folder).split(), folder),
    }
    times = medians(peers | cases, rounds)
    return [[name, value, *(value / times[peer] for peer in peers)] for name, value in times.items()]


def launching(world):
    deep = deep_project(world)

    def running(name, folder, **others):
        pane = world.pane(cwd=folder)
        rows = against_peers(world, folder, {f"sandbox running, {name}": Case(world, LAUNCH, folder), **others}, 300)
        pane.close()
        return rows

    def new(name, folder, **others):
        # The peers run while nothing of autoiso's does.
        cases = others | {f"new sandbox, {name}": Case(world, LAUNCH, folder)}
        return against_peers(world, folder, cases, 25, settle(world))[2:]

    rows = running("small", world.app, **{"unmarked folder": Case(world, LAUNCH, world.home)})
    rows += running("deep", deep)[2:]
    for name, folder in (("small", world.app), ("deep", deep)):
        cases = {f"sandbox resting, {name}": Case(world, LAUNCH, folder)}
        rows += against_peers(world, folder, cases, 50 if name == "small" else 5)[2:]
    others = {
        "bare bubblewrap": ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"],
        "codex sandbox": ["codex", "sandbox", "--", "true"],
        "sandbox-runtime": ["srt", "true"],
    }
    rows += new("small", world.app, **{name: Case(world, argv) for name, argv in others.items()}) + new("deep", deep)
    table("Launching `true`", ["What", "ms", "÷ `python3 -c pass`", "÷ firejail"], rows)
    times = {row[0]: row[1] for row in rows}
    share = times["new sandbox, small"] / times["sandbox-runtime"]
    print(f"\nA new sandbox takes {share:.2f} of sandbox-runtime's time.")
    file_rules(world, world.lab / "deep")


def file_rules(world, project):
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

    def open_window(launcher):
        world.run(*tmux, "new-window", "-d", "-c", world.app, *launcher, "sh", "-c", "echo > opened")
        (world.app / "opened").read_text()

    def opening(*launcher):
        def case():
            time.sleep(0.05)  # for the last window to close
            return timed(open_window, launcher)()

        return case

    firejail = FIREJAIL.format(world.app).replace("--private-tmp", "").split()[:-1]
    times = medians({"plain": opening("env"), "autoiso": opening("auto-isolate"), "firejail": opening(*firejail)}, 40)
    rows = [[name, value, value - times["plain"]] for name, value in times.items()]
    table("From `tmux new-window` until the pane's program runs", ["Pane", "ms", "added"], rows)
