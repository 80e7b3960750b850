"""The options and help of the commands that `plain.py` can also start."""

from typing import Annotated

import typer

from autoiso.cli import grants, listing, views
from autoiso.cli import requests as answering
from autoiso.cli.options import Json, Yes

app = typer.Typer()


@app.command()
def allow(
    typed: Annotated[list[str] | None, typer.Argument(metavar="PATH|HOST|$VARIABLE...")] = None,
    write: Annotated[bool, typer.Option("--write", "-w", help="Allow writing too.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Only until the running sandbox ends.")] = False,
    shared: Annotated[bool, typer.Option("--shared", help="Write it into the marker, for everyone.")] = False,
    create: Annotated[bool, typer.Option("--create", help="Make a missing folder.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back a grant of your own.")] = False,
    registries: Annotated[bool, typer.Option("--registries", help="The hosts that pip, npm and others use.")] = False,
    credential: Annotated[
        tuple[str, str] | None, typer.Option(metavar="KIND SUBJECT", help="Answer a credential's question with always.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Grant paths, hosts, local ports or variables to this project. Open panes get them at once."""
    grants.allow(typed or [], write, once, shared, create, undo, registries, credential, yes)


@app.command()
def status(as_json: Json = False) -> None:
    """Show whether this shell is isolated, why, and under which policy."""
    views.status(as_json)


@app.command()
def explain(
    target: Annotated[str | None, typer.Argument(metavar="[PATH|HOST|VARIABLE]")] = None,
    home: Annotated[
        bool, typer.Option("--home", help="List what enters from your home, and each blanked line.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what a sandbox gets of a path, a host or a variable, and which rule says so. With none, the plan."""
    views.explain(target, home, as_json)


@app.command()
def ps(as_json: Json = False) -> None:
    """List running sandboxes and their panes."""
    listing.ps(as_json)


@app.command()
def requests(
    answer: Annotated[tuple[str, str] | None, typer.Option(metavar="ID CHOICE", help="Answer one request.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Allow each request, once.")] = False,
    popup: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Answer what sandboxes are asking for. No answer means no."""
    answering.requests(answer, yes, popup, as_json)
