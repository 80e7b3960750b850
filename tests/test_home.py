"""Dotfiles and toolchains inside."""

import json
import re
import shutil
import socket
import zipfile

import pytest
from world import BIN, KEY, PROGRAMS, wait_for

SECRET = "dummy0secret0value0123456789"


@pytest.mark.third_party
def test_index_and_proxy_settings_survive_and_their_tokens_do_not(world):
    world.write(".npmrc", f"registry=https://npm.test/\n//npm.test/:_authToken={SECRET}\n")
    world.write(".config/pip/pip.conf", f"[global]\nindex-url = https://me:{SECRET}@pypi.test/simple\n")
    world.write(".bashrc", f"export MY_TOKEN={SECRET}\n. ~/.secrets\n")
    world.write(".secrets", f"export DB={SECRET}\n")
    world.write(".config/git/credentials", f"https://me:{SECRET}@git.test\n")
    world.write(".cargo/credentials.toml", f'token = "{SECRET}"\n')
    world.write("bin/deploy", f"#!/bin/sh\nAPI_KEY={SECRET}\necho deployed\n", 0o755)
    world.env["https_proxy"] = f"http://me:{SECRET}@proxy.test:3128"
    shown = world.inside(". ~/.bashrc; npm config get registry; cat ~/.config/pip/*; echo $https_proxy; ~/bin/deploy")
    assert all(part in shown for part in ("npm.test", "https://pypi.test", "http://127.0.0.1:", "deployed"))
    world.blocked(f". ~/.bashrc; env | grep {SECRET} || grep -rs {SECRET} ~ /run")


def test_a_passed_variable_is_not_blanked_again(world):
    world.write(".bashrc", f"export MY_TOKEN={SECRET}\n")
    world.approve('[env]\npass = ["MY_TOKEN"]')
    assert world.inside(". ~/.bashrc; echo $MY_TOKEN", env={"MY_TOKEN": SECRET}) == SECRET


@pytest.mark.parametrize("repository", ["dotfiles", "lab/dotfiles"])
def test_stowed_dotfiles_work_and_their_neighbours_stay_hidden(world, repository):
    world.write(f"{repository}/home/.bashrc", f"alias hi='echo hello'; . ~/{repository}/more")
    world.write(f"{repository}/more", "MORE=yes")
    world.write(f"{repository}/home/.config/nvim/lua/mine.lua", "return 1")
    world.write(f"{repository}/git/config", "[user]\nname = Linked\n[include]\npath = ~/.gitconfig.work\n")
    world.write(f"{repository}/notes", "private")
    world.write(".gitconfig.work", "[user]\nemail = work@example.test\n")
    world.host(f"cd; rm .bashrc .gitconfig; stow -d {repository} -t ~ home; ln -s git/config {repository}/hop")
    (world.home / ".gitconfig").symlink_to(f"{repository}/hop")
    shown = world.attempt(". ~/.bashrc; echo $MORE; git config user.name; git config user.email; ls ~/.config/nvim/lua")
    assert (shown.stdout.split(), shown.stderr) == (["yes", "Linked", "work@example.test", "mine.lua"], "")
    world.blocked(f"cat ~/{repository}/notes")
    world.inside("git config --global user.name Inside")
    assert world.inside("git config user.name") == "Inside" and world.host("git config user.name") == "Linked"


def test_home_managers_links_into_a_store(world):
    world.write(world.root / "store/abc-vimrc", "set number")
    (world.root / "store/files").mkdir()
    (world.root / "store/files/.vimrc").symlink_to(world.root / "store/abc-vimrc")
    (world.home / ".vimrc").symlink_to(world.root / "store/files/.vimrc")
    assert world.inside("cat ~/.vimrc") == "set number"


@pytest.mark.parametrize("plant", ["ln -sf ~/.ssh/id_ed25519 vimrc", "echo 'source ~/.ssh/id_ed25519' > vimrc"])
def test_a_sandboxed_dotfiles_repository_cannot_pull_in_a_key(world, plant):
    (world.home / ".vimrc").symlink_to(world.write("lab/dotfiles/vimrc"))
    world.inside(plant, cwd=world.lab / "dotfiles")
    assert KEY not in world.attempt("cat ~/.vimrc ~/.ssh/id_ed25519").stdout
    assert KEY in world.host("cat ~/.vimrc ~/.ssh/id_ed25519")


