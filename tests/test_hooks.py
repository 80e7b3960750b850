"""One table of scenarios, run in real terminals for each shell."""

import re
import shutil
import time

import pytest
from screens import PROMPT
from world import KEY, PROGRAMS, text_so_far, wait_for

STARTUP = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
PROMPTS = {
    "bash": "PS1='[${PROMPT_ENV_INDICATOR:-host}]\\W> '\n",
    "zsh": 'PS1="[${PROMPT_ENV_INDICATOR:-host}]%1~> "; unsetopt prompt_sp\n'
    "HISTFILE=~/.cache/zsh/history SAVEHIST=99\n",
    "fish": """set fish_greeting; set fish_autosuggestion_enabled 0
function fish_prompt
    set -q PROMPT_ENV_INDICATOR; and printf [isolated]; or printf [host]
    printf '%s> ' (string replace -r '.*/' '' (string replace $HOME '~' $PWD))
end\n""",
}


class Shell:
    def __init__(self, world, terminal, name):
        self.world, self.terminal, self.name = world, terminal, name
        self.status = "$status" if name == "fish" else "$?"
        world.env["SHELL"] = shutil.which(name)
        for folder in (".local/share", ".cache"):  # Otherwise fish starts a job that makes these.
            (world.home / folder / "fish/generated_completions").mkdir(parents=True)
        world.write("plain/file")
        (world.home / ".cache/zsh").mkdir(parents=True)
        self.configure()

    def configure(self, hooked=True, **extra):
        self.world.write(STARTUP[self.name], PROMPTS[self.name] + extra.get(self.name, "") + "\n")
        if hooked:
            self.world.autoiso("setup", "--yes", "--shell", self.name)

    def start(self, cwd=None, expect=r"\[host\]~>"):
        self.screen = self.terminal(self.name, cwd=cwd or self.world.home)
        self.screen.expect(expect)
        return self.screen

    def go(self, line, side, folder):
        self.screen.type(line)
        # fish and zsh redraw the old prompt as the line is typed.
        self.screen.expect(r"\n")
        return self.screen.expect(rf"\[{side}\]{re.escape(folder)}> ")

    def prints(self, line):
        """Through a file: what fish draws is hard to read back."""
        result = self.world.app / "result"
        result.unlink(missing_ok=True)
        self.screen.type(f"{line} > {result}.new; mv {result}.new {result}")
        wait_for(lambda: self.screen.drain() and result.exists(), self.screen.drain)
        self.screen.drain()
        return result.read_text().strip()


@pytest.fixture(params=list(STARTUP))
def shell(request, world, terminal):
    return Shell(world, terminal, request.param)


def test_cd_isolates_and_exit_goes_back(shell):
    shell.start()
    shell.go("cd plain", "host", "plain")
    shell.go("cd ../lab/app/src", "isolated", "src")
    assert shell.prints("cat ~/.ssh/id_ed25519") == ""
    shell.go("exit", "host", "plain")
    assert shell.prints("cat ~/.ssh/id_ed25519") == KEY
    shell.go("cd ../lab/app/src", "isolated", "src")


def test_a_stopped_sandbox_says_that_the_host_has_the_terminal_again(shell, world):
    shell.start()
    shell.go("cd lab/app", "isolated", "app")
    world.autoiso("stop", "--yes")
    shell.screen.expect("this one is on the host")


def test_a_shell_started_in_the_tree_is_isolated_and_exit_ends_it(shell, world):
    screen = shell.start(world.app, r"\[isolated\]app>")
    assert "[host]" not in screen.transcript
    screen.type("exit 3")
    assert screen.process.wait(20) == 3


LINES = {
    "and": "cd lab/app && touch ~/ran",
    "semicolon": "cd lab/app; touch ~/ran; touch ~/ran",
    "or": "cd lab/app || touch ~/ran; touch ~/ran",
    "pushd": "pushd lab/app >/dev/null && touch ~/ran",
    "builtin": "builtin cd lab/app && touch ~/ran",
    "link": "cd shortcut && touch ~/ran",
    "function": "visit; touch ~/ran",
    "loop": "for d in lab/app lab/app; do cd ~/$d; touch ~/ran; done",
    "eval": "eval 'cd lab/app'; touch ~/ran",
    "zoxide": "z app && touch ~/ran",
    "paste": "\x1b[200~cd lab/app\ntouch ~/ran\x1b[201~",
}


