"""autoiso's version. The build reads it from here too."""

VERSION = "0.2.0"


def line(program: str) -> str:
    """What `--version` prints."""
    if program == "autoiso":
        return f"autoiso {VERSION}"
    return f"{program} (autoiso) {VERSION}"
