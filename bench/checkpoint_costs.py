"""What checkpoints cost, beside git and cp."""

import os
import time

from timing import Case, medians, settle, table
from world import World, wait_for

OFF = '[checkpoints]\noff = ["~/lab"]'


def _project(count):
    world = World()
    for number in range(count):
        world.write(f"lab/app/tree/{number % (count // 100)}/{number}.txt", os.urandom(40_000_000 // count).hex())
    world.host("git add -A; git config gc.auto 0; git commit -qm tree; git gc -q; sleep 1; git status", timeout=600)
    return world


def _measure(world):
    def idle():
        wait_for(lambda: world.stop() or not world.processes("autoiso-record"), seconds=300)
        settle(world)()

    def edit():
        world.write("lab/app/tree/0/0.txt", str(time.time()))

    def switch(config):
        return lambda: (idle(), world.write(".config/autoiso/config.toml", config))

    launch = ["auto-isolate", "true"]
    Case(world, launch, before=switch(OFF))()
    copy, first = Case(world, ["cp", "-a", ".", "../../copy"])(), Case(world, launch, before=switch(""))()
    cold = medians({"off": Case(world, launch, before=switch(OFF)), "on": Case(world, launch, before=switch(""))}, 5)
    world.pane()
    cases = {"same": Case(world, launch), "edited": Case(world, launch, before=edit)}
    warm = medians(cases | {"status": Case(world, ["git", "status"])}, 15)
    return [
        (first - cold["off"]) / copy,
        (warm["edited"] - warm["same"]) / warm["status"],
        (cold["on"] - cold["off"]) / warm["status"],
        warm["same"],
    ]


def checkpoints(_):
    rows = []
    for count in (20_000, 200_000):
        world = _project(count)
        try:
            rows.append([f"{count:,}", *_measure(world)])
        finally:
            world.close()
    header = [
        "Files",
        "the first ÷ `cp -a`",
        "after an edit ÷ `git status`",
        "added to a new sandbox ÷ `git status`",
        "an unchanged launch, ms",
    ]
    table("Checkpoints", header, rows)
