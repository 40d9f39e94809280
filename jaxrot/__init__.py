"""Factor and principal-component rotation on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxrot import forks as _forks  # noqa: F401 (it must be watching before any fork)
from jaxrot.status import FitWarning, RotationWarning, Status

if TYPE_CHECKING:
    from jaxrot import criteria, solvers
    from jaxrot import plot as plot
    from jaxrot.analysis.alignment import align
    from jaxrot.analysis.common_factors import factor_analysis
    from jaxrot.analysis.components import pca
    from jaxrot.analysis.convergence import compare_solvers
    from jaxrot.analysis.parallel import parallel_analysis
    from jaxrot.analysis.similarity import congruence
    from jaxrot.analysis.simulation import simulate_loadings
    from jaxrot.rotation.check import check_criterion
    from jaxrot.rotation.front import rotate
    from jaxrot.rotation.result import Rotation

__version__ = "0.1.0"
__all__ = [
    "FitWarning",
    "Rotation",
    "RotationWarning",
    "Status",
    "align",
    "check_criterion",
    "compare_solvers",
    "congruence",
    "criteria",
    "factor_analysis",
    "parallel_analysis",
    "pca",
    "rotate",
    "simulate_loadings",
    "solvers",
]

# JAX takes most of a second to import, which `jaxrot --help` should not wait for.
_MODULES = ("criteria", "plot", "sklearn", "solvers")
_HOMES = {
    "align": "analysis.alignment",
    "congruence": "analysis.similarity",
    "factor_analysis": "analysis.common_factors",
    "pca": "analysis.components",
    "parallel_analysis": "analysis.parallel",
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
