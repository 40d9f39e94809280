"""Standard errors and intervals of loadings and factor correlations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from jaxrot.analysis.alignment.draws import Alignment
from jaxrot.annotations import HostTable
from jaxrot.labels import as_frame, labelled_like
from jaxrot.rotation import report


class Estimates(NamedTuple):
    loadings: HostTable
    phi: HostTable


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(report.Printed):
    """Shaped and labelled like the fit.

    Attributes:
        loadings: The standard errors of the loadings.
        phi: The standard errors of the factor correlations.
        estimate: The fit's own `loadings` and `phi`.
        lower: The lower limits of both.
        upper: The upper limits of both.
        level: The intervals' nominal coverage.
        method: `"delta method"`, `"rotation of draws"`, `"bootstrap"` or `"jackknife"`.
        replicates: The aligned replicates that succeeded.
        n_failed: Replicates or draws that did not converge, and were left out.
        n_heywood: Replicates with a Heywood case, which were kept.
    """

    loadings: HostTable
    phi: HostTable
    estimate: Estimates
    lower: Estimates
    upper: Estimates
    level: float
    method: str
    replicates: Alignment | None = None
    n_failed: int = 0
    n_heywood: int = 0

    def to_frame(self) -> Any:
        """One row for each loading and for each correlation that can vary."""
        import pandas as pd

        if np.ndim(self.loadings) != 2:
            raise ValueError("a table shows one fit, not a batch")
        factors = as_frame(self.loadings).columns
        below = np.nonzero(np.tril(np.asarray(self.phi) > 1e-9, -1))
        rows = [
            *(
                (variable, factor)
                for variable in as_frame(self.loadings).index
                for factor in factors
            ),
            *(
                (f"Correlation with {factors[row]}", factors[column])
                for row, column in zip(*below, strict=True)
            ),
        ]
        columns: dict[str, Any] = {
            "estimate": self.estimate,
            "standard error": self,
            "lower": self.lower,
            "upper": self.upper,
        }
        return pd.DataFrame(
            {
                name: np.r_[np.ravel(each.loadings), np.asarray(each.phi)[below]]
                for name, each in columns.items()
            },
            pd.MultiIndex.from_tuples(rows, names=["variable", "factor"]),
        )

    @property
    def summary(self) -> str:
        line = f"{100 * self.level:g}% intervals by the {self.method}"
        if self.replicates is None:
            return line + f", of which {self.n_failed} failed" * bool(self.n_failed)
        return (
            f"{line}, from {len(self.replicates.loadings)} replicates; "
            f"{self.n_failed} more failed, and {self.n_heywood} had Heywood cases"
        )

    def blocks(self) -> Iterator[Any]:
        yield self.summary
        if np.ndim(self.loadings) == 2:
            yield self.to_frame()


def normal_limits(fit: Any, errors: Estimates, level: float) -> list[Estimates]:
    """For correlations, on Fisher's z scale."""
    loadings, phi = np.asarray(fit.loadings), np.clip(np.asarray(fit.phi), -1 + 1e-15, 1 - 1e-15)
    spread = np.where(np.eye(phi.shape[-1], dtype=bool), 0, errors.phi / (1 - phi**2))
    return [
        Estimates(loadings + z * errors.loadings, np.tanh(np.arctanh(phi) + z * spread))
        for z in ndtri([(1 - level) / 2, (1 + level) / 2])
    ]


def summarise(
    fit: Any, errors: Estimates, level: float, method: str, limits: Any = None, **counts: Any
) -> Uncertainty:
    """Without `limits`, the intervals are normal."""
    estimate = Estimates(fit.loadings, fit.phi)

    def labelled(pair: Estimates) -> Estimates:
        return Estimates(*map(labelled_like, pair, estimate))

    lower, upper = map(labelled, limits or normal_limits(fit, errors, level))
    return Uncertainty(*labelled(errors), estimate, lower, upper, level, method, **counts)
