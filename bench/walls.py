"""Grants, hints, popups and tmux from inside."""

import time
from pathlib import Path

from screens import Tmux
from timing import PYTHON, Case, medians, table, timed
from world import wait_for

import autoiso

SITE = Path(autoiso.__file__).parent.parent
# It prints a line just before it asks, so that its own start is not counted.
ASK = """
import sys
sys.path.insert(0, "{site}")
from autoiso.base.control_messages import ExitStatus, RunOutside
from autoiso.inside import control
print(flush=True)
control.ask(RunOutside(control.own_pane(), "/", ["true"]), ExitStatus)
"""


def walls(world):
    tmux = world.closing(Tmux(world))
    shell, pane = tmux.start().prompt(), world.pane()
    folders = iter(range(100))
    inside = f"TMUX=/run/autoiso/services/tmux.sock,0,0 TMUX_PANE={shell.id} tmux display -p x"

    def grant():
        world.autoiso("allow", "--yes", "--once", world.write(f"data/{next(folders)}/file").parent)

    def popup():
        asker = world.start("auto-isolate", PYTHON, "-c", ASK.format(site=SITE))
        asker.stdout.readline()
        started = time.perf_counter()
        while "asks (" not in tmux.client.text():
            time.sleep(0.001)
        shown = (time.perf_counter() - started) * 1000
        world.answer("once")
        asker.wait()
        wait_for(lambda: "asks (" not in tmux.client.text())
        return shown

    cases = {
        "`python3 -c pass`": Case(world, [PYTHON, "-c", "pass"]),
        "a grant to a running sandbox": timed(grant),
        "the look after a failed command": timed(pane.run, "AUTOISO_LINE='cat ~/x' autoiso failed"),
        "`tmux display` on the host": Case(world, ["tmux", "-S", tmux.socket, "display", "-p", "x"]),
        "`tmux display` inside": timed(pane.run, inside),
        "a popup, from the request to its text": popup,
    }
    times = medians(cases, 10)
    rows = [[name, value, value / times["`python3 -c pass`"]] for name, value in times.items()]
    table("Walls", ["What", "ms", "÷ `python3 -c pass`"], rows)
