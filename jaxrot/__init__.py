"""Factor and principal-component rotation on JAX."""

from jaxrot import moved as _moved  # noqa: F401
from jaxrot.runtime import forks as _forks  # noqa: F401 (it must be watching before any fork)
from jaxrot.status import FitWarning, RotationWarning, Status

# JAX takes most of a second to import, which `jaxrot --help` should not wait for.
lazy from jaxrot import backends as backends
lazy from jaxrot import criteria, solvers
lazy from jaxrot import geometry as geometry
lazy from jaxrot import plot as plot
lazy from jaxrot import sklearn as sklearn
lazy from jaxrot.analysis.alignment import Alignment, align, congruence
lazy from jaxrot.analysis.component_result import BothSides
lazy from jaxrot.analysis.components import Components, pca
lazy from jaxrot.analysis.correlations.adequacy import Suitability, suitability
lazy from jaxrot.analysis.correlations.evidence import correlations
lazy from jaxrot.analysis.correlations.moments import Sample
lazy from jaxrot.analysis.factors.count import FactorCount, count_factors
lazy from jaxrot.analysis.factors.goodness import Fit
lazy from jaxrot.analysis.factors.hierarchy import SchmidLeiman
lazy from jaxrot.analysis.factors.model import FactorAnalysis, factor_analysis
lazy from jaxrot.analysis.factors.parallel import Scree, parallel_analysis
lazy from jaxrot.analysis.factors.reliability import Reliability
lazy from jaxrot.analysis.group_result import Group, GroupRotation
lazy from jaxrot.analysis.groups import rotate_groups
lazy from jaxrot.analysis.uncertainty import Estimates, Uncertainty
lazy from jaxrot.analysis.uncertainty.statistics import Statistic
lazy from jaxrot.benchmark.comparison import Comparison, compare_solvers
lazy from jaxrot.benchmark.criteria import CriteriaComparison, compare_criteria
lazy from jaxrot.benchmark.simulation import simulate_loadings
lazy from jaxrot.criteria.catalogue import traits
lazy from jaxrot.rotation.check import CriterionReport, check_criterion
lazy from jaxrot.rotation.front import rotate
lazy from jaxrot.rotation.options import Options
lazy from jaxrot.rotation.result import Method, Optimum, Rotation
lazy from jaxrot.search.plan import Optima
lazy from jaxrot.solvers.diagnostics import History

__version__ = "0.1.0"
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


def __dir__() -> list[str]:
    """Tools that fetch every name must not import the extras, which may be missing."""
    return __all__