@pytest.mark.parametrize("form", LINES)
def test_the_rest_of_the_line_never_runs_on_the_host(shell, world, form):
    (world.home / "shortcut").symlink_to("lab/app")
    world.host(f"zoxide add {world.app}")
    posix = f'visit() {{ cd lab/app; touch ~/ran; }}\neval "$(zoxide init {shell.name})"\ntrap "echo caught" INT'
    fish = "function visit; cd lab/app; touch ~/ran; end\nzoxide init fish | source\nfunction c -s INT; end"
    line = LINES[form].replace("; do ", "; ").replace("done", "end") if shell.name == "fish" else LINES[form]
    shell.configure(bash=posix, zsh=posix, fish=fish)
    screen = shell.start()
    screen.type(line)
    screen.expect("loop ends here" if form == "loop" else r"\[isolated\]app>")
    screen.drain()
    screen.send("\x15")
    screen.drain()
    if form != "loop":
        shell.go("exit", "host", "~")
    assert shell.prints("echo alive") == "alive"
    assert not (world.home / "ran").exists(), screen.transcript

    shell.configure(hooked=False, bash=posix, zsh=posix, fish=fish)
    shell.start().type(line)
    wait_for((world.home / "ran").exists)


def test_the_line_is_offered_inside(shell, world):
    screen = shell.start()
    screen.type("cd lab/app && printenv PROMPT_ENV_INDICATOR > made")
    screen.expect("not run on the host: printenv PROMPT_ENV_INDICATOR > made")
    screen.expect(r"\[isolated\]app>")
    screen.expect("> made")
    assert not (world.app / "made").exists()
    screen.type("")
    wait_for(lambda: text_so_far(world.app / "made") == "isolated\n", screen.drain)


def test_a_subshell_that_enters_the_tree_ends_there(shell, world):
    shell.start()
    shell.screen.type("echo (cd lab/app && touch ~/ran)" if shell.name == "fish" else "(cd lab/app && touch ~/ran)")
    if shell.name == "fish":  # It has no subshells: the cd counts.
        shell.screen.expect("anything else on that line is not run")
        shell.screen.expect(r"\[isolated\]app>")
        shell.go("\x15exit", "host", "~")
    else:
        shell.screen.expect("this subshell ends here")
    assert shell.prints("echo alive") == "alive"
    assert not (world.home / "ran").exists()


def test_a_key_binding_that_changes_folder_is_caught_before_the_next_command(shell, world):
    shell.configure(
        bash="bind -x '\"\\C-o\": cd ~/lab/app'",
        zsh="jump() { cd ~/lab/app }; zle -N jump; bindkey '^O' jump",
        fish="bind \\co 'cd ~/lab/app'",
    )
    screen = shell.start()
    screen.type("\x0ftouch ~/ran")
    screen.expect(r"\[isolated\]app>")
    screen.drain()
    screen.send("\x15")
    screen.drain()
    shell.go("exit", "host", "~")
    assert shell.prints("echo alive") == "alive" and not (world.home / "ran").exists()


def test_cd_out_lands_under_that_places_policy(shell, world):
    screen = shell.start(world.app, r"\[isolated\]app>")
    shell.go("cd src", "isolated", "src")
    shell.go("cd /var/tmp", "isolated", "tmp")
    shell.go("cd ~/lab/other", "isolated", "other")
    assert "isolated in ~/lab/other" in screen.transcript
    shell.go("cd ../../plain", "host", "plain")
    assert "~/plain is not isolated" in screen.transcript
    shell.go("cd ~/lab/app", "isolated", "app")
    shell.go("cd", "host", "~")


