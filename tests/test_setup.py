import pytest
from world import BIN

FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}


@pytest.mark.parametrize("content", [None, b"", b"a=1\n", b"a=1", b"\xef\xbb\xbfa=1\r\n\r\n", b"# caf\xe9\n"])
def test_setup_is_idempotent_and_undo_restores_the_bytes(world, content):
    rc, conf = world.home / ".zshrc", world.home / ".tmux.conf"
    for file in (rc, conf) if content is not None else ():
        world.write(file, content, 0o640)
    shown = world.autoiso("setup", "--yes", "--shell", "zsh")
    assert "~/.zshrc\n" in shown and "+ # >>> autoiso >>>" in shown
    once = rc.read_bytes(), conf.read_bytes()
    assert "Nothing to change" in world.autoiso("setup", "--shell", "zsh")
    assert (rc.read_bytes(), conf.read_bytes()) == once
    world.autoiso("setup", "--undo", "--yes")
    for file in (rc, conf):
        assert (file.read_bytes() if file.exists() else None) == content
        assert content is None or file.stat().st_mode & 0o777 == 0o640


def hooked_shells(world):
    return {name for name, file in FILES.items() if "autoiso" in world.host(f"cat ~/{file} || true")}


@pytest.mark.parametrize("login", FILES)
@pytest.mark.parametrize("running", FILES)
def test_setup_hooks_the_login_shell_and_the_running_one(world, running, login):
    # `true` keeps the shell from replacing itself with autoiso.
    world.run(running, "-c", "autoiso setup --yes; true", env={"SHELL": f"/bin/{login}"}, cwd=world.home, check=True)
    assert hooked_shells(world) == {running, login}


def test_a_named_shell_is_the_only_one_hooked(world):
    world.autoiso("setup", "--yes", "--shell", "fish", "--shell", "fish", env={"SHELL": "/bin/zsh"})
    assert hooked_shells(world) == {"fish"}


def test_setup_names_a_login_shell_that_has_no_hook(world):
    assert "no hook for tcsh" in world.host("autoiso setup --yes; true", env={"SHELL": "/bin/tcsh"})
    assert hooked_shells(world) == {"bash"}


def test_setup_asks_first(world):
    assert world.run("autoiso", "setup").returncode == 125
    assert not (world.home / ".tmux.conf").exists()


def test_linked_and_read_only_dotfiles(world):
    linked = world.write("dotfiles/tmux.conf", "set -g mouse on\n")
    (world.home / ".config/tmux").mkdir()
    (world.home / ".config/tmux/tmux.conf").symlink_to(linked)
    generated = world.write("store/zshrc", "a=1\n", 0o444)
    (world.home / ".zshrc").symlink_to(generated)
    result = world.run("autoiso", "setup", "--yes", "--shell", "zsh")
    assert result.returncode == 1 and "~/.zshrc is read-only" in result.stdout and "hook.zsh" in result.stdout
    assert generated.read_text() == "a=1\n"
    assert "autoiso" in linked.read_text() and (world.home / ".config/tmux/tmux.conf").is_symlink()


def test_a_damaged_block_is_left_alone(world):
    rc = world.write(".bashrc", "a=1\n# >>> autoiso >>>\nmine=1\n")
    assert ".bashrc:2:" in world.run("autoiso", "setup", "--yes", "--shell", "bash").stderr
    assert rc.read_text().endswith("mine=1\n")


def test_setup_reloads_a_running_tmux_and_undo_unloads_it(world, tmux):
    own = "bind g display-popup -E -d '#{pane_current_path}' 'echo \"$HOME\"; read x'\nbind -n M-n new-window vim x"
    host = tmux.start(cwd=world.home, before=own, plugin="").prompt("host")
    bindings = tmux.cmd("list-keys")
    assert "running tmux" in host.run("autoiso setup --yes; autoiso tmux")
    assert tmux.cmd("list-keys") != bindings
    tmux.window(world.app).prompt("isolated")
    assert "running tmux" in host.run("autoiso setup --undo --yes")
    tmux.window(world.app).prompt("host")
    tmux.press("%").prompt("host")
    assert tmux.cmd("list-keys") == bindings


def test_the_block_works_in_a_new_tmux(world, tmux):
    world.autoiso("setup", "--yes")
    tmux.start(config=world.home / ".tmux.conf").prompt().expect_label("isolated")


def test_hook_by_hand_and_after_the_hook_has_moved(world, terminal):
    rc = world.home / ".bashrc"
    plain = rc.read_text()
    world.write(rc, plain + f'eval "$({BIN}/autoiso hook bash)"\n')
    terminal("bash").expect(r"\[isolated\]")
    world.write(rc, plain)
    world.autoiso("setup", "--yes", "--shell", "bash")
    world.write(rc, rc.read_text().replace("site-packages", "moved"))
    terminal("bash").expect(r"\[isolated\]")
