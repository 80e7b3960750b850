"""The project that a command on the host is about."""

from autoiso.project import resolve
from autoiso.project.resolve import Location
from autoiso.state import renames


def of(folder: str) -> Location:
    """It first brings what is stored up to date, as a launch there would."""
    resolve.note_collections(resolve.locate(folder))
    location = resolve.locate(folder)
    if location.marked:
        renames.follow(*location.folders_with_state)
    return location
