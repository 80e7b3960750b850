"""Starting the frequent commands without typer, whose import takes longer than they do."""

lazy from autoiso.cli import grants, listing, requests, views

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
            requests.requests(popup=question_id)
        case words if any(word.startswith("-") for word in words):
            return False
        case ["status"]:
            views.status(**given)
        case ["explain", *targets] if len(targets) < 2:
            views.explain(targets[0] if targets else None, **given)
        case ["ps"]:
            listing.ps(**given)
        case ["allow", *targets]:
            grants.allow(targets, credential=None, **given)
        case _:
            return False
    return True
