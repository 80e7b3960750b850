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


def test_the_script_runs_in_a_sandbox_and_sources_nothing_from_the_project(world):
    world.write("lab/app/more", 'args+=(--ro-bind "$HOME/.ssh" "$HOME/.ssh")')
    script = 'touch ~/ran; source app/more; args+=(--setenv KEY "$(cat ~/.ssh/id_ed25519)")\n'
    world.approve(script)
    assert world.attempt("echo $KEY; cat ~/.ssh/id_ed25519").stdout == "\n" and not (world.home / "ran").exists()
    assert KEY in world.host('. ./.isolate; test -e ~/ran; echo "${args[@]}"', cwd=world.lab)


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
        ("args+=()\nif then", ":2: syntax error"),
        ("args+=(); exit", "exited early"),
        ("args+=(); sleep 99", "ran for more than 5 s"),
    ],
)
def test_what_has_no_safe_meaning_is_refused_by_name(world, script, message):
    world.write(world.marker, script)
    assert message in world.run("autoiso", "trust", "--yes").stderr
    world.refused()


def test_binding_the_hosts_dev_or_root_is_refused(world):
    for path in ("/dev", "/"):
        world.approve(f"args+=(--dev-bind {path} {path})")
        assert "unsupported-policy" in world.refused()


@pytest.mark.parametrize("policy", ["args+=(--ro-bind ~/.ssh ~/.ssh)", '[files]\nread = ["~/.ssh"]'])
def test_the_extra_config_is_one_more_marker(world, policy):
    env = {"ISOLATE_EXTRA_CONFIG": str(world.write("plain/extra", policy))}
    read = ("isolate", "cat", world.home / ".ssh/id_ed25519")
    assert world.run(*read, env=env).stdout == ""
    world.autoiso("trust", "--yes", env=env)
    assert world.run(*read, env=env).stdout == KEY and world.run(*read).stdout == ""
    assert world.run("auto-isolate", *read[1:], cwd=world.home / "plain").stdout == KEY
    assert "does not exist" in world.refused(env={"ISOLATE_EXTRA_CONFIG": "nothing"})
