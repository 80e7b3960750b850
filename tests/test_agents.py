"""Shims, and the real coding agents, with no network."""

import json
import re

import pytest
from world import KEY, PROGRAMS, wait_for

LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "copilot": ".copilot/config.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
INSTRUCTIONS = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "copilot": ".copilot/copilot-instructions.md",
    "gemini": ".gemini/GEMINI.md",
    "opencode": ".config/opencode/AGENTS.md",
}
# A command that saves a setting, and one that shows it.
SAVES = {
    "claude": ("mcp add --scope user saved -- true", "cat ~/.claude.json"),
    "codex": ("mcp add saved -- true", "cat ~/.codex/config.toml"),
    "copilot": ("mcp add saved -- true", "cat ~/.copilot/mcp-config.json"),
    "gemini": ("mcp add --scope user saved true", "cat ~/.gemini/settings.json"),
    "opencode": ("mcp add saved --url http://localhost:1", "cat ~/.config/opencode/opencode.json*"),
}


def with_shims(world, *folders):
    world.env["PATH"] = ":".join(map(str, [world.home / ".local/share/autoiso/shims", *folders, world.env["PATH"]]))


@pytest.mark.parametrize("agent", LOGINS)
@pytest.mark.third_party
def test_a_real_agent_runs_with_instructions_and_without_the_login(world, agent):
    world.offline()
    with_shims(world, PROGRAMS / "node_modules/.bin")
    world.write(LOGINS[agent], '{"token": "dummy-host-login"}')
    world.write(INSTRUCTIONS[agent], "be brief")
    world.autoiso("wrap", agent)
    plain = world.write("plain/file").parent
    assert any(char.isdigit() for char in world.host(f"{agent} --version", cwd=plain))
    assert world.inside(f"cat ~/{INSTRUCTIONS[agent]}") == "be brief"
    world.blocked(f"grep dummy-host-login ~/{LOGINS[agent]}")
    save, show = SAVES[agent]
    world.host(f"{agent} {save}")
    assert "saved" in world.inside(show)
    assert "saved" not in world.host(f"{show} || true")


def install(world, version):
    script = f'#!/bin/sh\necho {version} "$@"; cat ~/.ssh/id_ed25519 2>/dev/null\n'
    program = world.write(f".tool/releases/{version}", script, 0o755)
    world.host(f"mkdir -p ~/.local/bin; ln -sfn {program} ~/.local/bin/tool")


def test_a_shim_isolates_anywhere_survives_upgrades_and_can_be_removed(world):
    with_shims(world, world.home / ".local/bin")
    install(world, "v1")
    world.autoiso("wrap", "tool")
    world.pane()
    for folder in (world.home, world.app):
        assert world.run("tool", "--help", "a b", cwd=folder).stdout == "v1 --help a b\n"
    install(world, "v2")
    assert world.host("tool || true") == "v2"
    assert world.inside("tool || true") == "v2"
    world.autoiso("wrap", "--undo", "tool")
    assert world.host("tool").split() == ["v2", KEY]


def test_the_hook_puts_shims_first(world, terminal):
    install(world, "v1")
    world.write(".bashrc", (world.home / ".bashrc").read_text() + "PATH=~/.local/bin:$PATH\n")
    world.autoiso("setup", "--yes", "--shell", "bash")
    shell = terminal("bash", cwd=world.home)
    assert KEY in shell.run("tool")
    shell.run("autoiso wrap tool")
    assert KEY not in (shown := shell.run("tool")) and "v1" in shown


def test_settings_follow_the_host_and_keep_the_sandboxs_changes(world):
    show = "cat ~/.claude/settings.json"
    for model in ("first", "second"):
        world.write(".claude/settings.json", json.dumps({"model": model, "env": {"ANTHROPIC_API_KEY": "dummy-key"}}))
        assert json.loads(world.inside(show)) == {"model": model, "env": {}}
    world.inside("""echo '{"model": "second", "mine": 1}' > ~/.claude/new; mv ~/.claude/new ~/.claude/settings.json""")
    world.write(".claude/settings.json", '{"model": "third"}')
    assert json.loads(world.inside(show)) == {"model": "third", "mine": 1}


def test_an_agent_arrives_with_this_projects_memory_and_no_others(world):
    world.env |= {"CLAUDE_CONFIG_DIR": f"{world.home}/.config/claude", "CODEX_HOME": f"{world.root}/codex"}
    state = {"hasCompletedOnboarding": True, "oauthAccount": "private", "mcpServers": {"docs": {}}, "projects": {}}
    trusted = ""
    # Claude Code spells the first two alike.
    for project, word in ((world.app, "ours"), (world.lab / "app-x", "private"), (world.lab / "other", "private")):
        folder, line = re.sub(r"[^a-zA-Z0-9]", "-", str(project)), json.dumps({"cwd": str(project), "text": word})
        world.write(f".config/claude/projects/{folder}/1.jsonl", line + '\n{"text": "export API_TOKEN=private0token"}')
        world.write(f".config/claude/projects/{folder}/memory/MEMORY.md", word)
        world.write(world.root / f"codex/sessions/2027/01/04/{project.name}.jsonl", line)
        state["projects"][str(project)] = {"allowedTools": [word], "history": ["private"]}
        trusted += f'[projects."{project}"]\nnote = "{word}"\n'
    world.write(".config/claude/.claude.json", json.dumps(state))
    world.write(world.root / "codex/config.toml", trusted)
    world.write(".config/claude/CLAUDE.md", "Follow @~/notes/style.md and @../../.ssh/id.md")
    world.write("notes/style.md", "ours")
    world.write(".ssh/id.md", "private")
    search = "grep -rl {} ~/.config/claude ~/notes ~/.ssh $CODEX_HOME || true"
    assert len(world.inside(search.format("ours")).split()) == 6
    assert world.inside(search.format("private")) == "" != world.host(search.format("private"))
    assert json.loads(world.inside("cat $CLAUDE_CONFIG_DIR/.claude.json"))["hasCompletedOnboarding"]


def test_worktrees_share_a_private_home(world):
    world.host("git worktree add -q ../tree")
    world.inside("echo login > ~/.note", cwd=world.lab / "tree")
    assert world.inside("cat ~/.note") == "login" and not world.works("cat ~/.note", cwd=world.lab / "other")


def test_a_login_is_per_project_unless_shared(world):
    with_shims(world, world.write("bin/claude", "#!/bin/sh\n", 0o755).parent)
    login = f"~/{LOGINS['claude']}"
    world.write(LOGINS["claude"], "host-login")
    world.inside(f"mkdir -p ~/.claude; echo first > {login}; echo planted > ~/.claude/settings.json")
    assert world.inside(f"cat {login}") == "first" and not world.works(f"cat {login}", cwd=world.lab / "other")
    world.autoiso("wrap", "claude", "--share-login")
    app, other = world.pane(), world.pane(cwd=world.lab / "other")
    assert other.run(f"cat {login}") == "first" and not other.works("cat ~/.claude/settings.json")
    other.run(f"echo refreshed > ~/.claude/new; mv ~/.claude/new {login}")
    wait_for(lambda: app.status(f"cat {login}") == (0, "refreshed"))
    app.run(f"ln -s ~/.ssh/id_ed25519 ~/.claude/new; mv ~/.claude/new {login}")
    world.inside("true")
    assert other.run(f"cat {login}") == "refreshed"
    assert (world.home / LOGINS["claude"]).read_text() == "host-login"
