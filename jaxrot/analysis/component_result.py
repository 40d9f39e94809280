"""What `pca` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from jaxrot.analysis import gaps
from jaxrot.analysis.alignment.matching import signed_permutations
from jaxrot.analysis.correlations import moments
from jaxrot.analysis.decomposition import lazy, sparse, subsets
from jaxrot.analysis.decomposition.hilbert import conjugate_signal
from jaxrot.analysis.decomposition.sources import without_codes
from jaxrot.analysis.fitted import Fitted
from jaxrot.annotations import HostTable, Numbers, TableLike
from jaxrot.labels import counting_axis, factor_names, labelled, labelled_like, labels_of
from jaxrot.rotation import arrays, report
from jaxrot.rotation.front import rotate
from jaxrot.rotation.options import Role, with_roles
from jaxrot.runtime import memory
from jaxrot.tuning import LAZY_CHUNK_BYTES


class BothSides(NamedTuple):
    """`left @ middle @ right.T` approximates the data; `middle` is largest on its diagonal."""

    left: HostTable
    middle: HostTable
    right: HostTable


@dataclass(frozen=True, eq=False, repr=False)
class Components(Fitted):
    """Principal components. `scores(data) @ loadings.T` approximates `(data - mean) / scale`.

    Attributes:
        eigenvalues: The variances of the components before rotation.
        total_variance: Of all variables.
        score_covariance: Of the scores; `phi` is its correlation matrix.
        on: `"loadings"` or `"directions"`.
        groups: The columns that were rotated together.
        split_tie: With `subset="auto"`, whether the last component is tied with the next.
        decay: Of the Hilbert transform's padding; None without the transform.
    """

    eigenvalues: np.ndarray
    total_variance: Numbers
    score_covariance: HostTable
    on: str
    groups: tuple[tuple[int, ...], ...]
    standardized: bool
    centered: bool = field(default=True, kw_only=True)
    split_tie: bool | None = field(default=None, kw_only=True)
    decay: float | None = field(default=None, kw_only=True)
    unitless: bool = field(default=False, kw_only=True)  # of a given correlation matrix

    @property
    def structure(self) -> HostTable:
        """The covariances of variables and scores."""
        return self._times(self.score_covariance)

    @property
    def variance_ratio(self) -> HostTable:
        """Each component's share of the total variance."""
        return labelled_like(
            np.asarray(self.variance) / np.expand_dims(self.total_variance, -1), self.variance
        )

    def scores(
        self,
        data: TableLike,
        *,
        mean: TableLike | float | None = None,
        deviation: TableLike | float | None = None,
    ) -> HostTable:
        """For the fitted or for new rows; gaps are filled as probabilistic PCA expects them.

        After a fit to `corr`, give each variable's `mean`, and for correlations its `deviation`.
        """
        mean, scale = (each[..., None, :] for each in self._moments(mean, deviation))
        large = arrays.is_sparse(data) or lazy.is_lazy(data)
        with np.errstate(all="ignore"):  # a failed member of a batch has no scores
            if large:
                return self._as_scores(self._of_large(data, mean, scale), data)
            standard = (self._answers(data) - mean) / scale
            if self.decay is None:
                return self._as_scores(self._filled(standard) @ self.score_weights, data)
            signal = conjugate_signal(standard, self.decay)
            return self._as_scores((self._filled(signal) @ self.score_weights).conj(), data)

    @property
    def score_weights(self) -> np.ndarray:
        """What the centred and scaled data are multiplied by."""
        unrotated = np.asarray(self.unrotated)
        with np.errstate(invalid="ignore"):
            dual = unrotated.conj() / (np.abs(unrotated) ** 2).sum(axis=-2, keepdims=True)
            return dual @ np.linalg.inv(self.rotation).mT

    def reconstruct(self, scores: TableLike) -> HostTable:
        """The data, in its own units, that these scores stand for; centred after `corr`."""
        values = moments.in_variable_order(
            scores, labels_of(self.loadings).columns, self.loadings.shape[-1]
        )
        memory.require(2 * values[..., 0].size * self.loadings.shape[-2] * values.itemsize)
        restored = (values if self.decay is None else values.conj()) @ np.asarray(self.loadings).mT
        restored = restored if self.decay is None else restored.real
        with np.errstate(invalid="ignore"):  # nothing is known of a variable without weight
            restored *= np.asarray(self.scale)[..., None, :]
        restored += 0 if self.mean is None else np.asarray(self.mean)[..., None, :]
        rows, variables = labels_of(scores).rows, labels_of(self.loadings).rows
        return labelled(restored, rows, variables or counting_axis(rows, restored.shape[-1]))

    def both_sides(self, data: TableLike) -> BothSides:
        """Rotate the scores by the criterion too, as for the rows and columns of a network.

        `left` has unit variances, and its columns match those of `right`, the loadings (Rohe and
        Zeng 2023).
        """
        criterion, options = self.recipe
        if np.ndim(self.status) or criterion is None or self.decay is not None:
            raise ValueError("both_sides needs one rotated fit, without a Hilbert transform")
        scores = self.scores(data)
        back = np.asarray(self.rotation).T / np.sqrt(
            self.eigenvalues if self.on == "directions" else 1
        )
        plain, own = np.asarray(scores) @ back, with_roles(options, Role.CLIMB, Role.EXECUTION)
        shared = {
            name: options[name]
            for name in ("oblique", "parameters", "n_starts", "seed")
            if name in options
        }
        # At the size of standardised loadings, which some criteria assume.
        turn = rotate(
            np.nan_to_num(plain) / np.sqrt(len(back)), criterion, **own, **shared
        ).rotation
        turn = turn @ signed_permutations(np.linalg.inv(back @ turn).conj())
        middle = labelled_like(np.linalg.inv(back @ turn), self.phi)
        return BothSides(labelled_like(plain @ turn, scores), middle, self.loadings)

    def replicate(self, data: moments.Centred) -> Any:
        if self._has_sums:
            return super().replicate(data)
        assert data.repeats is not None
        tables = (np.repeat(data.raw, each.astype(int), axis=0) for each in data.repeats)
        return SimpleNamespace(**self._one_by_one(tables))

    def blocks(self) -> Iterator[Any]:
        source = "correlations" if self.standardized or self.unitless else "covariances"
        source = source if self.centered else "uncentred products"
        kind = "Principal" if self.decay is None else "Hilbert principal"
        yield from self._head(f"{kind} components of the {source}, as {self.on}")
        factors = labels_of(self.loadings).columns
        names = factors.names if factors else factor_names(self.loadings.shape[-1])
        yield from subsets.described(self.groups, names, self.split_tie)
        if not np.ndim(self.status):
            yield from report.factor_tables(self, self.total_variance)

    def _own_data(self, data: Any) -> moments.Centred:
        if lazy.is_lazy(data):
            raise ValueError("resampling needs the data in memory; load them first")
        return super()._own_data(data)

    def _observed_mean(self, data: moments.Centred) -> Any:
        """Without one of its own, the fit knows its data only by their number of rows."""
        return self.mean if self._has_sums else data.mean

    @property
    def _has_sums(self) -> bool:
        """That a count of each row could weight."""
        return self.centered and self.sample is not None and self.sample.policy != "filled"

    @property
    def _lacks_units(self) -> bool:
        return self.unitless

    def _one_by_one(self, tables: Iterator[np.ndarray]) -> dict[str, np.ndarray]:
        failed = SimpleNamespace(
            loadings=np.nan * np.asarray(self.loadings), phi=self.phi, converged=False
        )
        fits = []
        for table in tables:
            try:
                again = super().replicate(table)
                fits.append(again if np.isfinite(again.loadings).all() else failed)
            except ValueError:
                fits.append(failed)
        return {name: np.array([getattr(each, name) for each in fits]) for name in vars(failed)}

    def _filled(self, standard: np.ndarray) -> np.ndarray:
        spare = max(self.loadings.shape[-2] - self.loadings.shape[-1], 1)
        left = (self.total_variance - self.eigenvalues.sum(axis=-1)) / spare
        noise = np.maximum(left, 1e-9 * self.eigenvalues[..., -1])[..., None]
        shares = np.maximum(self.eigenvalues - noise, 0)
        shares /= self.eigenvalues if self.on == "loadings" else 1
        loadings = np.asarray(self.unrotated) * np.sqrt(shares)[..., None, :]
        return gaps.filled(standard, loadings, noise, 1)

    def _of_large(self, data: Any, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        weights = self.score_weights
        if weights.ndim > 2 or self.decay is not None or data.shape[1:] != weights.shape[:1]:
            raise ValueError(
                "sparse or lazy data need one fit without a Hilbert transform, and its "
                f"{weights.shape[-2]} variables"
            )
        if arrays.is_sparse(data):
            return sparse.checked(data) @ (weights := weights / scale.T) - mean @ weights
        standard = (without_codes(lazy.prepared(data), self.na_values, None) - mean) / scale
        scores = lazy.times(standard, weights)
        holed = np.flatnonzero(np.isnan(scores).any(axis=1))
        for some in np.array_split(holed, 8 * len(holed) * len(weights) // LAZY_CHUNK_BYTES + 1):
            scores[some] = self._filled(lazy.computed(standard[some])[0]) @ weights
        return scores
