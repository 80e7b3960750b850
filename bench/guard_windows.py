"""How long the file guard takes to react."""

import os
import statistics
import time

from timing import table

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

    def lifetime(name):
        """Each try pauses the sandbox."""
        pane.run(f"git update-index --add --cacheinfo 160000,{'1' * 40},{name}")
        pane.run("git init -q new; git -C new config core.fsmonitor x")
        os.rename(world.app / "new", world.app / name)
        started = time.perf_counter()
        while "fsmonitor" in (world.app / name / ".git/config").read_text():
            time.sleep(0.0001)
        elapsed = (time.perf_counter() - started) * 1000
        world.answer("resume")
        return elapsed

    samples["a command stays in a repository that is moved to a path which the index names"] = [
        lifetime(f"n{number}") for number in range(20)
    ]
    rows = [[name, statistics.median(each), max(each)] for name, each in samples.items()]
    table("The file guard's windows", ["For how long", "median, ms", "longest, ms"], rows)
