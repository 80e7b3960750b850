"""What to tell a person about a link in a folder that a sandbox could once write."""

from autoiso.base import paths
from autoiso.state import path_sets


def way_back(link: str) -> str:
    """The sentence that says how the link comes to be followed again."""
    folders = [folder for folder in paths.lineage(link) if folder in path_sets.WRITABLE]
    if not folders:
        return "A link in a marked tree is never followed; `autoiso forget --writable` clears only other folders."
    return f"Once nothing writes to {paths.shorten(folders[-1])}, `autoiso forget --writable` trusts its links again."
