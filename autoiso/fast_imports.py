"""Loading autoiso's modules straight from their bytecode. Python's search would cost a launch a tenth more."""

import marshal
import os
import sys
lazy from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from importlib.util import MAGIC_NUMBER
else:
    from _frozen_importlib import ModuleSpec  # The public modules import much else.
    from _frozen_importlib_external import MAGIC_NUMBER

_SITE = __file__.rsplit("/", 2)[0]
_BYTECODE = f".{sys.implementation.cache_tag}.pyc"
_HEADER_SIZE = 16


class _Importer:
    """Whatever has no current bytecode is left to Python, which also writes it."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith("autoiso."):
            return None
        path = f"{_SITE}/{name.replace('.', '/')}"
        if bytecode := _current_bytecode(path):
            return ModuleSpec(name, self, origin=f"{path}.py", loader_state=bytecode)  # type: ignore[arg-type]
        if os.access(f"{path}/__init__.py", os.F_OK):
            spec = ModuleSpec(name, self, origin=f"{path}/__init__.py")  # type: ignore[arg-type]
            spec.submodule_search_locations = [path]
            return spec
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec
        module.__file__ = spec.origin
        if spec.loader_state:  # A package has none, since it holds only a docstring.
            code, spec.loader_state = marshal.loads(spec.loader_state[_HEADER_SIZE:]), None
            exec(code, module.__dict__)


def _current_bytecode(path: str) -> bytes | None:
    """The header is that of PEP 552: the version, no flags, and the source's time and size."""
    folder, _, name = path.rpartition("/")
    try:
        source = os.stat(f"{path}.py")
        fd = os.open(f"{folder}/__pycache__/{name}{_BYTECODE}", os.O_RDONLY)
    except OSError:
        return None
    bytecode = os.read(fd, os.fstat(fd).st_size)
    os.close(fd)
    stamp = (int(source.st_mtime) & 0xFFFFFFFF).to_bytes(4, "little") + source.st_size.to_bytes(4, "little")
    return bytecode if bytecode[:_HEADER_SIZE] == MAGIC_NUMBER + bytes(4) + stamp else None


def install() -> None:
    sys.meta_path.insert(0, _Importer())