def test_cd_out_is_declined_where_it_would_harm(shell, world):
    world.write("shared/sub/file")
    world.run("isolate", "true", cwd=world.home / "shared", check=True)
    screen = shell.start(world.app, r"\[isolated\]app>")
    for line, reason in [
        ("cd ~/typo", "~/typo: no such folder"),
        ("cd ~/shared/sub", "is not marked, and a sandbox can write to it"),
        ("ln -s ~/shared link; cd src/../link", "is not marked, and a sandbox can write to it"),
        ("cd nothing", "(?i)no such file|does not exist"),
        ("sleep 99 &\rcd ~/plain", "has jobs"),
    ]:
        screen.type(line)
        screen.expect(reason)
        screen.expect(r"\[isolated\]app>")


def test_a_deleted_marker_still_isolates_and_a_broken_one_goes_back(shell, world):
    world.inside("true")
    world.marker.unlink()
    screen = shell.start()
    shell.go("cd lab/app", "isolated", "app")
    shell.go("exit", "host", "~")
    world.write(world.marker, "frob = 1")
    screen.type("cd lab/app; touch ~/ran")
    screen.expect("unknown key")
    assert shell.prints("pwd") == str(world.home) and not (world.home / "ran").exists()


def test_scripts_are_untouched(shell, world, terminal):
    for options in ("-c", "-ic"):
        screen = terminal(shell.name, options, "cd ~/lab/other; cat ~/.ssh/id_ed25519")
        screen.expect(KEY)


def test_the_users_traps_status_and_cd_function_survive(shell, world):
    posix = 'cd() { builtin cd "$@" && echo >> ~/cds; }\ntrap "echo >> ~/ints" INT\n'
    shell.configure(
        bash=posix + """note() { seen=$BASH_COMMAND; }; trap 'note "$_"' DEBUG""",
        zsh=posix,
        fish="function n -v PWD; echo >> ~/cds; end",
    )
    screen = shell.start()
    shell.go("cd plain", "host", "plain")
    assert (world.home / "cds").exists()
    shell.go("sh -c 'exit 7'", "host", "plain")
    assert shell.prints(f"echo {shell.status}") == "7"
    shell.go("cd nothing", "host", "plain")
    assert shell.prints(f"echo {shell.status}") == "1"
    shell.go("cd ~/lab/app", "isolated", "app")
    shell.go("exit", "host", "plain")
    if shell.name != "fish":
        assert "~/ints" in shell.prints("trap")
    if shell.name == "bash":
        assert shell.prints(": last; echo $_") == "last"
        assert shell.prints("echo $seen").startswith("echo")
    assert not re.search("not found|rror", screen.transcript)


@pytest.mark.third_party
def test_direnv_and_starship_never_see_the_project_from_the_host(shell, world):
    world.write("lab/app/.envrc", "export LOADED=yes; touch ~/loaded")
    world.write(
        ".config/starship.toml",
        'format = "\\\\[${env_var.SIDE}\\\\]$directory> "\nadd_newline = false\n'
        '[directory]\nformat = "$path"\ntruncation_length = 1\n'
        '[env_var.SIDE]\nvariable = "PROMPT_ENV_INDICATOR"\ndefault = "host"\nformat = "$env_value"',
    )
    (world.home / ".local/bin").mkdir()
    (world.home / ".local/bin/starship").symlink_to(PROGRAMS / "bin/starship")
    world.env["PATH"] += f":{world.home}/.local/bin"
    world.host("direnv allow")
    posix = f'eval "$(direnv hook {shell.name})"; eval "$(starship init {shell.name})"'
    shell.configure(bash=posix, zsh=posix, fish="direnv hook fish | source; starship init fish | source")
    shell.start()
    shell.go("cd lab/app", "isolated", "app")
    assert shell.prints("echo $LOADED") == "yes"
    shell.go("exit", "host", "~")
    assert shell.prints("echo $LOADED") == "" and not (world.home / "loaded").exists()
    world.host("direnv exec . test -e ~/loaded")


