"""Timing commands against each other. They take turns, so that a noisy moment falls on all alike."""

import os
import statistics
import subprocess
import time


class Case:
    def __init__(self, world, argv, cwd=None, before=None, env=None, succeeds=True):
        self.world, self.argv, self.cwd, self.before = world, [str(word) for word in argv], cwd or world.app, before
        self.env = world.env | (env or {})
        self.succeeds = succeeds

    def __call__(self):
        if self.before:
            self.before()
        argv = [*self.world.prefix_for(self.cwd), *self.argv]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        started = time.perf_counter()
        status = subprocess.call(argv, cwd=self.cwd, env=self.env, **quiet)
        elapsed = time.perf_counter() - started
        assert status == 0 or not self.succeeds, f"{argv} exited with {status}"
        return elapsed * 1000


def medians(cases, rounds):
    """Milliseconds, by name. Each case is a callable that returns its own time."""
    times = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, case in cases.items():
            times[name].append(case())
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def table(title, header, rows):
    def cell(value):
        return (
            f"{value:,.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f}"
            if isinstance(value, float)
            else value
        )

    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell(value)) for value in row) + " |", flush=True)


def machine():
    with open("/proc/cpuinfo") as file:
        model = next((line.partition(":")[2].strip() for line in file if line.startswith("model name")), "unknown CPU")
    return f"{model}, {os.cpu_count()} cores, Linux {os.uname().release.partition('-')[0]}, uid {os.getuid()}"
