"""What isolation adds to shells, builds and commands, and costs while idle."""

import os
import random
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from screens import PROMPT, Terminal
from timing import PYTHON, Case, medians, settle, table, timed

COMPARISON = ["What", "outside, ms", "inside, ms", "ratio"]
STARTUP = {
    "bash": (".bashrc", "PS1='[${PROMPT_ENV_INDICATOR:-host}]> '\n"),
    "zsh": (".zshrc", 'PS1="[${PROMPT_ENV_INDICATOR:-host}]> "\n'),
    "fish": (
        ".config/fish/config.fish",
        "function fish_prompt; echo -n [(set -q ISOLATE_ENV && echo isolated || echo host)]'> '; end\n",
    ),
}


def shell_session(world, shell, hook, line=None, side="host"):
    """The time to the first prompt, or else from Enter on `line` to the next."""
    file, prompt = STARTUP[shell]
    world.write(file, prompt + hook)
    screen = Terminal(world, ["sh", "-c", f"read _; exec {shell}"], world.home)
    time.sleep(0.02)
    screen.type("")
    elapsed = timed(screen.expect, PROMPT)()
    if line:
        screen.send(line)
        screen.drain()
        screen.type("")
        elapsed = timed(screen.expect, rf"\n[\s\S]*\[{side}\]>")()
    screen.close()
    screen.process.wait()
    return elapsed


def shells(world):
    world.write("plain/a/b/c/file")
    (world.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    hooks = {shell: world.autoiso("hook", shell) for shell in STARTUP}
    for shell, (file, prompt) in STARTUP.items():
        world.write(file, prompt + hooks[shell])
    world.pane()
    rows = []
    for shell, hook in hooks.items():
        plain, hooked = (partial(shell_session, world, shell, lines) for lines in ("", hook))
        start = medians({"plain": plain, "hooked": hooked}, 80)
        moves = {"plain": partial(plain, "cd plain/a/b/c"), "hooked": partial(hooked, "cd plain/a/b/c")}
        cd = medians(moves | {"enter": partial(hooked, "cd lab/app", "isolated")}, 15)
        rows.append([shell, start["plain"], start["hooked"] - start["plain"], cd["hooked"] - cd["plain"], cd["enter"]])
    table("Shell hooks, in ms", ["Shell", "start", "added to start", "added to a `cd`", "`cd` into a project"], rows)


def git_work(world):
    chance = random.Random(1)
    for number in range(20_000):
        world.write(f"lab/app/tree/{number % 200}/{number}.txt", chance.randbytes(2000).hex())
    world.host("git add -A; git config gc.auto 0; git commit -qm tree; git gc -q; sleep 1; git status")
    world.host("git clone -q --bare . ../other/big.git")
    world.approve('[files]\nread = ["~/lab/other"]')
    pane, on_host = world.pane(), host_shell(world)
    big = "file://$HOME/lab/other/big.git"
    clone = f"git clone -q {big} clone; rm -rf clone"
    # A new submodule's git directory is in the view, and has none of the objects yet.
    fetch = f"m=.git/modules/m$RANDOM; git init -q --bare $m; git -C $m fetch -q {big} HEAD"
    refs = "seq -f 'create refs/tags/t%g HEAD' 10000 | git update-ref --stdin"
    rows = []
    for name, before, script, rounds in [
        ("`git status`", "", "git status -s", 100),
        ("`git rev-parse HEAD`", "", "git rev-parse HEAD >/dev/null", 100),
        ("`git commit`", "", "echo x >> tree/0/0.txt; git commit -qam x", 30),
        ("`git gc`", "", "git gc -q", 3),
        ("`git clone`", "", clone, 3),
        ("`git fetch` of everything", "", fetch, 3),
        ("`git for-each-ref`, 10,000 loose refs", refs, "git for-each-ref >/dev/null", 2),
        ("`git for-each-ref`, 10,000 packed refs", "git pack-refs --all", "git for-each-ref >/dev/null", 10),
    ]:
        world.host(before)
        rows += [compared(name, timed(on_host, script), timed(pane.run, script), rounds)]
    table("git, with 20,000 files of 4 kB", COMPARISON, rows)


def host_shell(world):
    host = world.start("bash")

    def run(script):
        host.stdin.write(f"{script}; echo\n")
        host.stdin.flush()
        host.stdout.readline()

    return run


def compared(name, outside, inside, rounds):
    times = medians({"outside": outside, "inside": inside}, rounds)
    return [name, times["outside"], times["inside"], times["inside"] / times["outside"]]


def work(world):
    for number in range(40):
        world.write(f"lab/app/src/f{number}.c", f'#include <stdio.h>\nint f{number}(void) {{ return puts("x"); }}\n')
    pane, on_host = world.pane(), host_shell(world)

    def show_text(*launcher):
        screen = Terminal(world, [*launcher, "cat", "text"], world.app)
        with suppress(OSError):
            while os.read(screen.master, 1 << 16):
                pass
        screen.close()

    build = "cc -c src/f*.c"
    rows = [compared("compile 40 C files", timed(on_host, build), timed(pane.run, build), 25)]
    world.write("lab/app/text", ("x" * 79 + "\n") * 250_000)
    rows += [compared("`cat` 20 MB through the private pty", timed(show_text), timed(show_text, "isolate"), 31)]
    table("Work", COMPARISON, rows)


def commands(world):
    world.pane()
    frequent = ["status", "explain", "explain src", "ps", "allow --yes /usr/share"]
    others = ["--help", "log", "review", "requests", "trust --yes", "doctor", "deny x", "off --yes", "on"]
    others += ["restart --yes", "hook bash", "homes", "verify"]
    rows = []
    for lines, rounds in ((frequent, 30), (others, 5)):
        cases = {f"`autoiso {line}`": Case(world, ["autoiso", *line.split()]) for line in lines}
        times = medians(cases | {"python": Case(world, [PYTHON, "-c", "pass"])}, rounds)
        rows += [[name, times[name], times[name] / times["python"]] for name in cases]
    table("Commands", ["Command", "ms", "÷ `python3 -c pass`"], rows)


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

    def of_pasta():
        """It forbids reading its PSS, so this is its resident memory without files."""
        [helper] = world.processes("autoiso-network")
        status = world.host(f"grep RssAnon /proc/$(pgrep -f '^[^ ]*pasta.* {helper}$')/status")
        return int(status.split()[1]) / 1024

    rows = []
    for name, policy in (
        ("default", ""),
        ("`local = false`, which mirrors no port", "[network]\nlocal = false"),
    ):
        world.write(world.marker, policy)
        panes = [world.pane()]
        panes[0].run("git status")  # The git view has loaded once this returns.
        one = total("smaps_rollup", "Pss:") / 1024
        panes += [world.pane() for _ in range(4)]
        each = (total("smaps_rollup", "Pss:") / 1024 - one) / 4
        time.sleep(1)
        before = total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")
        time.sleep(3)
        wakes = (total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:") - before) / 3
        rows.append([name, one - each, of_pasta(), each, wakes])
        for pane in panes:
            pane.close()
        if not policy:
            time.sleep(3)
            before = total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")
            time.sleep(3)
            wakes = (total("status", "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:") - before) / 3
            rows.append(["default, resting", total("smaps_rollup", "Pss:") / 1024, of_pasta(), "", wakes])
        settle(world)()
    table("Idle", ["Policy", "MB a sandbox (PSS)", "and pasta", "MB a pane", "wake-ups a second"], rows)