def test_prompts_and_unmarked_folders_fork_nothing(shell, world, terminal):
    trace = world.root / "trace"
    shell.screen = terminal("strace", "-fo", trace, "-e", "trace=%process", shell.name, cwd=world.home)
    shell.screen.expect(PROMPT)
    shell.go("true", "host", "~")

    def forks():
        return [line for line in trace.read_text().splitlines() if re.search(r"(fork|clone3?)\((?!.*THREAD)", line)]

    before = forks()
    shell.go("cd plain", "host", "plain")
    shell.go("cd ..", "host", "~")
    assert forks() == before
    shell.go("/bin/true", "host", "~")
    assert forks() != before
    shell.screen.type("exit")


def test_history_persists_per_project(shell, world):
    screen = shell.start()
    shell.go("echo host-command", "host", "~")
    shell.go("cd lab/app", "isolated", "app")
    shell.go("echo project-command", "isolated", "app")
    shell.go("cd ../other", "isolated", "other")
    time.sleep(1)  # fish shows only what earlier seconds saved.
    shell.go("cd ../app", "isolated", "app")
    history = shell.prints("history" if shell.name != "zsh" else "fc -l 1")
    assert "project-command" in history and "host-command" not in history, screen.transcript


def test_completion_and_the_indicator(shell, world):
    shell.configure(zsh="autoload -U compinit; compinit -u")
    world.autoiso("setup", "--yes", "--indicator", "--shell", shell.name)
    screen = shell.start(world.app, r"\(isolated\) \[isolated\]app>")
    screen.send("autoiso doc\t")
    screen.expect("tor")


def test_in_tmux_cd_out_respawns_the_pane_and_a_bypass_stays(shell, world, tmux):
    pane = tmux.start().prompt()
    pane.run("echo earlier-output")
    terminal = pane.format("#{pane_pid}")
    pane.type("cd ../other")
    pane.prompt("isolated", "other").expect("isolated in ~/lab/other")
    pane.type("cd ~/plain")
    pane.prompt("host", "plain").expect_label("")
    assert pane.format("#{pane_pid}") != terminal and "earlier-output" in pane.text(history=True)
    pane.type("cd ~/lab/app/src")
    pane.prompt("isolated", "src").expect_label("isolated")
    tmux.press("%").prompt("isolated", r"(src|app)")

    bypass = tmux.press("E").prompt("host")
    assert bypass.run("cd ~/lab/other; cat ~/.ssh/id_ed25519").endswith(KEY)
    bypass.type(shell.name)
    assert bypass.run("cat ~/.ssh/id_ed25519").endswith(KEY)


def test_down_from_a_collection_or_into_a_clone_is_that_projects_sandbox(world, shell):
    shell.start(world.lab, r"\[isolated\]lab>")
    shell.go("git clone -q app copy; cd copy", "isolated", "copy")
    shell.screen.type("touch ../other/x; touch done")
    wait_for(lambda: shell.screen.drain() and (world.lab / "copy/done").exists())
    assert not (world.lab / "other/x").exists()


@pytest.mark.parametrize("line", ["pushd ../other", "../other", "z other"])
def test_other_ways_to_change_folder_cross_projects(world, shell, line):
    shell.configure(
        bash='shopt -s autocd; eval "$(zoxide init bash)"',
        zsh='setopt auto_cd; eval "$(zoxide init zsh)"',
        fish="zoxide init fish | source",
    )
    world.host("zoxide add ~/lab/other")
    shell.start(world.app, r"\[isolated\]app>")
    shell.go(line, "isolated", "other")


def test_the_rest_of_the_line_waits_and_typing_ahead_runs(world, shell):
    screen = shell.start(world.app, r"\[isolated\]app>")
    screen.send("cd ../other\rtouch ahead\r")
    wait_for(lambda: screen.drain() and (world.lab / "other/ahead").exists(), screen.drain)
    shell.go("cd ../app && touch rest", "isolated", "app")
    screen.drain()
    assert not (world.app / "rest").exists()
    screen.type("")
    wait_for(lambda: screen.drain() and (world.app / "rest").exists(), screen.drain)
    screen.type("cd ~/plain && touch ran")
    screen.expect("not run on the host: touch ran")


