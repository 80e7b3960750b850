"""Puts the commands together."""

from typing import Annotated

import typer

from autoiso.base import version
from autoiso.cli import (
    activity,
    checkpoints,
    control,
    grants,
    homes,
    host,
    marker_edits,
    markers,
    requests,
    review,
    setup,
    views,
    worktrees,
)
from autoiso.launcher.options import VERSION_HELP

app = typer.Typer(
    help="Every tmux pane and shell under a .isolate marker opens in a sandbox.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    setup,
    markers,
    grants,
    marker_edits,
    views,
    review,
    checkpoints,
    activity,
    requests,
    control,
    worktrees,
    homes,
    host,
):
    app.add_typer(group.app)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(version.line("autoiso"))
        raise typer.Exit


@app.callback()
def _common_options(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help=VERSION_HELP)
    ] = False,
) -> None:
    """typer takes the options that come before a command from this signature."""


def run(arguments: list[str]) -> int:
    app(arguments, prog_name="autoiso")
    return 0
