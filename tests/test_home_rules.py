"""What comes along by a rule: observed start-up files, installations, and the files that settings name."""

import pytest
from world import KEY

SECRET = "dummy0secret0value0123456789"
LOADERS = {
    "bash": (".bashrc", 'for part in ~/.parts/*/*.sh; do . "$part" 2>/dev/null; done', "{}() {{ echo {}; }}"),
    "zsh": (".zshrc", "for part in ~/.parts/*/*.sh; source $part 2>/dev/null", "{}() {{ echo {} }}"),
    "fish": (".config/fish/config.fish", "for part in ~/.parts/*/*.sh; source $part; end", "function {}; echo {}; end"),
}


def large_tool(world, folder):
    """It is too large to be copied."""
    world.write(f"{folder}/bin/tool", '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"\n', 0o755)
    world.write(f"{folder}/lib/data", "host")
    world.write(f"{folder}/lib/large", bytes(5 << 20))
    world.env["PATH"] += f":{world.home}/{folder}/bin"


@pytest.mark.parametrize("shell", LOADERS)
def test_what_a_shell_sources_comes_and_so_does_a_later_file(world, shell):
    file, loader, function = LOADERS[shell]
    world.write(file, loader.replace(".parts", "my parts").replace("~/my parts", '"$HOME/my parts"'))
    world.write("my parts/notes", "private")
    for name in ("first", "later"):
        world.write(f"my parts/{name}/a.sh", function.format(name, f"{name}-works"))
        assert world.inside(f"{shell} -ic {name} 2>/dev/null") == f"{name}-works"
    world.blocked("cat ~/my*/notes")


def test_a_start_up_file_that_hangs_gets_a_deadline_and_one_notice(world):
    world.write(".early", "EARLY=yes")
    world.write(".bashrc", 'name=early; . ~/.$name; [ "$PWD" != / ] || sleep 60')
    first = world.attempt(". ~/.bashrc; echo $EARLY")
    assert first.stdout == "yes\n" and "did not start in time" in first.stderr and world.attempt("true").stderr == ""


def test_observing_writes_nothing_and_brings_no_store_of_secrets(world):
    world.write(".aws/env", f"export REGION={KEY}")
    world.write(".bashrc", "touch ~/written; . ~/.aws/env")
    assert not world.works("cat ~/.aws/env") and not (world.home / "written").exists()
    world.host("bash -ic true; test -e ~/written")


@pytest.mark.parametrize("repository", ["dotfiles", "lab/dotfiles"])
def test_a_start_up_file_that_a_sandbox_can_write_leads_only_within_its_project(world, repository):
    loader = f'for part in ~/{repository}/parts/* ~/diary/*; do . "$part"; done; PATH=$PATH:~/diary/bin'
    (world.home / ".bashrc").unlink()
    (world.home / ".bashrc").symlink_to(world.write(f"{repository}/bashrc", loader))
    world.write(f"{repository}/parts/a", "A=own")
    world.write("diary/b", "B=private")
    world.write("diary/bin/c")
    world.repository(world.home / repository)
    world.inside("true", cwd=world.home / repository)
    is_planted = repository.startswith("lab/")
    assert world.attempt(". ~/.bashrc || true; echo $A $B").stdout.split() == ["own", "private"][: 2 - is_planted]
    assert world.works("ls ~/diary/bin/c") != is_planted


def test_an_installation_brings_its_code_and_never_its_login_or_data(world):
    large_tool(world, ".vendor")
    world.write(".vendor/runtime/lib.py", "code")
    for name in ("config.yml", "credentials.json", "chats/1.json", "projects/other/main.py", "runtime/.env"):
        world.write(f".vendor/{name}", "private")
    pane = world.pane()
    world.write(".vendor/later.json", "private")
    assert pane.run("tool; cat ~/.vendor/runtime/lib.py") == "hostcode" and not pane.works("grep -r private ~/.vendor")
    world.host("grep -r private ~/.vendor")


def test_a_folder_of_projects_on_path_brings_only_its_commands(world):
    world.write("work/bin/deploy", "#!/bin/sh\necho deployed", 0o755)
    world.write("work/client/build.sh", "private", 0o755)
    world.env |= {"PATH": f"{world.env['PATH']}:{world.home}/work/bin:{world.home}", "WORK_HOME": f"{world.home}/work"}
    world.repository(world.home / "work/client")
    assert world.inside("deploy") == "deployed"
    world.blocked("cat ~/work/client/build.sh")


