"""Timing commands against each other. They take turns, so that a noisy moment falls on all alike."""

import os
import statistics
import subprocess
import sys
import time

from world import wait_for

PYTHON = os.path.realpath(sys.executable)


def settle(world):
    """Until the last sandbox's processes are gone."""
    return lambda: wait_for(lambda: world.stop() or not world.processes("autoiso-guard"))


def timed(action, *arguments):
    """A case that times a whole call."""

    def case():
        started = time.perf_counter()
        action(*arguments)
        return (time.perf_counter() - started) * 1000

    return case


class Case:
    """A command, timed after `before` has run."""

    def __init__(self, world, argv, cwd=None, before=None):
        self.world, self.argv, self.cwd, self.before = world, [str(word) for word in argv], cwd or world.app, before

    def __call__(self):
        if self.before:
            self.before()
        argv = [*self.world.prefix_for(self.cwd), *self.argv]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return timed(lambda: subprocess.check_call(argv, cwd=self.cwd, env=self.world.env, **quiet))()


def medians(cases, rounds):
    """Milliseconds, by name. Each case is a callable that returns its own time."""
    times = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, case in cases.items():
            times[name].append(case())
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def table(title, header, rows):
    def cell(value):
        if not isinstance(value, float):
            return value
        return f"{value:,.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f}"

    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell(value)) for value in row) + " |", flush=True)


def machine():
    with open("/proc/cpuinfo") as file:
        model = next((line.partition(":")[2].strip() for line in file if line.startswith("model name")), "unknown CPU")
    return f"{model}, {os.cpu_count()} cores, Linux {os.uname().release.partition('-')[0]}, uid {os.getuid()}"
