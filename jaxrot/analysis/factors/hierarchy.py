"""A general factor behind correlated ones (Schmid and Leiman 1957)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.factors.extraction import extract, heywood_cases
from jaxrot.analysis.factors.reliability import Sums, keys_of
from jaxrot.annotations import HostTable
from jaxrot.labels import as_frame, labelled, labels_of, named_axis
from jaxrot.rotation import report
from jaxrot.rotation.factors import Factors
from jaxrot.status import FitWarning


@dataclass(frozen=True, eq=False, repr=False)
class SchmidLeiman(Factors):
    """Uncorrelated factors: the general one first, and then what it leaves of each of the others.

    Attributes:
        second_order: The loadings of the correlated factors on the general one.
        omega_hierarchical: The general factor's share in the sum of the standardised items,
            of which those that load negatively on it are reversed.
        omega_total: That of all factors.
        explained_common_variance: The general factor's share of the communalities.
    """

    loadings: HostTable
    phi: HostTable
    second_order: HostTable
    omega_hierarchical: float
    omega_total: float
    explained_common_variance: float

    def blocks(self) -> Iterator[Any]:
        yield "Schmid-Leiman solution"
        yield (
            f"Omega hierarchical {self.omega_hierarchical:.3f}, "
            f"omega total {self.omega_total:.3f}, "
            f"explained common variance {self.explained_common_variance:.3f}"
        )
        yield from report.factor_tables(self, None)


def schmid_leiman(
    table: Any, phi: np.ndarray, units: np.ndarray, likelihood: bool, evidence: Evidence
) -> SchmidLeiman:
    pattern, second = np.asarray(table), _second_order(phi, likelihood)
    second = second * (-1 if np.sum((pattern @ second / units) ** 3) < 0 else 1)
    loadings = np.column_stack([pattern @ second, pattern * np.sqrt(1 - second**2)])
    standard, general = loadings / units[:, None], loadings[:, 0] / units
    sums, keys = (
        Sums(evidence, (pattern @ phi @ pattern.T) / np.outer(units, units)),
        keys_of(general),
    )
    variables, factors = labels_of(table)
    columns = named_axis(variables, ["General", *as_frame(table).columns])
    return SchmidLeiman(
        loadings=labelled(loadings, variables, columns),
        phi=labelled(np.eye(len(phi) + 1), columns, columns),
        second_order=labelled(second, factors),
        omega_hierarchical=sums.omega(keys, np.outer(general, general)),
        omega_total=sums.omega(keys),
        explained_common_variance=float(general @ general / np.sum(standard**2)),
    )


def _second_order(phi: np.ndarray, likelihood: bool) -> np.ndarray:
    if len(phi) == 2:
        _warn("two factors do not determine a general one; they were given equal loadings on it")
        return np.sqrt(abs(phi[0, 1])) * np.array([1, np.sign(phi[0, 1])])
    found = extract(phi[None], 1, likelihood)
    if heywood_cases(found.uniquenesses).any():
        _warn("Heywood case in the second order: one factor is all but the general factor itself")
    return found.loadings[0, :, 0]


def _warn(message: str) -> None:
    warnings.warn(message, FitWarning, stacklevel=5)