def test_a_toolchain_is_copied_on_write_for_all_of_a_projects_sandboxes(world):
    large_tool(world, ".kit")
    first, second = world.pane(), world.pane("--read", "/usr/share")
    assert len(world.sandboxes()) == 2 and not second.works("cat ~/.kit/lib/new")
    first.run("echo inside > ~/.kit/lib/data; echo new > ~/.kit/lib/new; rm ~/.kit/lib/large")
    assert second.run("tool; cat ~/.kit/lib/new").split() == ["inside", "new"] and not first.works(
        "ls ~/.kit/lib/later"
    )
    world.write(".kit/lib/later", "later")
    assert world.run("isolate", "--read", "/usr/lib", "cat", world.home / ".kit/lib/later").stdout == "later"
    first.close(), second.close()
    assert world.inside("tool; ls ~/.kit/lib").split() == ["inside", "data", "later", "new"]
    assert world.host("tool") == world.inside("tool", cwd=world.lab / "other") == "host"


def test_a_secret_or_a_denied_file_in_a_toolchain_stays_out(world):
    large_tool(world, ".envs/one")
    world.write(".envs/one/pyvenv.cfg")
    world.write(".envs/one/bin/activate", f"export API_TOKEN={SECRET}\nACTIVE=yes")
    assert world.inside(". ~/.envs/one/bin/activate; echo $ACTIVE $API_TOKEN; tool").split() == ["yes", "host"]
    world.write(world.marker, '[files]\ndeny = ["~/.envs/one/lib/data", "~/.gitconfig"]')
    world.blocked("tool")
    world.blocked("cat ~/.gitconfig")


def test_an_environment_that_is_activated_later_runs_too(world):
    world.pane()
    large_tool(world, "envs/one")
    world.write("envs/one/conda-meta/history")
    assert world.inside("tool; echo $MY_ENV", env={"MY_ENV": f"{world.home}/envs/one"}) == f"host{world.home}/envs/one"


def test_a_setting_brings_the_file_that_it_names_and_never_a_credential(world):
    for name in ("certs/ca.pem", "terms/x/xterm-mine", "signers", ".rg", "cluster", "certs/client.key"):
        world.write(name, "named")
    world.write(".npmrc", f"cafile={world.home}/certs/ca.pem\nkeyfile={world.home}/certs/client.key")
    world.write(".bashrc", "export RIPGREP_CONFIG_PATH=~/.rg KUBECONFIG=~/cluster")
    world.host("git config --global gpg.ssh.allowedSignersFile '~/signers'")
    world.env["TERMINFO_DIRS"] = f"{world.home}/terms:"
    assert world.inside("cd; cat certs/ca.pem terms/x/* signers .rg") == "named" * 4
    world.blocked("cat ~/cluster")
    world.blocked("cat ~/certs/client.key")


def test_changes_on_both_sides_meet_and_a_clash_loses_nothing(world):
    world.write(".vimrc", "one\n\ntwo\n\nthree\n")
    world.inside("git config --global mine.key 1; sed -i s/one/inside/ ~/.vimrc")
    world.host("git config --global user.name Later; sed -i s/three/host/ ~/.vimrc")
    assert world.inside("git config mine.key; git config user.name; cat ~/.vimrc").split() == [
        "1", "Later", "inside", "two", "host",
    ]  # fmt: skip
    world.host("sed -i s/one/clash/ ~/.vimrc")
    shown = world.attempt("head -qn1 ~/.vimrc ~/.vimrc.before-merge")
    assert shown.stdout.split() == ["clash", "inside"] and ".before-merge" in shown.stderr
    world.inside("rm ~/.gitconfig")
    assert world.inside("git config user.name") == "Later" and "mine" not in (world.home / ".gitconfig").read_text()


def test_a_link_in_the_private_home_leads_no_copy_to_the_host(world):
    world.write(".config/nvim/init.lua", "first")
    world.inside(
        f"rm -r ~/.config/nvim; ln -s {world.lab}/other ~/.config/nvim; ln -sf {world.lab}/other/notes ~/.bashrc"
    )
    world.write(".config/nvim/init.lua", "second")
    world.write(".bashrc", "# second")
    assert world.inside("cat ~/.config/nvim/init.lua ~/.bashrc") == "second# second"
    assert world.host("ls; cat notes", cwd=world.lab / "other").split() == ["notes", "sibling-secret"]


