"""Whether correlations are worth factoring."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtrc

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.answers import Codes
from jaxrot.analysis.correlations.evidence import Evidence, gather
from jaxrot.annotations import HostTable, TableLike
from jaxrot.labels import labelled, labels_of, listed
from jaxrot.names import suggests_options
from jaxrot.rotation.report import Printed, chance

_UNACCEPTABLE = 0.5  # Kaiser and Rice (1974)


@dataclass(frozen=True, eq=False, repr=False)
class Suitability(Printed):
    """The two checks that precede a factor analysis.

    Attributes:
        kmo: The Kaiser-Meyer-Olkin measure: the squared correlations, as a share of these and the
            squared partial correlations together.
        item_kmo: The same for each variable.
        chi_square: Bartlett's test that the variables are independent; NaN without `n_obs`.
    """

    kmo: float
    item_kmo: HostTable
    chi_square: float
    degrees_of_freedom: int
    p_value: float

    def blocks(self) -> Iterator[str]:
        line = f"KMO {self.kmo:.3f}"
        weak = np.flatnonzero(np.asarray(self.item_kmo) < _UNACCEPTABLE)
        if len(weak):
            line += f", below {_UNACCEPTABLE} for {listed(labels_of(self.item_kmo).rows, weak)}"
        yield line
        if np.isfinite(self.chi_square):
            yield (
                f"Bartlett's test of independence: chi-square {self.chi_square:.2f} on "
                f"{self.degrees_of_freedom} degrees of freedom, {chance(self.p_value)}"
            )


@suggests_options
def suitability(
    data: TableLike | None = None,
    *,
    corr: TableLike | None = None,
    n_obs: float | None = None,
    correlation: str = "pearson",
    missing: str = "pairwise",
    na_values: Codes | None = None,
) -> Suitability:
    """The KMO measure and Bartlett's test, for one table.

    The options are `factor_analysis`'s. The usual limits for KMO are those of Pearson correlations.

    >>> round(suitability(corr=[[1, 0.4], [0.4, 1]]).kmo, 3)  # always a half for two variables
    0.5
    """
    correlation = "pearson" if correlation == "auto" else correlation
    return assess(gather(data, corr, n_obs, correlation, missing, na_values))


def assess(evidence: Evidence, latent: bool = True) -> Suitability:
    """Unless `latent`, the KMO of ordinal items is that of their answers as numbers."""
    matrix, size = evidence.matrix, evidence.matrix.shape[-1]
    if matrix.ndim != 2 or size < 2 or np.iscomplexobj(matrix):
        raise ValueError("suitability takes one real table of at least two variables")
    if evidence.categories and evidence.centred and not latent:
        matrix = evidence.centred.correlations()
    if not matrices.is_definite(matrix):  # smoothed, even noise would seem excellent
        advice = "; use correlation='pearson'" * bool(evidence.categories)
        raise ValueError(
            matrices.why_indefinite(matrix, evidence.variables, evidence.n_obs) + advice
        )
    inverse = np.linalg.inv(matrix)
    partial = inverse / np.sqrt(np.outer(np.diagonal(inverse), np.diagonal(inverse)))
    plain, partial = (np.sum((each - np.eye(size)) ** 2, axis=0) for each in (matrix, partial))

    rows, centred = np.nan if evidence.n_obs is None else float(evidence.n_obs), evidence.centred
    if centred is not None and (evidence.is_pieced or evidence.full_information):
        # Only for Pearson's is the test known, and with gaps for the harmonic mean of the counts.
        present = centred.standardised()[1]
        shared = (present.T @ present)[np.triu_indices(size, 1)]
        matrix, rows = centred.correlations(), 1 / np.mean(1 / np.maximum(shared, 1))
    definite = np.isfinite(matrix).all() and matrices.is_definite(matrix)
    volume = np.linalg.slogdet(matrix)[1] if definite else np.nan
    chi_square, degrees = -(rows - 1 - (2 * size + 5) / 6) * volume, size * (size - 1) // 2
    with np.errstate(invalid="ignore"):
        each, overall = plain / (plain + partial), plain.sum() / (plain + partial).sum()
    test = float(chi_square), degrees, float(chdtrc(degrees, chi_square))
    return Suitability(float(overall), labelled(each, evidence.variables), *test)
