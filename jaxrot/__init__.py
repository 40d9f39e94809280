"""Factor and principal-component rotation on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxrot import moved as _moved  # noqa: F401
from jaxrot.runtime import forks as _forks  # noqa: F401 (it must be watching before any fork)
from jaxrot.status import FitWarning, RotationWarning, Status

__version__ = "0.1.0"

# JAX takes most of a second to import, which `jaxrot --help` should not wait for.
_MODULES = ("backends", "criteria", "geometry", "plot", "sklearn", "solvers")
_EXPORTS = {
    "analysis.alignment": ["Alignment", "align", "congruence"],
    "analysis.component_result": ["BothSides"],
    "analysis.uncertainty.statistics": ["Statistic"],
    "analysis.components": ["Components", "pca"],
    "analysis.correlations.adequacy": ["Suitability", "suitability"],
    "analysis.correlations.evidence": ["correlations"],
    "analysis.correlations.moments": ["Sample"],
    "analysis.factors.count": ["FactorCount", "count_factors"],
    "analysis.factors.hierarchy": ["SchmidLeiman"],
    "analysis.factors.reliability": ["Reliability"],
    "analysis.factors.goodness": ["Fit"],
    "analysis.factors.model": ["FactorAnalysis", "factor_analysis"],
    "analysis.factors.parallel": ["Scree", "parallel_analysis"],
    "analysis.group_result": ["Group", "GroupRotation"],
    "analysis.groups": ["rotate_groups"],
    "analysis.uncertainty": ["Estimates", "Uncertainty"],
    "benchmark.criteria": ["CriteriaComparison", "compare_criteria"],
    "benchmark.comparison": ["Comparison", "compare_solvers"],
    "benchmark.simulation": ["simulate_loadings"],
    "criteria.catalogue": ["traits"],
    "rotation.check": ["CriterionReport", "check_criterion"],
    "rotation.front": ["rotate"],
    "rotation.options": ["Options"],
    "rotation.result": ["Method", "Optimum", "Rotation"],
    "search.plan": ["Optima"],
    "solvers.diagnostics": ["History"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = [
    "Alignment",
    "BothSides",
    "Comparison",
    "Components",
    "CriteriaComparison",
    "CriterionReport",
    "Estimates",
    "FactorAnalysis",
    "FactorCount",
    "Fit",
    "FitWarning",
    "Group",
    "GroupRotation",
    "History",
    "Method",
    "Optima",
    "Optimum",
    "Options",
    "Reliability",
    "Rotation",
    "RotationWarning",
    "Sample",
    "SchmidLeiman",
    "Scree",
    "Statistic",
    "Status",
    "Suitability",
    "Uncertainty",
    "align",
    "check_criterion",
    "compare_criteria",
    "compare_solvers",
    "congruence",
    "correlations",
    "count_factors",
    "criteria",
    "factor_analysis",
    "parallel_analysis",
    "pca",
    "rotate",
    "rotate_groups",
    "simulate_loadings",
    "solvers",
    "suitability",
    "traits",
]

if TYPE_CHECKING:
    from jaxrot import backends as backends
    from jaxrot import criteria, solvers
    from jaxrot import geometry as geometry
    from jaxrot import plot as plot
    from jaxrot.analysis.alignment import Alignment, align, congruence
    from jaxrot.analysis.component_result import BothSides
    from jaxrot.analysis.components import Components, pca
    from jaxrot.analysis.correlations.adequacy import Suitability, suitability
    from jaxrot.analysis.correlations.evidence import correlations
    from jaxrot.analysis.correlations.moments import Sample
    from jaxrot.analysis.factors.count import FactorCount, count_factors
    from jaxrot.analysis.factors.goodness import Fit
    from jaxrot.analysis.factors.hierarchy import SchmidLeiman
    from jaxrot.analysis.factors.model import FactorAnalysis, factor_analysis
    from jaxrot.analysis.factors.parallel import Scree, parallel_analysis
    from jaxrot.analysis.factors.reliability import Reliability
    from jaxrot.analysis.group_result import Group, GroupRotation
    from jaxrot.analysis.groups import rotate_groups
    from jaxrot.analysis.uncertainty import Estimates, Uncertainty
    from jaxrot.analysis.uncertainty.statistics import Statistic
    from jaxrot.benchmark.comparison import Comparison, compare_solvers
    from jaxrot.benchmark.criteria import CriteriaComparison, compare_criteria
    from jaxrot.benchmark.simulation import simulate_loadings
    from jaxrot.criteria.catalogue import traits
    from jaxrot.rotation.check import CriterionReport, check_criterion
    from jaxrot.rotation.front import rotate
    from jaxrot.rotation.options import Options
    from jaxrot.rotation.result import Method, Optimum, Rotation
    from jaxrot.search.plan import Optima
    from jaxrot.solvers.diagnostics import History
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"jaxrot.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'jaxrot' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"jaxrot.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
