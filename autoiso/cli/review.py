"""`autoiso review`."""

from typing import Annotated

import typer

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.cli import locating
from autoiso.cli.options import Json
from autoiso.cli.terminal import ask, can_ask, require_host, show, show_json
from autoiso.host import review as reviewing
from autoiso.state import reviews
from autoiso.state.reviews import Item, ReviewQueue

app = typer.Typer()

_MAX_LINES = 200
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@app.command()
def review(
    accept: Annotated[list[str] | None, typer.Option(help="Accept this entry, or `all`.", metavar="ID")] = None,
    revert: Annotated[list[str] | None, typer.Option(help="Revert this entry, or `all`.", metavar="ID")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Only list; do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """See what was set aside, and what changed that the host would run; accept or revert each."""
    require_host("review")
    pending = reviewing.pending(locating.of(paths.working_dir()))
    if accept or revert:
        _decide_by_id(pending, dict.fromkeys(revert or (), False) | dict.fromkeys(accept or (), True))
    elif as_json:
        show_json([{"id": i.id, "kind": i.kind, "path": i.path, "diff": reviewing.diff(i)} for _, i in pending])
    elif not pending:
        show("Nothing to review.")
    else:
        for book, item in pending:
            _present(book, item, yes)


def _decide_by_id(pending: list[tuple[ReviewQueue, Item]], verdicts: dict[str, bool]) -> None:
    if unknown := verdicts.keys() - {"all", *(item.id for _, item in pending)}:
        raise Refusal(f"nothing to review has the id {min(unknown)}", "List the entries with `autoiso review`.")
    for book, item in pending:
        if (accepted := verdicts.get(item.id, verdicts.get("all"))) is not None:
            _decide(book, item, accepted)


def _present(book: ReviewQueue, item: Item, only_list: bool) -> None:
    show(f"{item.id}  {item.kind}: {paths.shorten(item.path)}", "yellow")
    lines = reviewing.diff(item)
    for line in lines[:_MAX_LINES]:
        show(f"  {line.expandtabs(4)}", _COLOURS.get(line[:1]))
    if len(lines) > _MAX_LINES:
        show(f"  {len(lines) - _MAX_LINES} more lines are NOT shown; see `autoiso review --json`.", "yellow")
    if not only_list and can_ask():
        keep_out = "revert" if item.kind == reviews.CHANGED else "reject"
        answer = ask(f"[a]ccept on the host, [r] {keep_out}, or leave for later (Enter)?")
        if answer in ("a", "r"):
            _decide(book, item, accepted=answer == "a")
    show()


def _decide(book: ReviewQueue, item: Item, accepted: bool) -> None:
    if accepted:
        reviewing.accept(book, item)
        show(f"Accepted {paths.shorten(item.path)}.")
    else:
        reviewing.revert(book, item)
        kept = f" The other version is kept: {paths.shorten(book.kept_copy(item))}" if item.after else ""
        show(f"Reverted {paths.shorten(item.path)}.{kept}")
