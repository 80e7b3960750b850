"""What the real home adds to a new sandbox."""

import time

from timing import Case, medians, settle, table
from world import World

MODULE = "".join(
    f'vim.keymap.set("n", "<leader>{n}", function() require("part{n}").run({{ key = {n} }}) end)\n' for n in range(20)
)


def _home(files, toolchains):
    world = World()
    for number in range(files):
        world.write(f".config/nvim/lua/{number % 50}/module{number}.lua", f"-- {number}\n{MODULE}")
    for number in range(toolchains):
        world.write(f".kit{number}/versions/1.0/lib/large", bytes(5 << 20))
        world.write(f".kit{number}/versions/1.0/bin/tool", "#!/bin/sh\n", 0o755)
        world.env["PATH"] += f":{world.home}/.kit{number}/versions/1.0/bin"
    time.sleep(0.05)
    return world


def home(world):
    homes = {"3 dotfiles": world, "and 10 toolchains": _home(0, 10), "and 5,000 dotfiles": _home(5000, 0)}
    try:
        unchanged = {name: Case(each, ["auto-isolate", "true"], before=settle(each)) for name, each in homes.items()}
        first = {name: case() for name, case in unchanged.items()}

        def change(each):
            return lambda: (settle(each)(), each.write(".bashrc", f"alias now='echo {time.time()}'"), time.sleep(0.02))

        changed = medians(
            {name: Case(each, ["auto-isolate", "true"], before=change(each)) for name, each in homes.items()}, 3
        )
        same = medians(unchanged, 30)
        rows = [[name, same[name], same[name] - same["3 dotfiles"], changed[name], first[name]] for name in homes]
        table("A new sandbox, in ms", ["Home", "unchanged", "added", "`.bashrc` changed", "the very first"], rows)
    finally:
        for each in list(homes.values())[1:]:
            each.close()
