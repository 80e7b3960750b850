"""Distributions lay out their systems differently. Each layout is built in namespaces of the test's own."""

import os
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from world import BIN

from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve

TOP = ("bin", "sbin", "lib", "lib64")


def with_python(layout):
    """Where a layout makes a link of the folder that Python is in, Python goes below the link's target."""
    prefix = Path(sys.base_prefix).resolve()
    targets = {
        link: target
        for option, target, link in zip(layout, layout[1:], layout[2:], strict=False)
        if option == "--symlink"
    }
    top = f"/{prefix.parts[1]}"
    return ["--ro-bind", prefix, Path(targets.get(top, top), *prefix.parts[2:])]


def on_system(world, *layout, usr="merged"):
    """Every later command runs on a root that holds this machine's /usr and little else."""
    words = [
        "bwrap",
        "--unshare-user",
        "--ro-bind",
        "/usr",
        "/usr",
        "--dev",
        "/dev",
        "--bind",
        "/proc",
        "/proc",
    ]
    for name in (name for name in TOP if os.path.exists(f"/{name}")):
        real = os.path.realpath(f"/{name}")
        words += ["--symlink", real[1:], f"/{name}"] if usr == "merged" else ["--ro-bind", real, f"/{name}"]
    words += ["--uid", "1234", "--gid", "1234", "--dir", "/etc", "--bind", world.root, world.root]
    words += ["--ro-bind", BIN.parent, BIN.parent, *layout]
    world.prefix = [str(word) for word in (*words, *with_python(layout))]


@pytest.mark.parametrize("usr", ["merged", "split"])
def test_dynamic_programs_run(world, usr):
    on_system(world, usr=usr)
    assert world.inside("test -L /bin && echo merged || echo split; /bin/ls > /dev/null") == usr


def test_top_level_links_are_recreated(world):
    tool = world.write(world.root / "opt/tool", "tool")
    on_system(
        world, "--ro-bind", tool, "/var/opt/tool", "--symlink", "/var/opt", "/opt", "--symlink", "var/opt", "/nix"
    )
    assert world.inside("readlink /opt /nix; cat /opt/tool /nix/tool").split() == [
        "/var/opt",
        "var/opt",
        "tooltool",
    ]


@pytest.mark.parametrize(
    "chain",
    [
        ["/etc/resolv.conf"],
        ["/etc/resolv.conf", "/run/systemd/resolve/stub-resolv.conf"],
        ["/etc/resolv.conf", "/mnt/wsl/resolv.conf"],
        [
            "/etc/resolv.conf",
            "/etc/static/resolv.conf",
            "/nix/store/etc/resolv.conf",
            "/run/resolve/resolv.conf",
        ],
    ],
    ids=["file", "run", "wsl", "nixos"],
)
def test_the_resolver_file_comes_along_alone(world, chain):
    file = world.write(world.root / "resolv.conf", "nameserver 192.0.2.1")
    layout = [
        "--ro-bind",
        file,
        chain[-1],
        "--ro-bind",
        file,
        "/run/resolve/other",
        "--dir",
        "/mnt/wsl/other",
    ]
    for link, target in pairwise(chain):
        layout += ["--symlink", target, link]
    on_system(world, *layout)
    assert world.inside("cat /etc/resolv.conf").startswith("nameserver 127.")
    world.approve("[network]\nlocal = true")
    assert world.inside("cat /etc/resolv.conf") == "nameserver 192.0.2.1"
    world.blocked("test -e /run/resolve/other || test -e /mnt/wsl/other")


def test_a_dangling_resolver_link_still_starts(world):
    on_system(world, "--symlink", "/run/gone/resolv.conf", "/etc/resolv.conf")
    assert world.inside("echo started") == "started"


def test_a_shell_found_only_through_current_system(world):
    layout = ["--ro-bind", "/usr/bin/dash", "/nix/store/system/sw/bin/nixsh"]
    layout += [
        "--symlink",
        "/nix/store/system",
        "/run/current-system",
        "--ro-bind",
        "/dev/null",
        "/usr/bin/true",
    ]
    on_system(world, *layout)
    world.env["PATH"] += ":/run/current-system/sw/bin"
    assert world.run("auto-isolate", "nixsh", "-c", "echo found").stdout == "found\n"
    assert world.run("autoiso", "doctor").returncode == 0


def test_the_default_plan_touches_nothing_unrelated(in_process, monkeypatch):
    world = in_process
    world.write("unrelated/file")
    touched = []
    for name in ("stat", "lstat", "readlink", "scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda p, *a, real=real, **k: touched.append(str(p)) or real(p, *a, **k))
    location = resolve.locate(str(world.app))
    plan = make_plan(Evaluation(location, []))
    monkeypatch.undo()
    assert str(world.app) in touched
    assert not [path for path in touched if path == "/" or path.startswith("/mnt") or "unrelated" in path]
    assert not {"/", "/mnt", "/home", str(world.home)} & {mount.source for mount in plan.view.mounts()}
