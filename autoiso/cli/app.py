"""Puts the commands together."""

import typer

from autoiso.cli import activity, control, grants, homes, host, markers, review, setup, views

app = typer.Typer(
    help="Every tmux pane and shell under a .isolate marker opens in a sandbox.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (setup, markers, grants, views, review, activity, control, homes, host):
    app.add_typer(group.app)


def run(arguments: list[str]) -> int:
    app(arguments, prog_name="autoiso")
    return 0
