"""Replacing the installed shell scripts with ones that start Python directly.

A wheel cannot ask for `-IS` in a shebang, so autoiso installs a shell script, which costs each launch
1.5 ms. Once the interpreter's path is known, the same start-up code can stand under a direct shebang.
"""

import os
import sys

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.project import programs

_MAX_SHEBANG = 255


def install() -> None:
    shebang = os.fsencode(f"#!{sys.executable} {programs.PYTHON_OPTIONS}\n")
    if len(shebang) > _MAX_SHEBANG or len(shebang.split()) != 2:
        return
    for name in ("auto-isolate", "isolate", "autoiso"):
        path = programs.own(name)
        try:
            script = files.read(path, follow=False) or b""
            if script.startswith(b"#!/bin/sh\n") and os.access(os.path.dirname(path), os.W_OK):
                code = script.partition(b" -c '\n")[2].rpartition(b"'")[0]
                arguments = f"import sys\nsys.argv.insert(1, {name!r})\n".encode()
                if code and os.stat(path).st_uid == os.getuid():
                    files.write(path, shebang + arguments + code + b"\n", 0o755)
        except OSError, Refusal:
            return  # The shell script goes on working.
