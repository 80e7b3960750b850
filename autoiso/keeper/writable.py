"""Recording what a sandbox is about to be able to write."""

import os

from autoiso.base import files, paths
from autoiso.bubblewrap.view import Kind
from autoiso.plan.plan import Plan
from autoiso.state import path_sets


def record(plan: Plan) -> None:
    for project in {plan.location.project, plan.home_owner}:
        if not files.exists(name_file := f"{paths.project_dir(project)}/project"):
            files.write(name_file, os.fsencode(project))
    for mount in plan.view.by_path.values():
        if mount.kind == Kind.WRITABLE and not paths.is_within(mount.source, "/dev"):
            path_sets.WRITABLE.add(mount.source)
            # What does not exist cannot be made read-only, and the sandbox could create it.
            if paths.is_within(paths.real(paths.config_dir()), mount.source):
                files.make_private_dirs(paths.config_dir())
