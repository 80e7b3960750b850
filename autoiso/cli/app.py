"""Puts the commands together."""

from importlib import import_module
from typing import Annotated

import typer

from autoiso.base import version
from autoiso.launcher.options import VERSION_HELP

# In the order of the help. A command that is listed here loads no other module's.
_MODULES = {
    "setup": (),
    "markers": ("trust", "deny"),
    "frequent": ("allow", "status", "explain", "ps", "requests"),
    "review": ("review",),
    "checkpoints": ("checkpoints", "checkpoint", "diff", "undo"),
    "activity": ("log",),
    "control": ("restart", "stop", "outside"),
    "worktrees": (),
    "homes": (),
    "host": (),
}


def make_app(command: str = "") -> typer.Typer:
    app = typer.Typer(
        help="Every tmux pane and shell under a .isolate marker opens in a sandbox.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in [module for module, commands in _MODULES.items() if command in commands] or _MODULES:
        app.add_typer(import_module(f"autoiso.cli.{module}").app)
    app.callback()(_common_options)
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(version.line("autoiso"))
        raise typer.Exit


def _common_options(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help=VERSION_HELP)
    ] = False,
) -> None:
    """typer takes the options that come before a command from this signature."""


def run(arguments: list[str]) -> int:
    make_app("".join(arguments[:1]))(arguments, prog_name="autoiso")
    return 0