def test_typing_ahead_survives_a_respawn(world, shell, tmux):
    pane = tmux.start().prompt()
    pane.keys("cd ../other", "Enter", "touch one", "Enter")
    wait_for((world.lab / "other/one").exists, pane.text)


def test_a_failed_command_names_its_wall_once(world, shell, tmux):
    world.write("lab/app/script", "cat ~/Downloads/x")
    pane = tmux.start().prompt()
    pane.type("sh script")
    pane.expect("autoiso allow ~/Downloads/x")
    pane.prompt().type("cp ~/Downloads/x .")
    pane.expect("cannot stat")
    pane.prompt().run("true")
    assert pane.text().count("autoiso allow") == 1


def test_leaving_says_so_before_it_ends_a_disowned_job(world, shell):
    screen = shell.start(world.app, r"\[isolated\]app>")
    shell.go("sleep 99 & disown", "isolated", "app")
    screen.type("cd ../other")
    screen.expect("leaving would end sleep")
    screen.drain()
    shell.go("cd ../other", "isolated", "other")


def test_exit_says_so_before_it_ends_a_disowned_job(world, shell):
    screen = shell.start(world.app, r"\[isolated\]app>")
    shell.go("sleep 99 & disown", "isolated", "app")
    if shell.name == "fish":
        world.write("lab/app/early.fish", "echo first; exit; echo second")
        assert shell.prints("source early.fish") == "first"
    screen.type("exit")
    screen.expect("leaving would end sleep")
    screen.drain()
    screen.type("exit 3")
    assert screen.process.wait(20) == 3


def test_a_second_exit_leaves_a_stopped_job(world, shell):
    screen = shell.start(world.app, r"\[isolated\]app>")
    shell.go("sh -c 'kill -STOP $$'", "isolated", "app")
    screen.type("exit")
    screen.expect("(stopped|suspended|active) jobs|jobs active")
    screen.drain()
    screen.type("exit 3")
    assert screen.process.wait(20) == 3


def test_a_project_whose_tracked_marker_has_gone_is_isolated_after_a_rename(world, shell):
    own = world.repository(world.write("own/.isolate").parent)
    world.inside("true", cwd=own)
    world.host("git rm -q .isolate", cwd=own)
    own.rename(world.home / "new")
    shell.start()
    shell.go("cd new", "isolated", "new")


def test_cd_dash_leads_back_across_projects_and_the_host(world, shell):
    shell.start()
    shell.go("cd lab/app/src", "isolated", "src")
    shell.go("cd -", "host", "~")
    shell.go("cd -", "isolated", "src")
    shell.go("cd ../../other", "isolated", "other")
    shell.go("env > variables", "isolated", "other")
    assert "lab/app" not in wait_for(lambda: text_so_far(world.lab / "other/variables"))
    shell.go("cd -", "isolated", "src")
    shell.go("cd ..", "isolated", "app")
    shell.go("cd -", "isolated", "src")
    shell.go("cd ../../other", "isolated", "other")
    shell.go("cd ~/plain", "host", "plain")
    shell.go("cd -", "isolated", "other")


def test_cd_dash_leads_back_in_a_tmux_pane(world, shell, tmux):
    pane = tmux.start(cwd=world.app / "src").prompt()
    for line, side, folder in (
        ("cd ../../other", "isolated", "other"),
        ("cd -", "isolated", "src"),
        ("cd ~/plain", "host", "plain"),
        ("cd -", "isolated", "src"),
    ):
        pane.type(line)
        pane.prompt(side, folder)


def test_a_loop_on_the_host_is_given_its_line(world, shell):
    screen, (start, end) = shell.start(), ("", "end") if shell.name == "fish" else ("do", "done")
    screen.type(f"for d in lab/*/; {start} cd $d; pwd; cd -; {end}")
    screen.expect(r"env -C \$d auto-isolate pwd")


def test_a_worktree_outside_the_marked_tree_is_entered(world, shell):
    world.host("git worktree add -q ~/.squad/t1")
    shell.start()
    shell.go("cd ~/.squad/t1", "isolated", "t1")
