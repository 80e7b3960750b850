"""Starting the frequent commands without typer, whose import takes longer than they do."""

# Each of these switches sets the parameter of that name. Any other option is left to typer.
_SWITCHES = {
    "status": {"--json": "as_json"},
    "explain": {"--json": "as_json"},
    "ps": {"--json": "as_json"},
    "allow": {"--yes": "yes", "-y": "yes", "--once": "once", "--write": "write", "-w": "write"},
}


def run(arguments: list[str]) -> bool:
    """Returns False, having done nothing, if the command line needs typer."""
    known = _SWITCHES.get("".join(arguments[:1]), {})
    given = {known[word]: True for word in arguments if word in known}
    match [word for word in arguments if word not in known]:
        case ["requests", "--popup", question_id]:
            from autoiso.cli import requests

            requests.requests(popup=question_id)
        case words if any(word.startswith("-") for word in words):
            return False
        case ["status"]:
            from autoiso.cli import views

            views.status(**given)
        case ["explain", *targets] if len(targets) < 2:
            from autoiso.cli import views

            views.explain(targets[0] if targets else None, **given)
        case ["ps"]:
            from autoiso.cli import listing

            listing.ps(**given)
        case ["allow", *targets]:
            from autoiso.cli import grants

            grants.allow(targets, credential=None, **given)
        case _:
            return False
    return True
