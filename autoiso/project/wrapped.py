"""Finding the program behind a shim, afresh at each run, so that upgrades need nothing."""

import os

from autoiso.base import errors, files, paths

FOUND_IN = "# found in: "


def search_path(name: str) -> list[str]:
    """PATH without the shims, then the folder where `autoiso wrap` found the program."""
    shim = os.fsdecode(files.read(f"{paths.shims_dir()}/{name}") or b"")
    noted = [line.removeprefix(FOUND_IN) for line in shim.split("\n") if line.startswith(FOUND_IN)]
    shims = paths.real(paths.shims_dir())
    folders = os.environ.get("PATH", os.defpath).split(":") + noted
    return [folder for folder in folders if folder.startswith("/") and paths.real(folder) != shims]


def find(name: str) -> str | None:
    candidates = (f"{folder}/{name}" for folder in search_path(name))
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def real_program(name: str) -> str:
    path = find(name)
    if path is None:
        errors.say(f"{name}: command not found", f"Remove its shim with `autoiso wrap --undo {name}`.")
        os._exit(errors.NOT_FOUND)
    return path
