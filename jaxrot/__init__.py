"""Factor and principal-component rotation on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxrot.status import RotationWarning, Status

if TYPE_CHECKING:
    from jaxrot import criteria, solvers
    from jaxrot.rotation.check import check_criterion
    from jaxrot.rotation.front import rotate
    from jaxrot.rotation.result import Rotation

__version__ = "0.1.0"
__all__ = [
    "Rotation",
    "RotationWarning",
    "Status",
    "check_criterion",
    "criteria",
    "rotate",
    "solvers",
]

# JAX takes most of a second to import, which `jaxrot --help` should not wait for.
_HOMES = {
    "Rotation": "rotation.result",
    "check_criterion": "rotation.check",
    "rotate": "rotation.front",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'jaxrot' has no attribute {name!r}")
        module = import_module(f"jaxrot.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
