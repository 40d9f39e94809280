"""From a data table to its means and deviations, with missing values counted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxrot.analysis.correlations import answers
from jaxrot.annotations import Numbers
from jaxrot.labels import Axis, Labels, labels_of, listed, selected
from jaxrot.names import look_up
from jaxrot.rotation import arrays
from jaxrot.runtime import memory
from jaxrot.runtime.threads import budget, in_threads
from jaxrot.tuning import BLOCK_VALUES

POLICIES = {"pairwise": "pairwise", "complete": "complete", "listwise": "complete"}
_IN_WORDS = {
    "pairwise": "pairwise deletion",
    "complete": "complete rows only",
    "fiml": "full-information maximum likelihood",
    "filled": "filled from the components",
    "interpolated": "interpolated in time",
}


class Sample(NamedTuple):
    """How much of the data was used. For a batch, the counts have its leading axes."""

    rows: int
    n_obs: Numbers  # complete rows, or the mean number of rows that a pair of variables shares
    missing_cells: Numbers | int
    incomplete_rows: Numbers | int
    policy: str

    @property
    def size(self) -> int:
        """`n_obs` of one table, as a whole number."""
        return int(np.rint(self.n_obs))

    def __str__(self) -> str:
        if not np.any(self.missing_cells):
            return f"{self.rows} rows, no missing values"
        counts = (
            f"{np.sum(self.missing_cells)} missing values in {np.sum(self.incomplete_rows)} rows"
        )
        used = _IN_WORDS[self.policy]
        return f"{self.rows} rows, {counts}; {used}, n = {np.mean(self.n_obs):.0f}"


@dataclass(frozen=True)
class Centred:
    """Data less its means, with zeros for what is missing or left out."""

    raw: np.ndarray  # with NaN for what is missing; it may be the caller's own array
    table: np.ndarray  # not yet centred, if its `products` are known
    present: np.ndarray | None  # ones and zeros, if any value is missing or left out
    mean: np.ndarray
    deviation: np.ndarray
    sample: Sample
    variables: Axis | None
    valid: np.ndarray  # False for a member of a batch that holds infinity or too few rows
    repeats: np.ndarray | None = None  # how often each row occurs in each resample
    products: np.ndarray | None = None  # of the centred columns

    @cached_property
    def values(self) -> np.ndarray:
        return self.table if self.products is None else self.table - self.mean

    @property
    def pairwise(self) -> bool:
        return self.present is not None and self.sample.policy == "pairwise"

    @property
    def answers(self) -> np.ndarray:
        """The raw values, with NaN also for those that are left out."""
        return (
            self.raw
            if self.present is None or self.pairwise
            else np.where(self.present, self.raw, np.nan)
        )

    def member(self, index: tuple[int, ...]) -> Centred:
        """One table of a batch, or one resample."""
        if not len(index):
            return self
        own = {name: getattr(self, name)[index] for name in ("mean", "deviation", "valid")}
        if self.repeats is not None:
            return replace(self, repeats=self.repeats[index], **own)
        present = None if self.present is None or self.present[index].all() else self.present[index]
        return replace(self, raw=self.raw[index], table=self.table[index], present=present, **own)

    def standardised(self) -> tuple[np.ndarray, np.ndarray]:
        """For one table: values with a mean square of one, and how often each counts."""
        counted = np.ones(self.raw.shape) if self.present is None else self.present
        counted = counted if self.repeats is None else counted * self.repeats[:, None]
        return np.where(counted, self.raw - self.mean, 0) / self.spread, counted

    @property
    def spread(self) -> np.ndarray:
        """The deviations as maximum likelihood has them, with n for n - 1."""
        repeats = np.ones(self.raw.shape[-2]) if self.repeats is None else self.repeats
        counts = repeats.sum(-1, keepdims=True) if self.present is None else repeats @ self.present
        return self.deviation * np.sqrt(1 - 1 / np.maximum(counts, 2))

    def correlations(self) -> np.ndarray:
        """Pairwise, each pair has its own means and deviations, as in R and pandas."""
        if (products := self.products) is None:
            values = self.values
            weighted = values if self.repeats is None else values * self.repeats[..., None]
            products = weighted.mT @ values.conj()
        with np.errstate(all="ignore"):
            if self.present is None and self.repeats is None:
                spread = np.sqrt(np.diagonal(products, axis1=-2, axis2=-1).real)[..., None]
            else:
                counts, sums, squares = map(self._over_pairs, self._powers())
                products = products - sums * sums.conj().mT / counts
                spread = np.sqrt(_scatter(counts, sums, squares))
            return products / (spread * spread.mT)

    def resampled(self, repeats: np.ndarray) -> Centred:
        """A batch of resamples of one table, without a copy of it for each."""
        counts, sums, squares = (repeats @ power for power in self._powers())
        return replace(
            self,
            table=self.values,
            products=None,
            mean=self.mean + sums / np.maximum(counts, 1),
            deviation=np.sqrt(
                _scatter(np.maximum(counts, 1), sums, squares) / np.maximum(counts - 1, 1)
            ),
            sample=self.sample._replace(n_obs=counts.mean(axis=-1)),
            valid=(counts >= 2).all(axis=-1),
            repeats=repeats,
        )

    def root(self) -> np.ndarray:
        """Rows whose cross-products are those about the mean, unless deletion is pairwise."""
        if self.repeats is None:
            return self.values
        weights = self.repeats[..., None] * self._powers()[0][:, :1]
        shift = weights.mT @ self.values / weights.sum(axis=-2, keepdims=True)
        return (self.values - shift) * np.sqrt(weights)

    def _powers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        present = np.ones(self.values.shape) if self.present is None else self.present
        return present, self.values, np.abs(self.values) ** 2

    def _over_pairs(self, terms: np.ndarray) -> np.ndarray:
        """The sums of each column of `terms` over the rows where each variable is present."""
        repeats = np.ones(terms.shape[-2]) if self.repeats is None else self.repeats
        totals = (repeats @ terms)[..., None]
        if not self.pairwise:
            return totals
        # Only the few rows with holes differ from the totals.
        absent = np.asarray(self.present) == 0
        holed = absent.any(axis=(*range(absent.ndim - 2), -1))
        return totals - (terms[..., holed, :] * repeats[..., holed, None]).mT @ absent[
            ..., holed, :
        ].astype(float)


def _scatter(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sum of squares about the mean; exactly zero where only rounding is left of it."""
    scatter = squares - np.abs(sums) ** 2 / counts
    return np.where(scatter > 1e-12 * squares, scatter, 0)


