"""The boundaries that docs/architecture.md describes."""

import ast
import graphlib
import re
from pathlib import Path

import pytest
from world import CHECKOUT

import autoiso
from autoiso.base import control_messages, session_messages, wire

PACKAGE = Path(autoiso.__file__).parent
MANUAL = (CHECKOUT / "docs/architecture.md").read_text()
LAYERS = [
    "base",
    "linux",
    "rules",
    "state",
    "project",
    "bubblewrap",
    "policy",
    "home",
    "plan",
    "inside",
    "launcher",
    "guard",
    "checkpoints",
    "services",
    "keeper",
    "host",
    "cli",
    "fast_imports",
    "entry",
]
SHARED_BY_SERVICES = ("clipboard", "rate_limit", "context", "questions", "service", "transport")
TREES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): ast.parse(file.read_text())
    for file in PACKAGE.rglob("*.py")
    if file.name != "__init__.py"
}


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def own_imports(tree):
    """Those in functions, and those that only mypy follows, count too."""
    names = (name.removeprefix("autoiso.") for name in imported_names(tree) if name.startswith("autoiso."))
    return {name if name in TREES else name.rpartition(".")[0] for name in names}


GRAPH = {module: own_imports(tree) for module, tree in TREES.items()}
EDGES = [(module.split("."), other.split(".")) for module, others in GRAPH.items() for other in others]


def calls(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def users_of(*names):
    return {
        module
        for module, tree in TREES.items()
        if {*imported_names(tree), *(ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Attribute))} & {*names}
    }


def test_the_tests_run_the_installed_wheel():
    assert CHECKOUT not in PACKAGE.parents


def test_imports_point_up_the_manuals_list_and_make_no_circle():
    assert re.findall(r"(?m)^\| `(\w+)` \|", MANUAL.partition("## Code")[2].partition("\n#")[0]) == LAYERS
    assert not [(module, other) for module, other in EDGES if LAYERS.index(other[0]) > LAYERS.index(module[0])]
    graphlib.TopologicalSorter(GRAPH).prepare()


def test_a_package_holds_only_its_docstring():
    """`fast_imports` does not run them."""
    assert all(len(ast.parse(file.read_text()).body) <= 1 for file in PACKAGE.rglob("__init__.py"))


def test_code_that_runs_inside_knows_nothing_of_the_hosts_state():
    assert {other[0] for module, other in EDGES if module[0] == "inside"} == {"base", "linux", "inside"}


def test_services_and_the_guard_do_not_import_each_other():
    for module, other in EDGES:
        if module[0] == "services" and module[1] != "registry":
            assert other[0] != "guard", module
            assert other[0] != "services" or other[1] in (module[1], *SHARED_BY_SERVICES), (module, other)


@pytest.mark.parametrize(
    ("names", "modules"),
    [
        (["os.fork", "threading.Thread"], {"linux.helpers"}),
        (["os.scandir", "os.walk", "os.fwalk", "shutil.rmtree", "shutil.copytree"], {"linux.walk"}),
        (["os.path.realpath", "os.makedirs"], set()),
        (["os.waitpid"], {"linux.process", "inside.monitor"}),
        (["tomllib"], {"rules.parse"}),
    ],
)
def test_each_mechanism_has_one_place(names, modules):
    assert users_of(*names) == modules


def test_ctypes_stays_in_one_package():
    assert {module.split(".")[0] for module in users_of("ctypes")} == {"linux"}


def test_only_a_program_that_the_person_drives_is_awaited_without_a_deadline():
    unbounded = {
        module
        for module, tree in TREES.items()
        for call in calls(tree)
        if ast.unparse(call.func) == "subprocess.run" and "timeout" not in {each.arg for each in call.keywords}
    }
    assert unbounded == {"cli.markers", "cli.requests", "cli.worktrees", "cli.terminal", "launcher.sweeps"}


def test_the_manual_names_each_host_module_that_takes_a_sandboxs_messages():
    untrusted = [
        f"{module.__name__}.{name}"
        for module in (control_messages, session_messages)
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, wire.FromSandbox)
    ]
    hostile = MANUAL.partition("## What reads hostile input")[2].partition("\n#")[0]
    listed = re.findall(r"`([\w/]+(?:/|\.py))`", hostile)
    assert all((PACKAGE / path).exists() for path in listed)
    for module in users_of(*untrusted):
        if module.split(".")[0] not in ("inside", "cli"):
            assert f"{module.replace('.', '/')}.py".startswith(tuple(listed)), module
