"""Factor and principal-component rotation on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxrot.status import RotationWarning, Status

if TYPE_CHECKING:
    from jaxrot import criteria, solvers
    from jaxrot import plot as plot
    from jaxrot.analysis.convergence import compare_solvers
    from jaxrot.analysis.simulation import simulate_loadings
    from jaxrot.rotation.check import check_criterion
    from jaxrot.rotation.front import rotate
    from jaxrot.rotation.result import Rotation

__version__ = "0.1.0"
__all__ = [
    "Rotation",
    "RotationWarning",
    "Status",
    "check_criterion",
    "compare_solvers",
    "criteria",
    "rotate",
    "simulate_loadings",
    "solvers",
]

# JAX takes most of a second to import, which `jaxrot --help` should not wait for.
_MODULES = ("criteria", "plot", "solvers")
_HOMES = {
    "Rotation": "rotation.result",
    "check_criterion": "rotation.check",
    "compare_solvers": "analysis.convergence",
    "rotate": "rotation.front",
    "simulate_loadings": "analysis.simulation",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"jaxrot.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'jaxrot' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"jaxrot.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
