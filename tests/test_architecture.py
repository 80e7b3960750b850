import ast
import sys
from pathlib import Path

from world import CHECKOUT

import autoiso

PACKAGE = Path(autoiso.__file__).parent
LAYERS = ["entry", "cli", "host", "keeper"]
SLOW = {
    "re",
    "enum",
    "typing",
    "collections",
    "json",
    "socket",
    "ctypes",
    "tomllib",
    "dataclasses",
    "pathlib",
}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_the_tests_run_the_installed_wheel():
    assert CHECKOUT not in PACKAGE.parents


def test_imports_point_downward_and_ctypes_stays_in_one_place():
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(file):
            top, _, rest = name.partition(".")
            assert top != "autoiso" or depth(rest.partition(".")[0]) >= depth(layer), (file, name)
            assert top != "ctypes" or layer == "linux", file


def test_the_path_to_a_running_sandbox_imports_nothing_slow(world):
    world.approve('[files]\nread = ["/usr/share"]')
    world.pane()
    start = f"import sys; sys.path.append('{PACKAGE.parent}'); from autoiso.entry import main; "
    result = world.run(sys.executable, "-ISX", "importtime", "-c", start + "main('auto-isolate', ['true'])", check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "autoiso.launcher.session" in loaded
    assert not loaded & SLOW
    assert not [name for name in loaded if name.startswith(("autoiso.policy", "autoiso.keeper"))]
