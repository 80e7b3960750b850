"""shellcheck reads bash's hook, but knows neither of these shells."""

import pytest
from world import CHECKOUT


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_hook_parses(world, shell):
    hook = CHECKOUT / f"shell/hook.{shell}"
    assert world.run(shell, "-n", hook, check=True).stderr == ""
    broken = world.write("broken", hook.read_text() + "\necho )\n")
    assert world.run(shell, "-n", broken).returncode != 0
