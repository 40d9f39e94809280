"""What `factor_analysis` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxrot.analysis import gaps
from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.factors import scoring
from jaxrot.analysis.factors.count import FactorCount
from jaxrot.analysis.factors.extraction import LEAST_UNIQUENESS, Extraction, heywood_cases
from jaxrot.analysis.factors.goodness import Fit
from jaxrot.analysis.factors.hierarchy import SchmidLeiman, schmid_leiman
from jaxrot.analysis.factors.reliability import Reliability, reliability
from jaxrot.analysis.factors.sampling import Sampling
from jaxrot.analysis.factors.tangent import implied
from jaxrot.analysis.fitted import Fitted
from jaxrot.analysis.uncertainty.analytic import standard_errors
from jaxrot.analysis.uncertainty.intervals import Uncertainty
from jaxrot.annotations import HostTable, Numbers, TableLike
from jaxrot.labels import labelled, labelled_like, labels_of, listed
from jaxrot.names import look_up
from jaxrot.rotation import report
from jaxrot.rotation.front import rotate

TITLES = {"ml": "maximum likelihood", "minres": "minimum residual", "pa": "principal axes"}


@dataclass(frozen=True, eq=False, repr=False)
class FactorAnalysis(Fitted):
    """Common factors.

    Attributes:
        uniquenesses: The variance of each variable that is its own, at least 0.5% of the whole.
        correlations: The matrix that was analysed.
        n_obs: The sample size behind it.
        method: `"ml"`, `"minres"` or `"pa"`.
        count: How the number of factors was chosen, if it was not given.
    """

    uniquenesses: HostTable
    correlations: HostTable
    n_obs: Numbers | None
    method: str
    sampling: Sampling
    count: FactorCount | None = field(default=None, kw_only=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sampling" not in state:  # as release 0.1.0 saved it
            loadings, own = np.asarray(state["unrotated"]), np.asarray(state["uniquenesses"])
            matrix, variables = np.asarray(state["correlations"]), labels_of(state["loadings"]).rows
            deviation = np.ones_like(own) if state["scale"] is None else np.asarray(state["scale"])
            found = Extraction(loadings, own, own[..., 0] * np.nan, np.equal(state["status"], 0))
            evidence = Evidence(matrix, variables, state["n_obs"], deviation)
            state["sampling"] = Sampling(evidence, found, state["method"] == "ml")
            state["sampling"].fit = state.pop("fit")
        vars(self).update(state)

    @property
    def fit(self) -> Fit:
        """The test of the model, and the fit indices."""
        with self._threads(None):
            return self.sampling.fit

    @property
    def correlation(self) -> str:
        """`"pearson"` or `"polychoric"`."""
        return self.sampling.evidence.kind

    @property
    def thresholds(self) -> dict[Any, np.ndarray]:
        """Where each ordinal item, by name or else by place, passes from one answer to the next."""
        categories, names = self.sampling.evidence.categories, self.variables
        return {
            int(item) if names is None else names[item]: categories.thresholds[..., place, :cuts]
            for place, (item, cuts) in enumerate(
                zip(categories.items, np.isfinite(categories.levels).sum(1) - 1, strict=True)
            )
        } if categories else {}  # fmt: skip

    @property
    def residuals(self) -> HostTable:
        """The correlations less those that the model implies."""
        return self.correlations - implied(*self.sampling.extraction[:2])

    @property
    def heywood(self) -> HostTable:
        """Which variables have a uniqueness at its lower limit."""
        cases = heywood_cases(self.sampling.extraction.uniquenesses)
        return labelled_like(cases, self.uniquenesses)

    def scores(
        self,
        data: TableLike,
        method: str = "regression",
        *,
        mean: TableLike | float | None = None,
        deviation: TableLike | float | None = None,
    ) -> HostTable:
        """For the fitted or for new rows, from whichever answers each has.

        Args:
            data: Rows by variables.
            method: `"regression"` (Thurstone's), `"bartlett"`, `"ten-berge"`, which correlate as
                the factors do, or `"anderson-rubin"`, which are uncorrelated.
            mean: Of each variable, after a fit to `corr`; 0 for standardised data.
            deviation: Likewise, unless `corr` held covariances; 1 for standardised data.
        """
        method, values = look_up("kind of scores", method, scoring.METHODS), self._answers(data)
        mean, deviation = self._moments(mean, deviation)
        with np.errstate(all="ignore"):  # a failed member of a batch has no scores
            standard = (values - mean[..., None, :]) / deviation[..., None, :]
            if self.correlation == "pearson":
                prior = 1e-9 if method == "bartlett" else 1
                whole = gaps.filled(standard, *self.sampling.extraction[:2], prior)
                found = whole @ self._weights(method)
                if method == "bartlett" and whole is not standard:
                    found[scoring.unmeasured(np.isnan(standard), self._model)] = np.nan
                return self._as_scores(found, data)
        self._require_known_answers(values)
        batch = standard.shape[:-2]
        found = np.full((*standard.shape[:-1], self.phi.shape[-1]), np.nan)
        values = np.broadcast_to(values, standard.shape)
        for index, scorer in self._ordinal_scorers(batch):
            found[index] = scorer.scores(values[index], standard[index], method)
        return self._as_scores(found, data)

    def score_weights(self, method: str = "regression") -> np.ndarray:
        """What the centred data, over `scale`, are multiplied by."""
        if self.correlation != "pearson":
            raise ValueError("the scores of ordinal items are not weighted sums; use scores(data)")
        weights = self._weights(look_up("kind of scores", method, scoring.METHODS))
        return weights / self._units[..., None]

    def determinacy(self, method: str = "regression") -> HostTable:
        """The correlation of each factor with its scores, for a row without gaps."""
        method, model = look_up("kind of scores", method, scoring.METHODS), self._model
        structure = model.loadings @ model.phi
        found = scoring.validities(self._weights(method), self._covariance, structure)
        if self.correlation != "pearson":
            for index, scorer in self._ordinal_scorers(np.shape(self.status)):
                found[index] = scorer.determinacy(method)
        return labelled(found, labels_of(self.loadings).columns)

    def standard_errors(
        self,
        level: float = 0.95,
        *,
        method: str = "auto",
        robust: bool = True,
        draws: int = 2000,
        seed: int = 0,
    ) -> Uncertainty:
        """From the large-sample distribution of the unrotated estimates.

        Args:
            level: Of the intervals.
            method: `"delta"` passes that through the rotation's derivative, and `"draws"` rotates
                draws from it. `"auto"` takes the derivative unless it misleads or does not exist.
            robust: Do not assume normal data, if the fit was made from rows.
            draws: How many.
            seed: For the draws.
        """
        if self.n_obs is None:
            raise ValueError("standard errors of a fit to corr need n_obs")
        with self._threads(None):
            return standard_errors(self, level, method, robust, draws, seed)

    def reliability(self) -> Reliability:
        """Alpha and omega of each factor's items and of all, with reverse-keyed ones reversed."""
        self._require_single("reliability")
        loadings, unrotated = self._model.loadings, self.sampling.extraction.loadings
        table = labelled_like(loadings, self.loadings)
        return reliability(table, unrotated @ unrotated.T, self.sampling.evidence, self._units)

    def schmid_leiman(self) -> SchmidLeiman:
        """Uncorrelated factors are first rotated by oblimin."""
        self._require_single("a Schmid-Leiman solution")
        if len(self.phi) < 2:
            raise ValueError("a Schmid-Leiman solution needs at least two factors")
        source: Any = self
        if np.allclose(self.phi, np.eye(len(self.phi)), atol=1e-9):
            source = rotate(self.loadings, "oblimin", init=np.eye(len(self.phi)), sort=False)
        table = labelled_like(np.asarray(source.loadings), self.loadings)
        given = np.asarray(source.phi), self._units, self.method == "ml", self.sampling.evidence
        return schmid_leiman(table, *given)

    def blocks(self) -> Iterator[Any]:
        yield from self._head(f"Factor analysis of {self._source} by {TITLES[self.method]}")
        if self.count is not None:
            yield self.count.summary
        if np.any(self.heywood):
            yield self.heywood_message
        if not np.ndim(self.status):
            if self.sampling.pieced and not matrices.is_definite(np.asarray(self.correlations)):
                yield "The correlations, estimated pair by pair, are not positive definite"
            if unseen := int(self.sampling.evidence.unseen.sum()) // 2:
                yield f"{unseen} pairs share no rows; the model gives their correlations"
            yield from str(self.fit).splitlines()
            columns = {"uniqueness": self.uniquenesses, "complexity": self.complexity}
            yield from report.factor_tables(self, self.total_variance, **columns)

    @property
    def total_variance(self) -> Numbers:
        """Of all variables."""
        return np.sum(self._units**2, axis=-1)

    @property
    def heywood_message(self) -> str:
        cases = np.asarray(self.heywood)
        where = (
            f"for {listed(labels_of(self.loadings).rows, np.flatnonzero(cases))}"
            if cases.ndim == 1
            else f"in {cases.any(axis=-1).sum()} of {cases[..., 0].size} fits"
        )
        return (
            f"Heywood case {where}: a uniqueness is held at {LEAST_UNIQUENESS}; "
            "there may be too many factors or too few rows"
        )

    @property
    def _source(self) -> str:
        categories = self.sampling.evidence.categories
        if categories is None:
            given = "" if self.sample is None else "Pearson "
            return f"{given}correlations" if self.sampling.standardize else "covariances"
        kind = "tetrachoric" if categories.levels.shape[1] == 2 else "polychoric"
        continuous = self.loadings.shape[-2] - len(categories.items)
        kinds = (kind, f"{kind} and polyserial", f"{kind}, polyserial and Pearson")
        return f"{kinds[min(continuous, 2)]} correlations"

    def _observed_mean(self, data: Centred) -> Any:
        return self.mean if self.sampling.incomplete is None else self.sampling.observed_mean

    @property
    def _deviation(self) -> np.ndarray:
        return (self.sampling.incomplete or self.sampling.evidence).deviation

    @property
    def _units(self) -> np.ndarray:
        """The deviations of the variables, as the loadings have them."""
        return np.ones_like(self._deviation) if self.sampling.standardize else self._deviation

    @property
    def _model(self) -> scoring.Model:
        loadings = np.asarray(self.loadings) / self._units[..., None]
        return scoring.Model(loadings, np.asarray(self.phi), self.sampling.extraction.uniquenesses)

    @property
    def _covariance(self) -> np.ndarray:
        """Of the standardised variables. A matrix that no complete table has gives wild weights."""
        matrix, model = np.asarray(self.correlations), implied(*self.sampling.extraction[:2])
        if self.sampling.pieced or self.sampling.incomplete:
            return model
        proper = np.linalg.eigvalsh(np.nan_to_num(matrix))[..., :1, None] > -1e-10
        return np.where(proper, matrix, model)

    def _weights(self, method: str) -> np.ndarray:
        return scoring.linear_weights(method, self._model, self._covariance)

    @property
    def _lacks_units(self) -> bool:
        return self.mean is None and np.allclose(np.nan_to_num(self._deviation, nan=1), 1)

    def _require_known_answers(self, values: np.ndarray) -> None:
        """An answer that one item has not met may be rare; one beyond all is on another scale."""
        categories = self.sampling.evidence.categories
        assert categories is not None
        own, low, high = (
            values[..., categories.items],
            np.nanmin(categories.levels),
            np.nanmax(categories.levels),
        )
        for *row, item in np.argwhere((own < low) | (own > high))[:1]:
            name = listed(labels_of(self.loadings).rows, [categories.items[item]])
            raise ValueError(
                f"the items were fitted with answers from {low:g} to {high:g}, "
                f"but {name} has {own[*row, item]:g}"
            )

    def _ordinal_scorers(
        self, batch: tuple[int, ...]
    ) -> Iterator[tuple[Any, scoring.OrdinalScores]]:
        """For each place in a batch of tables, over which the fits broadcast."""
        shape, evidence, model = np.shape(self.status), self.sampling.evidence, self._model
        members = np.broadcast_to(np.arange(np.size(self.status)).reshape(shape), batch)
        for index in np.ndindex(batch):
            own = tuple(map(int, np.unravel_index(members[index], shape)))
            categories = replace(evidence, centred=None).member(own).categories
            if categories and np.isfinite(model.loadings[own]).all():
                yield (
                    index,
                    scoring.OrdinalScores(scoring.Model(*(x[own] for x in model)), categories),
                )

    def _require_single(self, what: str) -> None:
        if np.ndim(self.status):
            raise ValueError(f"{what} is for one fit, not for a batch")