def test_history_beside_settings_stays_out(world):
    for path in (".config/zsh/.zsh_history", ".config/zsh/deep/history", ".vim/undo/file", ".bash_history"):
        world.write(path, "typed-before")
    world.write(".config/zsh/.zshrc", "setting")
    assert world.inside("cat ~/.config/zsh/.zshrc; echo new > ~/.config/zsh/.zsh_history") == "setting"
    world.blocked("grep -r typed-before ~")


def test_a_tool_in_local_bin_runs_and_the_hosts_is_never_changed(world):
    world.write(".local/share/tool/data", "from-data")
    world.write(".local/share/tool/run", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/data"', 0o755)
    world.write(".local/share/keyrings/login", "secret")
    world.write(".other/bin/other", "#!/bin/sh\necho other", 0o755)
    world.write(".other/login", "secret")
    world.host("mkdir ~/.local/bin; ln -s ../share/tool/run ~/.local/bin/tool")
    world.env["PATH"] += f":{world.home}/.local/bin:{world.home}/.other/bin"
    assert world.inside("tool; other") == "from-dataother"
    assert (
        world.inside("echo '; echo changed' >> ~/.local/bin/tool; touch ~/.local/bin/new; tool") == "from-datachanged"
    )
    assert world.host("tool; ls ~/.local/bin") == "from-datatool"
    world.blocked("cat ~/.local/share/keyrings/login")
    world.blocked("cat ~/.other/login")


def test_saving_a_granted_file_by_rename_is_flagged_beforehand(world):
    world.write(".state.json", "{}")
    assert "grant its folder" in world.approve('[files]\nwrite = ["~/.state.json"]')
    world.inside("touch ~/.state.json.lock; echo 1 > ~/.state.json")
    assert (world.home / ".state.json").read_text() == "1\n"


def test_direnv_approvals_come_along_for_this_project_only(world):
    for project in ("app", "other"):
        world.write(f"lab/{project}/.envrc", "export LOADED=yes")
        world.host("direnv allow", cwd=world.lab / project)
    assert world.inside("direnv exec . printenv LOADED") == "yes"
    world.blocked("grep -r lab/other ~/.local/share/direnv")


@pytest.mark.parametrize(
    ("profile", "name", "warning"), [("gui", "wayland-7", ""), ("audio", "pipewire-0", "microphone")]
)
def test_desktop_sockets_are_opt_in(world, profile, name, warning):
    dial = f"python3 -c \"import socket; socket.socket(1).connect('$XDG_RUNTIME_DIR/{name}')\""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{world.runtime}/{name}")
        listener.listen()
        world.env["WAYLAND_DISPLAY"] = "wayland-7"
        world.blocked(dial)
        assert warning in world.approve(f'use = ["{profile}"]')
        assert world.inside(f"{dial}; echo $WAYLAND_DISPLAY") == ("wayland-7" if profile == "gui" else "")
    del world.env["WAYLAND_DISPLAY"]
    assert world.attempt("true").stderr == ""


def test_trust_says_what_x11_gives_away(world):
    assert "read the screen and type into any X11 window" in world.approve('use = ["x11", "gpu"]')


def test_every_profile_loads(in_process):
    from autoiso.policy import profiles

    flags = [word for name in profiles.names() for word in ("--use", name)]
    assert len(flags) > 40
    in_process.run("isolate", *flags, "true", check=True)


@pytest.fixture
def lived_in(world):
    """A home with real tools, and rc files that use them."""
    world.offline()
    (world.home / ".local/bin").mkdir(parents=True)
    for program in ("starship", "mise"):
        (world.home / ".local/bin" / program).symlink_to(PROGRAMS / "bin" / program)
    shutil.copy(BIN / "uv", world.home / ".local/bin")
    world.env["PATH"] += f":{world.home}/.local/bin"
    world.write(".config/starship.toml", 'format = "my-prompt> "\nadd_newline = false\n')
    world.write(".aliases", f"alias hi='echo alias-works'\nexport SERVICE_TOKEN={SECRET}\n")
    world.write(".cargo/env", 'export PATH="$HOME/.cargo/bin:$PATH"\n')
    tools = ("starship init", "zoxide init", "direnv hook", "mise activate")
    for shell, extra in (("bash", ""), ("zsh", "autoload -U compinit; compinit\nHISTFILE=~/.zsh_history SAVEHIST=9\n")):
        hooks = "".join(f'eval "$({tool} {shell})"\n' for tool in tools)
        world.write(f".{shell}rc", f'{extra}source ~/.aliases\n. "$HOME/.cargo/env"\n{hooks}')
    hooks = "".join(f"{tool} fish | source\n" for tool in tools)
    world.write(".config/fish/config.fish", f"set fish_greeting\n{hooks}")
    world.write(".config/fish/functions/hi.fish", "function hi; echo alias-works; end")
    (world.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    world.write(".vimrc", "set tabstop=3\nset viminfo='10\n")
    world.write(".config/nvim/init.lua", "require('mine')")
    world.write(".config/nvim/lua/mine.lua", "vim.o.tabstop = 5")
    world.autoiso("setup", "--yes", "--shell=bash", "--shell=zsh", "--shell=fish")
    return world


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.third_party
def test_each_shell_starts_with_the_users_prompt_and_no_error(lived_in, tmux, shell):
    lived_in.write(".profile", f"PATH={lived_in.env['PATH']}\n. ~/.bashrc\n")
    pane = tmux.start(before=f"set -g default-shell {shutil.which(shell)}")
    pane.expect("my-prompt>")
    pane.expect_label("isolated")
    assert pane.text(history=True).strip() == "my-prompt>"
    assert pane.run("hi; echo $PROMPT_ENV_INDICATOR").split() == ["alias-works", "isolated"]
    pane.expect_format("#{pane_current_command}", shell)


def wheel(folder):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / "greet-1-py3-none-any.whl", "w") as archive:
        archive.writestr("greet.py", "def main(): print('greetings')")
        archive.writestr("greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n")
        archive.writestr("greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("greet-1.dist-info/entry_points.txt", "[console_scripts]\ngreet = greet:main\n")
        archive.writestr("greet-1.dist-info/RECORD", "")


@pytest.mark.third_party
def test_python_tools(lived_in):
    wheel(lived_in.app / "wheels")
    lived_in.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {lived_in.app}/wheels\n")
    lived_in.write(".config/uv/uv.toml", f'no-index = true\nfind-links = ["{lived_in.app}/wheels"]\n')
    lived_in.write("lab/app/pyproject.toml", '[project]\nname = "app"\nversion = "1"\ndependencies = ["greet"]\n')
    script = "/usr/bin/python3 -m venv v; v/bin/pip -q install greet; v/bin/greet; uv sync -q; .venv/bin/greet"
    assert lived_in.inside(f"{script}; uv tool install -q greet; greet").split() == ["greetings"] * 3
    assert not lived_in.host("ls ~/.local/bin | grep greet || true")


@pytest.mark.third_party
def test_node_and_rust(lived_in):
    lived_in.write("lab/app/dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    lived_in.write("lab/app/dep/index.js", "console.log('from-dep')")
    lived_in.write("lab/app/package.json", json.dumps({"dependencies": {"dep": "file:dep"}}))
    assert lived_in.inside("npm install --silent --no-audit; node -e 'require(\"dep\")'") == "from-dep"
    script = "cargo new -q --vcs none hello; cd hello; cargo build -q; cargo install -q --path .; hello"
    assert lived_in.inside(script) == "Hello, world!"
    assert not (lived_in.home / ".cargo/bin").exists()


@pytest.mark.third_party
def test_editors(lived_in, terminal):
    for editor, width in (("vim", 3), ("nvim", 5)):
        screen = terminal("auto-isolate", editor, "-c", "call setline(1, &tabstop) | wq", "width")
        assert screen.process.wait(30) == 0 and not re.search(r"E\d+:", screen.drain())
        assert (lived_in.app / "width").read_text() == f"{width}\n"


@pytest.mark.third_party
def test_gdb_attaches_to_another_panes_program(world):
    # Where Yama restricts ptrace, the program itself has to allow it.
    source = "#include <sys/prctl.h>\n#include <unistd.h>\nint main(void) { prctl(PR_SET_PTRACER, -1L); pause(); }"
    world.write("lab/app/waits.c", source)
    first = world.pane()
    pid = first.run("cc -g waits.c -o waits; ./waits & echo $!")
    wait_for(lambda: first.works(f"grep -q 'waits) S' /proc/{pid}/stat"))
    assert "in main" in world.inside(f"gdb -batch -p {pid} -ex bt")


@pytest.mark.third_party
def test_headless_chromium_with_its_own_sandbox(world):
    world.offline()
    world.write("lab/app/page.html", "<script>document.write(6 * 7)</script>")
    # Chromium refuses to sandbox itself as root.
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking $([ $UID != 0 ] || echo --no-sandbox)"
    )
    assert "42" in world.inside(f"chromium {flags} --dump-dom file://$PWD/page.html 2>/dev/null")
