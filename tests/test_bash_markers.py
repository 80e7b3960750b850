import socket

import pytest
from world import KEY

from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve

# The shape of the original tool's marker for a graphical project.
GUI = r"""
if [[ -n "$WAYLAND_DISPLAY" ]]; then
    display="$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY"
    args+=(--ro-bind "$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY" "$display")
fi
args+=(
    --bind /run/opengl-driver/lib/ /run/opengl-driver/lib/ \
    --bind /tmp/.X11-unix/ /tmp/.X11-unix/ \
    --bind /dev/shm /dev/shm \
    --bind /dev/dri/ /dev/dri/
)
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_graphical_example(in_process, newline):
    world = in_process
    assert "device /dev/dri" in world.approve(GUI.replace("\n", newline))
    assert world.attempt("test -z $WAYLAND_DISPLAY").stderr == ""
    assert Evaluation(resolve.locate(str(world.app)), []).policy.grants["/dev/dri"].access == "device"
    world.env["WAYLAND_DISPLAY"] = "wayland-3"
    assert world.works("true")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{world.runtime}/wayland-3")
        listener.listen()
        world.inside("python3 -c \"import socket; socket.socket(1).connect('$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY')\"")


def test_an_unapproved_or_edited_script_refuses_the_launch(world):
    script = 'args+=(--ro-bind "$HOME/.ssh" "$HOME/.ssh")\n'
    world.write(world.marker, script)
    assert "autoiso trust" in world.refused()
    shown = world.autoiso("trust", "--yes")
    assert script in shown and "read ~/.ssh" in shown
    assert world.inside("cat ~/.ssh/id_ed25519") == KEY
    world.write(world.marker, script + "# edited\n")
    assert "autoiso trust" in world.refused()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("touch ~/ran", "it writes to ~/ran"),
        ("source app/more || true", "it reads or runs ~/lab/app/more"),
        ('if [ "$(cat ~/.ssh/id_ed25519)" ]; then :; fi', "it reads or runs ~/.ssh/id_ed25519"),
        ("if app/more; then :; fi", "it reads or runs ~/lab/app/more"),
        ("if absent-program; then :; fi", "absent-program: command not found"),
        ("ls absent", "`ls absent` failed"),
        ("source absent", "`source absent` failed"),
        ("[ -w app ] && :", "it tests whether ~/lab/app is writable"),
        ("if git status; then :; fi", "`git status` needs files"),
        ("name=A; echo ${!name}", "`${!name}` reads a variable"),
    ],
)
def test_what_cannot_be_evaluated_faithfully_is_refused_by_line(world, script, message):
    world.write("lab/app/more", "#!/bin/sh\n", 0o755)
    world.write(world.marker, f"args+=()\n{script}\n")
    result = world.run("autoiso", "trust", "--yes")
    assert f".isolate:2: {message}" in result.stderr
    assert KEY not in result.stdout + result.stderr and not (world.home / "ran").exists()
    world.refused()


@pytest.mark.parametrize(
    "script",
    [
        'p="$(pwd)/a/secrets"; [ -d "$p" ] && args+=(--tmpfs "$p")',
        'p="$(cd "$(dirname "$BASH_SOURCE")" && pwd)"; p+=/a; p+=/secrets; [[ -d $p ]] && args+=(--tmpfs "$p")',
        'p="$(git rev-parse --show-toplevel)/a/secrets"; test -s "$p/key" && args+=(--tmpfs "$p")',
        'shopt -s nullglob; for f in */s*/*; do args+=(--ro-bind /dev/null "$PWD/$f"); done',
        'while read -r f; do args+=(--ro-bind /dev/null "$f"); done < <(find "$PWD" -name key -type f)',
        'args+=(--tmpfs "$(cd a/secrets && pwd)")',
    ],
)
def test_a_denial_behind_a_computed_path_applies(world, script):
    world.write("lab/app/a/secrets/key", KEY)
    world.approve(script, world.app / ".isolate")
    world.blocked("cat a/secrets/key")
    assert world.works("cat src/main.c")


def test_a_strict_script_with_functions_and_a_here_document_runs(world):
    world.write("lab/app/key", KEY)
    world.approve("""set -euo pipefail
        hide() { local f; for f; do [ -e "$f" ] && args+=(--ro-bind /dev/null "$(realpath "$f")"); done; return 0; }
        while read -r name; do hide "app/$name"; done <<< $'key\\nabsent'
        [ -c /dev/null ] && [ "$(uname)" = Linux ] && command -v ls >/dev/null && args+=(--setenv WHO "$(id -un)")""")
    world.blocked("cat key")
    assert world.inside("echo $WHO") == world.host("id -un")


def test_a_new_match_of_a_glob_is_hidden_from_the_next_pane(world):
    world.approve('shopt -s nullglob; for f in app/src/*.pem; do args+=(--ro-bind /dev/null "$f"); done')
    world.pane()
    world.write("lab/app/src/new.pem", KEY)
    world.blocked("cat src/new.pem")


@pytest.mark.parametrize(
    "script",
    [
        'shopt -s nullglob; for f in app/wanted/*; do args+=(--ro-bind ~/"${f##*/}" ~/"${f##*/}"); done',
        "if [ -e app/wanted/data ]; then args+=(--ro-bind ~/data ~/data); fi",
    ],
)
def test_a_file_that_a_sandbox_makes_gains_no_grant(world, script):
    world.write("data/file", KEY)
    world.approve(script)
    world.inside("mkdir wanted; touch wanted/data")
    assert "could have planted" in world.refused()
    assert "/data" in world.host('. ./.isolate; echo "${args[@]}"', cwd=world.lab)


def test_a_tested_grant_and_a_loop_of_protections_keep_working(world):
    world.write("cache/file")
    script = """[ -d ~/cache ] && args+=(--bind ~/cache ~/cache)
        for f in src/*.c; do args+=(--ro-bind "$f" "$f"); done"""
    world.approve(script, world.app / ".isolate")
    assert world.works("touch ~/cache/first") and world.works("touch ~/cache/second src/other")
    world.blocked("touch src/main.c")


def test_later_options_override_earlier_ones(world):
    for path in ("lab/app/vault/key", "lab/app/vault/open/file", "data/inner/file", "gone/file"):
        world.write(path, "text")
    script = """args+=(--bind ~/gone ~/gone --tmpfs "$HOME" --bind "$PWD" "$PWD")
        args+=(--tmpfs vault --bind vault/open vault/open --bind ~/data/inner ~/data/inner --ro-bind ~/data ~/data)"""
    world.approve(script, world.app / ".isolate")
    assert world.works("touch new; cat src/main.c vault/open/file ~/data/inner/file")
    for action in ("cat vault/key", "touch ~/data/inner/file", "cat ~/gone/file"):
        world.blocked(action)


def test_conditions_renaming_and_variables(world):
    world.write("data/file", "data")
    world.approve("""
        for p in "$HOME/data" "$HOME/absent"; do [ -d "$p" ] && args+=(--ro-bind "$p" "/srv/${p##*/}"); done
        args+=(--setenv MODE "${MODE:-plain}-mode" --setenv API_TOKEN "$API_TOKEN" --unsetenv LANG)
        args+=(--dir ~/.gnupg --chmod 0700 ~/.gnupg --die-with-parent)""")
    script = "cat /srv/*/file; echo; echo $MODE $API_TOKEN ${LANG-unset}; test -d ~/.gnupg"
    assert world.inside(script).split() == ["data", "plain-mode", world.env["API_TOKEN"], "unset"]
    assert world.inside("echo $MODE", env={"MODE": "fast"}) == "fast-mode"
    assert not world.host(f"grep -rl {world.env['API_TOKEN']} ~/.local/state || true")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("\nargs+=(--cap-add ALL)", ":2: the bubblewrap option --cap-add has no safe meaning"),
        ("args+=(--seccomp 3)", "--seccomp has no safe meaning"),
        ("args+=(sh -c id)", "option sh has no safe meaning"),
        ("args+=(--bind /usr)", "--bind takes 2 values"),
        ("args+=(--proc /usr)", "--proc /usr has no safe meaning"),
        ('args+=(--tmpfs "$UNSET")', "--tmpfs has an empty value"),
        ("args+=(--tmpfs ~)", "would hide the project"),
        ("args+=(--chmod 000 app/src)", "--chmod 000 would take rights"),
        ("args+=(--ro-bind ~/absent app/src)", "so it cannot cover"),
        ("args+=(--dev-bind /dev /dev)", "unsupported-policy"),
        ("args+=(--ro-bind / /)", "unsupported-policy"),
        ("args+=()\nif then", ":2: syntax error"),
        ("args+=(); exit", "exited early"),
        ("args+=(); sleep 99", "ran for more than 5 s"),
    ],
)
def test_what_has_no_safe_meaning_is_refused_by_name(world, script, message):
    world.write(world.marker, script)
    assert message in world.run("autoiso", "trust", "--yes").stderr
    world.refused()


def test_nothing_is_approved_that_a_launch_would_refuse(world):
    world.write(world.marker, '[files]\nread = ["/tmp"]')
    for command in (["trust"], ["edit"]):
        assert "has its own /tmp" in world.run("autoiso", *command, "--yes", env={"EDITOR": "true"}).stderr
    world.write(world.marker, "")
    assert "has its own /tmp" in world.run("autoiso", "allow", "--yes", "/tmp").stderr
    assert not (world.app / ".isolate").exists() and world.works("true")
    world.autoiso("allow", "--yes", "/usr/share")


@pytest.mark.parametrize("policy", ["args+=(--ro-bind ~/.ssh ~/.ssh)", '[files]\nread = ["~/.ssh"]'])
def test_the_extra_config_is_one_more_marker(world, policy):
    env = {"ISOLATE_EXTRA_CONFIG": str(world.write("plain/extra", policy))}
    read = ("isolate", "cat", world.home / ".ssh/id_ed25519")
    assert world.run(*read, env=env).stdout == ""
    world.autoiso("trust", "--yes", env=env)
    assert world.run(*read, env=env).stdout == KEY and world.run(*read).stdout == ""
    assert world.run("auto-isolate", *read[1:], cwd=world.home / "plain").stdout == KEY
    assert "does not exist" in world.refused(env={"ISOLATE_EXTRA_CONFIG": "nothing"})
