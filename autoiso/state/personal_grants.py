"""What the person has granted to one project for themselves. It lies in autoiso's state, so no clone carries it."""

from autoiso.base import paths


def file_of(project: str) -> str:
    """It has a marker's format, and needs no approval, since no sandbox can write it."""
    return f"{paths.project_dir(project)}/grants.toml"
