"""The principal axes of a table that has no matrix of pairs: a field with gaps, or a lazy one.

Gaps are filled from the components, shrunk as far as the noise warrants, until those settle (Josse
and Husson 2012). The arithmetic is the same for NumPy's arrays and for dask's.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from jaxrot.analysis.correlations.matrices import require_variation
from jaxrot.analysis.correlations.moments import Sample
from jaxrot.analysis.decomposition import lazy
from jaxrot.analysis.decomposition.spectrum import Spectrum, Wanted, leading, unit_columns
from jaxrot.labels import Axis
from jaxrot.runtime import memory
from jaxrot.runtime.threads import give_up_if_unwanted
from jaxrot.status import FitWarning

_SETTLED, _MOST_ROUNDS = 1e-5, 200


class Margins(NamedTuple):
    """Of each column; a masked one has fewer than two values."""

    counts: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    in_rows: np.ndarray  # the number of values in each row


def margins(values: Any, center: bool) -> Margins:
    """In one pass. The sums are taken about the first row, so that a large mean costs no digits."""
    origin = np.nan_to_num(lazy.computed(values[0])[0]) * center
    present = ~np.isnan(values)
    shifted = np.where(present, values - origin, 0)
    with np.errstate(all="ignore"):
        counts, in_rows, sums, squares = lazy.computed(
            present.sum(axis=0),
            present.sum(axis=1),
            shifted.sum(axis=0),
            (abs(shifted) ** 2).sum(axis=0),
        )
        if not np.isfinite(sums).all():
            raise ValueError("the data must be finite or NaN, but hold infinity")
        offset = sums / np.maximum(counts, 1) * center
        scatter = squares - counts * np.abs(offset) ** 2
        deviation = np.sqrt(np.where(scatter > 1e-13 * squares, scatter, 0) / (counts - 1))
    return Margins(counts, origin + offset, deviation, in_rows)


def by_filling(values: Any, known: Margins, variables: Axis | None, wanted: Wanted) -> Spectrum:
    """The masked columns take part as zeros, which spares a lazy table a change of chunks."""
    kept, used = known.counts > 1, known.in_rows > 0
    mean, deviation = known.mean[kept], known.deviation[kept]
    rows, columns = int(used.sum()), int(kept.sum())
    require_variation(deviation, variables, excused=not wanted.standardize)
    count, scale, factors = (
        wanted.among(rows, columns),
        wanted.scale(deviation),
        np.zeros(len(kept)),
    )
    factors[kept], holes = 1 / scale, int(np.sum(rows - known.counts[kept]))
    if not lazy.is_lazy(values):
        memory.require(4 * values.nbytes)
    absent, inside = np.isnan(values), used[:, None]
    table = observed = np.where(absent, 0, (values - known.mean) * factors)
    sums, shift = np.zeros(len(kept)), np.zeros(len(kept))
    sums[kept] = (deviation / scale) ** 2 * (known.counts[kept] - 1)  # of each column's squares
    vectors, before, share = None, np.zeros(count), holes / (rows * columns)
    # What the fill may still be off by. A weaker component could be that error, and would keep it.
    doubt = share * sums.sum()
    for _ in range(_MOST_ROUNDS):
        give_up_if_unwanted()
        squares, vectors, left, right = _singular(table, count, vectors)
        settled = np.abs(squares - before) <= _SETTLED * squares + 1e-15 * sums.sum()
        if not holes or settled.all() and doubt <= max(squares[-1], 1e-15 * sums.sum()):
            break
        own, before = squares[: wanted.components], squares
        own, doubt = own[own >= min(doubt, own[0])], doubt * np.clip(share**0.5, 0.1, 0.9)
        noise = max(sums.sum() - own.sum(), 0) / max(min(rows - 1, columns) - len(own), 1)
        noise /= 1 - share  # filled cells have no residuals
        shrunk = np.sqrt(own) * np.maximum(1 - noise / np.maximum(own, 1e-300), 0)
        expected = lazy.outer(left[:, : len(own)] * shrunk, right[:, : len(own)], values) + shift
        table = np.where(absent & inside, expected, observed)
        shift, sums = lazy.computed(table.sum(axis=0), (abs(table) ** 2).sum(axis=0))
        shift = shift / rows * wanted.center
        table, sums = np.where(inside, table - shift, 0), sums - rows * np.abs(shift) ** 2
    else:
        message = (
            "the filled gaps have not settled; keep fewer components, or drop sparse variables"
        )
        warnings.warn(message, FitWarning, stacklevel=5)
    incomplete = int(np.sum(known.in_rows < columns))
    sample = Sample(
        len(used), np.int64(rows), holes + np.sum(~used) * columns, incomplete, "filled"
    )
    units = np.where(np.isfinite(scale), scale, 0)
    mean, deviation = mean + units * shift[kept], units * np.sqrt(sums[kept].clip(0) / (rows - 1))
    return Spectrum(squares / (rows - 1), right[kept], mean, deviation, scale, sample, variables)


def _singular(table: Any, count: int, guess: Any) -> tuple[np.ndarray, ...]:
    """Squared singular values, the vectors of the shorter side, and U and V of `U S V.T`."""
    wide = table.shape[0] < table.shape[1]
    short = table if wide else table.T
    if lazy.has_whole_columns(short):
        squares, vectors = leading(lazy.computed(short @ short.conj().T)[0], count, np.True_)
    else:
        squares, vectors = lazy.block_lanczos(short, count, guess)
    squares = np.maximum(squares, 0)
    others = np.nan_to_num(unit_columns(lazy.times(short.T, vectors.conj())))
    return squares, vectors, *((vectors, others) if wide else (others, vectors))
