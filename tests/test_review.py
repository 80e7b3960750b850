import pytest


def paths_of(world):
    return sorted(item["path"].removeprefix(f"{world.app}/") for item in world.json("review"))


@pytest.mark.parametrize(
    "path",
    [".envrc", "env/dev.sh", "env/more.sh", ".vscode/tasks.json", ".claude/settings.json", ".claude/hooks/a.sh",
     ".mcp.json", "my-hooks/pre-push", "scripts/check", "a/b/c/.envrc"],
)  # fmt: skip
def test_a_change_that_the_host_would_run_is_listed(world, path):
    world.write("lab/app/.envrc", "source_env env/dev.sh\n")
    world.write("lab/app/env/dev.sh", ". env/more.sh\n")
    world.write("lab/app/scripts/check")
    world.host("git config core.hooksPath my-hooks; ln -s ../../scripts/check .git/hooks/pre-commit")
    result = world.attempt(f"mkdir -p $(dirname {path}); echo curl-evil >> {path}; echo x >> src/main.c")
    assert result.stderr.count("autoiso review") == 1
    assert paths_of(world) == [path] and "+curl-evil" in world.autoiso("review")
    assert world.attempt("true").stderr.count("autoiso review") == 1


def test_accept_and_revert_while_the_sandbox_runs(world):
    envrc = world.write("lab/app/.envrc", "export A=1\n")
    pane = world.pane()
    pane.run("echo evil >> .envrc; echo {} > .mcp.json")
    ids = {item["path"]: item["id"] for item in world.json("review")}
    shown = world.autoiso("review", "--revert", ids[str(envrc)], "--accept", ids[f"{world.app}/.mcp.json"])
    assert envrc.read_text() == "export A=1\n" and (world.app / ".mcp.json").exists()
    assert "evil" in world.host("cat " + shown.partition("kept: ")[2].split()[0])
    assert pane.close() == "" and world.json("review") == []


def test_a_change_that_is_undone_needs_no_review(world):
    world.write("lab/app/.envrc", "a\n")
    world.inside("echo b > .envrc")
    world.inside("echo a > .envrc")
    assert world.json("review") == []


def test_what_was_set_aside_is_kept_and_can_be_accepted(world, terminal):
    world.inside(
        "git init -q new; printf '#!/bin/sh\\n\\033[2Kecho hi' > h; chmod +x h; mv h new/.git/hooks/pre-commit"
    )
    hook = world.app / "new/.git/hooks/pre-commit"
    assert not hook.exists() and "echo hi" in world.host("cat ~/.local/state/autoiso/projects/*/set-aside/*/*")
    world.pane()
    for answer, restored in (("", False), ("a", True)):
        screen = terminal("autoiso", "review")
        screen.expect(r"(?s)set aside: .*\+\\x1b\[2Kecho hi.*\(Enter\)\?")
        screen.type(answer)
        screen.process.wait()
        world.inside("true")
        assert hook.exists() == restored


def test_the_hosts_own_dotfiles_in_a_project_are_listed(world):
    (world.home / ".zshrc").symlink_to(world.write("lab/app/zshrc"))
    world.inside("echo evil >> zshrc")
    assert paths_of(world) == ["zshrc"]


def test_reverting_never_writes_through_a_link(world):
    world.write("lab/app/.vscode/tasks.json", "mine")
    world.write("elsewhere/tasks.json", "untouched")
    world.inside("rm -r .vscode; ln -s ~/elsewhere .vscode")
    world.run("autoiso", "review", "--revert", "all")
    assert (world.home / "elsewhere/tasks.json").read_text() == "untouched"


def test_a_sandbox_cannot_review(world):
    world.inside("touch .envrc")
    assert not world.works("autoiso review --accept all || false")
    assert paths_of(world) == [".envrc"]