def data_array(data: Any) -> np.ndarray:
    values = np.asarray(arrays.numeric(data, "the data"))
    if values.ndim < 2 or values.shape[-1] == 0:
        raise ValueError(
            f"the data must be a table of rows by variables, not of shape {values.shape}"
        )
    dtype = np.result_type(values, np.float64)
    # A file on disk or a broadcast view takes no memory until it is converted and centred.
    memory.require((1 + (dtype != values.dtype)) * values.size * dtype.itemsize)
    return values.astype(dtype, copy=False)


def screened(data: Any, missing: str, na_values: Any) -> Centred:
    """From a user's table, which may hold identifiers and codes."""
    if isinstance(data, Centred):
        return data
    values, labels = data_array(data), labels_of(data)
    answers.refuse_identifiers(values, labels)
    return centre(answers.decoded(values, na_values, labels.columns), missing, labels)


def sampling_stride(values: np.ndarray) -> int:
    """Between the rows of a large table that are searched for codes."""
    return max(min(values.size // BLOCK_VALUES, values.shape[-2] // 20), 1)


def centre(values: np.ndarray, missing: str, labels: Labels) -> Centred:
    policy, rows = look_up("missing-value policy", missing, POLICIES), values.shape[-2]
    if rows < 2:
        raise ValueError(f"at least two rows of data are needed, not {rows}")
    _refuse_correlations(values)
    batch, present = values.shape[:-2], None
    sample, valid = Sample(rows, np.full(batch, rows)[()], 0, 0, policy), np.full(batch, True)
    tall = not batch and values.size > 2.5 * BLOCK_VALUES and rows >= 4 * values.shape[-1]
    with np.errstate(all="ignore"):
        mean, products = _in_blocks(values) if tall else (np.ones(rows) @ values / rows, None)
    if np.isfinite(mean).all():
        counts: Any = rows
        centred = values if tall else values - mean[..., None, :]
    else:
        memory.require(3 * values.nbytes)
        finite, products = np.isfinite(values), None
        if not batch and np.isinf(values).any():
            arrays.require_finite(np.where(np.isnan(values), 0, values), "the data", labels)
        complete = finite.all(axis=-1, keepdims=True)
        used = np.broadcast_to(complete, values.shape) if policy == "complete" else finite
        weights = used.astype(float)
        counts = np.ones(rows) @ weights
        valid = ~np.isinf(values).any(axis=(-2, -1)) & (counts >= 2).all(axis=-1)
        centred = np.where(used, values, 0)
        with np.errstate(all="ignore"):
            mean = np.ones(rows) @ centred / counts
        centred -= np.nan_to_num(mean)[..., None, :] * weights
        present = weights
        columns, filled = values.shape[-1], weights @ np.ones(values.shape[-1])
        pairs = (filled * (filled - 1)).sum(axis=-1) / max(columns * (columns - 1), 1)
        n_obs = pairs if columns > 1 else counts[..., 0]
        if not batch and np.isin(filled, (0, columns)).all():  # only empty rows
            policy = "complete"
        sample = Sample(
            rows, n_obs, (~finite).sum(axis=(-2, -1)), (~complete).sum(axis=(-2, -1)), policy
        )
    variables = labels.columns
    if not batch and not valid:
        sparse = np.flatnonzero(finite.sum(axis=0) < 2)
        raise ValueError(
            f"{listed(variables, sparse)} must have at least two values"
            if len(sparse)
            else "fewer than two rows are complete; try missing='pairwise'"
        )
    if products is None:
        squares = np.einsum("...ij,...ij->...j", centred, centred.conj()).real
    else:
        squares = np.diagonal(products).real
    deviation = np.sqrt(squares / np.maximum(counts - 1, 1))
    if (blurred := deviation < 1e-7 * np.abs(mean)).any():
        # The mean's rounding would pass for variation, so such columns are taken about a value.
        origin = np.where(blurred, np.fmax.reduce(values, axis=-2), 0)
        near = centre(values - origin[..., None, :], missing, labels)
        near.deviation[near.deviation <= 4e-16 * np.abs(mean)] = 0
        return replace(near, raw=values, table=near.values, mean=near.mean + origin, products=None)
    return Centred(
        values, centred, present, mean, deviation, sample, variables, valid, products=products
    )


def about_zero(centred: Centred) -> Centred:
    """The table as it was, with root mean squares for its deviations."""
    if centred.pairwise:
        raise ValueError("an uncentred batch can have no gaps, unless missing='complete'")
    table = np.nan_to_num(centred.answers) if centred.present is not None else centred.raw
    rows = np.expand_dims(centred.sample.n_obs, -1)
    deviation = np.sqrt(np.einsum("...ij,...ij->...j", table, table.conj()).real / (rows - 1))
    changes: dict[str, Any] = {
        "mean": np.zeros_like(centred.mean),
        "present": None,
        "products": None,
    }
    return replace(centred, table=table, deviation=deviation, **changes)


def _in_blocks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and the products about them, in one pass and without a centred copy.

    Each block is centred by itself, and their means count as rows (Chan, Golub and LeVeque 1983).
    """
    rows, columns = values.shape
    memory.require(16 * budget() * columns**2 * values.itemsize)
    stride, total = (
        max(BLOCK_VALUES // columns, 4 * columns),
        np.zeros((columns,) * 2, values.dtype),
    )
    blocks = [values[begin : begin + stride] for begin in range(0, rows, stride)]
    sizes, means = np.array(list(map(len, blocks))), np.empty((len(blocks), columns), values.dtype)

    def work(number: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            means[number] = np.ones(sizes[number]) @ blocks[number] / sizes[number]
            centred = blocks[number] - means[number]
            return centred.T @ centred.conj()

    def add(part: np.ndarray) -> bool:
        total[...] += part
        return True

    in_threads(work, range(len(blocks)), budget(), add)
    mean = sizes @ means / rows
    return mean, total + ((means - mean).T * sizes) @ (means - mean).conj()


def in_variable_order(data: Any, variables: Axis | None, count: int) -> np.ndarray:
    """New data, with labelled columns matched to the fitted ones by name."""
    values = data_array(selected(data, variables))
    if values.shape[-1] != count:
        raise ValueError(f"the data have {values.shape[-1]} variables, but the fit has {count}")
    return values


def _refuse_correlations(values: np.ndarray) -> None:
    """A correlation matrix read as raw data would give a plausible but wrong result."""
    square = values.size and values.shape[-2] == values.shape[-1] > 2
    if square and (np.diagonal(values, axis1=-2, axis2=-1).real > 0).all():
        triangle = np.isnan(values) | np.isnan(values.mT)
        if (np.isclose(values, values.mT, atol=0) | triangle).all():
            raise ValueError(
                "the data are a symmetric matrix, not rows of observations; "
                "factor analysis takes correlations or covariances as corr (--corr)"
            )
