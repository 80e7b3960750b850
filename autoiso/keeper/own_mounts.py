"""What autoiso itself puts into a sandbox: blanked copies, the services' sockets, and the guard's folders."""

import json
import os

from autoiso.base import files, paths
from autoiso.bubblewrap.view import Kind, Mount
from autoiso.keeper import accounts
from autoiso.plan.plan import Plan
from autoiso.services.registry import SERVICES
from autoiso.state.instances import Instance


def add(plan: Plan, instance: Instance) -> None:
    view = plan.view
    for mount in [mount for mount in view.by_path.values() if mount.kind == Kind.LAYERED]:
        view.add(mount._replace(source=f"{instance.folder}/layers/{paths.digest(mount.path)}"))
    for path in plan.home.stand_ins:
        view.add(Mount(Kind.SUPPLIED, path, "a copy, with secrets blanked", _stand_in(instance, path)))
    view.add(Mount(Kind.PARENTS, paths.INSIDE, "autoiso"))
    view.add(Mount(Kind.SUPPLIED, paths.INSIDE_INFO, "autoiso", f"{instance.folder}/sandbox.json"))
    view.add(Mount(Kind.SUPPLIED, paths.INSIDE_SERVICES, "autoiso", instance.services))
    for path in (paths.INSIDE_STAGING, paths.INSIDE_PINS):
        view.add(Mount(Kind.SCRATCH, path, "autoiso"))
    for service in SERVICES:
        for mount in service.mounts(plan, instance):
            view.by_path.setdefault(mount.path, mount)


def _stand_in(instance: Instance, path: str) -> str:
    return f"{instance.folder}/blanked/{paths.digest(path)}"


def write_files(plan: Plan, instance: Instance) -> None:
    for path, text in accounts.additions().items():
        plan.view.add(Mount(Kind.SUPPLIED, paths.real(path), "your account", _stand_in(instance, path)))
        files.write(_stand_in(instance, path), os.fsencode(text), 0o644, durable=False)
    info = json.dumps({"project": plan.location.project}).encode()
    files.write(f"{instance.folder}/sandbox.json", info, durable=False)
    for path, content in plan.home.stand_ins.items():
        mode = 0o700 if os.access(path, os.X_OK) else 0o600
        files.write(_stand_in(instance, path), content or b"", 0 if content is None else mode, durable=False)
    for mount in plan.view.by_path.values():
        if mount.kind == Kind.LAYERED:
            files.make_private_dirs(mount.source)
        elif mount.kind == Kind.SUPPLIED and not files.exists(mount.source):
            files.write(mount.source, b"", durable=False)  # A service fills it.