def test_explain_lists_what_enters_and_each_blanked_line(world):
    world.write(".bashrc", f"alias a=b\nexport API_TOKEN={SECRET}\n")
    world.write("bin/token.txt", SECRET)
    found = world.json("explain", "--home")
    assert [(row["path"], row["line"]) for row in found["blanked"]] == [(f"{world.home}/.bashrc", 2)]
    assert f"{world.home}/bin" in [row["path"] for row in found["entering"]] and "token.txt" in str(found["left_out"])
    assert SECRET not in (shown := world.autoiso("explain", "--home")) and "~/.bashrc:2" in shown


@pytest.mark.parametrize("shell", LOADERS)
def test_doctor_names_each_difference_with_its_fix(world, shell):
    def row():
        findings = world.json("doctor", check=False, env={"SHELL": f"/usr/bin/{shell}"})
        return next(each for each in findings if each["check"] == f"{shell} inside")

    file, _, function = LOADERS[shell]
    world.write(file, "cat ~/greeting | source" if shell == "fish" else 'eval "$(cat ~/greeting)"')
    world.write("greeting", function.format("greet", "hello"))
    assert "missing function: greet" in (fix := row()["fix"]) and 'Add "~/greeting" to `dotfiles`' in fix
    world.write(".config/autoiso/config.toml", '[home]\ndotfiles = ["~/greeting"]')
    assert row()["result"] == "ok"


def test_caches_and_history_wait_for_approval_which_says_what_they_give_away(world):
    world.write(".cache/pip/wheel", "cached")
    world.write(".bash_history", f"make all\nexport API_TOKEN={SECRET}\n")
    world.write(world.marker, 'use = ["caches", "history"]')
    world.blocked("cat ~/.cache/pip/wheel || grep make ~/.bash_history")
    assert "other projects" in (shown := world.autoiso("trust", "--yes")) and "shell history" in shown
    assert (
        world.inside("cat ~/.cache/pip/wheel; echo new | tee ~/.cache/pip/wheel; head -1 ~/.bash_history")
        == "cachednew\nmake all"
    )
    world.blocked(f"grep {SECRET} ~/.bash_history")
    assert (world.home / ".cache/pip/wheel").read_text() == "cached"


def test_setup_offers_the_caches(world, terminal):
    screen = terminal("autoiso", "setup", "--shell", "bash")
    for question, answer in (("Make these changes", "y"), ("Turn it on", "y"), (r"history[\s\S]*Turn it on", "n")):
        screen.expect(question)
        screen.type(answer)
    assert screen.process.wait(20) == 0
    assert (world.home / ".config/autoiso/config.toml").read_text() == 'use = ["caches"]\n'


def test_a_hooks_secret_is_blanked_in_the_view_of_git(world):
    world.write("lab/app/.git/hooks/pre-commit", f"#!/bin/sh\nAPI_TOKEN={SECRET}\necho ran $API_TOKEN", 0o755)
    assert (
        world.inside("git commit -q --allow-empty -m x 2>&1; echo >> .git/hooks/pre-commit; .git/hooks/pre-commit")
        == "ran\nran"
    )
    assert SECRET in world.host(".git/hooks/pre-commit")


def test_an_environment_that_is_not_active_is_searched_too(world):
    large_tool(world, "conda")
    for name in ("conda-meta/history", "envs/idle/conda-meta/history"):
        world.write(f"conda/{name}")
    world.write("conda/envs/idle/etc/conda/activate.d/keys.sh", f"export API_TOKEN={SECRET}\nMODE=idle")
    assert world.inside("tool; . ~/conda/envs/idle/etc/conda/activate.d/keys.sh; echo $MODE") == "hostidle"
    world.blocked(f"grep -r {SECRET} ~/conda")


def test_a_public_plugin_keeps_its_history_and_an_mcp_server_its_package(world):
    for name, remote in (("public", "https://git.test/plugin"), ("own", "git@git.test:me/work")):
        world.write(f".zsh/{name}/{name}.zsh")
        world.host(f"git remote add origin {remote}", cwd=world.repository(world.home / ".zsh" / name))
    for name in ("package.json", "lib.js", "dist/main.js"):
        world.write(f"servers/docs/{name}", "{}")
    world.write(".claude.json", f'{{"mcpServers": {{"docs": {{"args": ["{world.home}/servers/docs/dist/main.js"]}}}}}}')
    world.inside("git -C ~/.zsh/public log; cat ~/servers/docs/lib.js")
    world.blocked("git -C ~/.zsh/own log")
