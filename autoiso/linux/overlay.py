"""Making an overlay mount inside a user namespace."""

from autoiso.linux import mounts


def new_mount(lower: int, upper: int, work: int) -> int:
    """A detached mount of those three folders."""
    layers = {"lowerdir": lower, "upperdir": upper, "workdir": work}
    options = {name: f"/proc/self/fd/{fd}" for name, fd in layers.items()}
    # Unless it is volatile, unmounting waits until the whole disk is written.
    return mounts.new_file_system("overlay", options, ["userxattr", "volatile"])
