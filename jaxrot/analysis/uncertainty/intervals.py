"""Standard errors and intervals of loadings and factor correlations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from jaxrot.analysis.alignment.draws import Alignment
from jaxrot.analysis.uncertainty.statistics import Spread, Statistic, statistic_of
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
    replicates: Alignment | Estimates | None = None
    n_failed: int = 0
    n_heywood: int = 0
    spread: Spread | None = None

    def statistic(self, function: Callable[..., Any]) -> Statistic:
        """The error and the interval of any function of the loadings, such as a peak's latency.

        It is given each aligned replicate's, labelled like the fit's, and `phi` if it has a
        parameter of that name.
        """
        if self.replicates is None:
            raise ValueError("a statistic needs the replicates of a bootstrap or a jackknife")
        left_out = (len(self.replicates.loadings) + self.n_failed) * (self.method == "jackknife")
        return statistic_of(
            function, self.estimate, self.replicates, self.spread or Spread(self.level, left_out)
        )

    def listed(self, pair: Any) -> np.ndarray:
        """Numbers for the loadings and for phi, in the order of `to_frame`."""
        return np.r_[np.ravel(pair.loadings), np.asarray(pair.phi)[self._varying]]

    @property
    def _varying(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(np.tril(np.asarray(self.phi) > 1e-9, -1))

    def to_frame(self) -> Any:
        """One row for each loading and for each correlation that can vary."""
        if np.ndim(self.loadings) != 2:
            raise ValueError("a table shows one fit, not a batch")
        factors = as_frame(self.loadings).columns
        rows = [
            *(
                (variable, factor)
                for variable in as_frame(self.loadings).index
                for factor in factors
            ),
            *(
                (f"Correlation with {factors[row]}", factors[column])
                for row, column in zip(*self._varying, strict=True)
            ),
        ]
        columns: dict[str, Any] = {
            "estimate": self.estimate,
            "standard error": self,
            "lower": self.lower,
            "upper": self.upper,
        }
        return pd.DataFrame(
            {name: self.listed(each) for name, each in columns.items()},
            pd.MultiIndex.from_tuples(rows, names=["variable", "factor"]),
        )

    @property
    def summary(self) -> str:
        line = f"{100 * self.level:g}% intervals by the {self.method}"
        if self.replicates is None:
            return line + f", of which {self.n_failed} failed" * bool(self.n_failed)
        line += f", from {len(self.replicates.loadings)} replicates"
        line += f"; {self.n_failed} more failed" * bool(self.n_failed)
        return line + f"; {self.n_heywood} had Heywood cases" * bool(self.n_heywood)

    def blocks(self) -> Iterator[Any]:
        yield self.summary
        if np.ndim(self.loadings) == 2:
            yield self.to_frame()


def normal_limits(fit: Any, errors: Estimates, spread: Spread) -> list[Estimates]:
    """For correlations, on Fisher's z scale."""
    loadings, phi = np.asarray(fit.loadings), np.clip(np.asarray(fit.phi), -1 + 1e-15, 1 - 1e-15)
    on_scale = np.where(np.eye(phi.shape[-1], dtype=bool), 0, errors.phi / (1 - phi**2))
    return [
        Estimates(loadings + z * errors.loadings, np.tanh(np.arctanh(phi) + z * on_scale))
        for z in spread.multiples
    ]


def summarise(
    fit: Any, errors: Estimates, level: float, method: str, limits: Any, **counts: Any
) -> Uncertainty:
    estimate = Estimates(fit.loadings, fit.phi)

    def labelled(pair: Estimates) -> Estimates:
        return Estimates(*map(labelled_like, pair, estimate, strict=True))

    lower, upper = map(labelled, limits)
    return Uncertainty(*labelled(errors), estimate, lower, upper, level, method, **counts)
