from functools import partial

import pytest

from autoiso.host import installed_hooks, shells


def assert_counts_unless_commented_out(find, file, line):
    file.write_text(f"first\n{line}\n")
    assert find([str(file)]) == str(file)
    file.write_text(f"first\n  # {line}\n")
    assert find([str(file)]) is None


@pytest.mark.parametrize(
    ("shell", "line"),
    [
        ("bash", 'eval "$(autoiso hook bash)"'),
        ("zsh", 'eval "$("$HOME/.local/bin/autoiso" hook --indicator zsh)"'),
        ("fish", "autoiso hook fish | source"),
        *((shell, shells.hook_lines(shell)[-1]) for shell in shells.SHELLS),
    ],
)
def test_a_shells_hook(tmp_path, shell, line):
    assert_counts_unless_commented_out(partial(installed_hooks.find_for_shell, shell), tmp_path / "rc", line)


@pytest.mark.parametrize(
    "line",
    [
        "run-shell '~/.local/bin/autoiso tmux'",
        "source-file /checkout/tmux/autoiso.conf",
        "run /checkout/autoiso.tmux",
        "set -g @plugin 'someone/autoiso'",
        'set-option -g default-command "$HOME/.local/bin/auto-isolate ${SHELL}"',
    ],
)
def test_tmuxs_hook(tmp_path, line):
    assert_counts_unless_commented_out(installed_hooks.find_for_tmux, tmp_path / "tmux.conf", line)


def test_other_mentions_do_not_count(tmp_path):
    file = tmp_path / "config"
    file.write_text("set -g @autoiso-status left\nalias s='autoiso status'\neval \"$(autoiso hook bash)\"\n")
    assert installed_hooks.find_for_tmux([str(file)]) is None
    assert installed_hooks.find_for_shell("zsh", [str(file)]) is None
    assert installed_hooks.find_for_shell("bash", [str(file)]) == str(file)
