"""Take a user's data out of its container, and choose how to decompose it."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxrot.analysis.correlations import answers, moments
from jaxrot.analysis.correlations.matrices import require_variation
from jaxrot.analysis.decomposition import lazy
from jaxrot.analysis.decomposition.filling import Margins, by_filling, margins
from jaxrot.analysis.decomposition.hilbert import conjugate_signal
from jaxrot.analysis.decomposition.sparse import checked, of_sparse
from jaxrot.analysis.decomposition.spectrum import Spectrum, Wanted, of_table
from jaxrot.labels import Labels, is_xarray, labels_of
from jaxrot.labels.grids import Grid, grid_of_data
from jaxrot.labels.layouts import Columns, Layout
from jaxrot.names import look_up
from jaxrot.rotation import arrays
from jaxrot.status import FitWarning
from jaxrot.tuning import MOST_PAIRWISE_VARIABLES, is_small_for_sparse


class Source(NamedTuple):
    """`values` still have their masked columns, but no codes."""

    values: Any
    layout: Layout
    codes: Any  # of the variables that are kept
    margins: Margins | None = None  # of a lazy table


def opened(
    data: Any, dim: Any, batch: Any, na_values: Any, wanted: Wanted, in_time: bool
) -> Source:
    layout: Layout
    if is_xarray(data):
        layout = replace(grid_of_data(data, dim, batch), in_time=in_time)
        values, names = layout.table(data)[0], layout.variables
    elif hasattr(data, "data_vars"):
        raise TypeError(
            f"choose one variable of the Dataset, as in data[{next(iter(data), 'name')!r}]"
        )
    elif dim is not None or batch is not None:
        raise TypeError(
            "dim and batch name the dimensions of a DataArray; an array has (..., n, p)"
        )
    else:
        plain = lazy.is_lazy(data) or arrays.is_sparse(data)
        values, labels = data if plain else moments.data_array(data), labels_of(data)
        answers.refuse_identifiers(values, labels)
        layout, names = Columns(np.full(values.shape[-1], True), labels.columns), labels.columns
    codes, known = answers.by_column(na_values, names, values.shape[-1]), None
    if arrays.is_sparse(values):
        if codes and any(map(len, codes.columns)):
            raise ValueError("a sparse matrix has no missing values, and takes no na_values")
        small = is_small_for_sparse(values.shape[0], values.shape[1], wanted.components)
        return Source(
            moments.data_array(checked(values)) if small else values, layout, answers.NO_CODES
        )
    if lazy.is_lazy(values):
        values = without_codes(lazy.prepared(values), codes, names)
        known = margins(values, wanted.center)
        kept = known.counts > 1
    else:
        values = moments.data_array(values)
        values = answers.decoded(values, codes, names, moments.sampling_stride(values))
        kept = _unmasked(values)
        if values.ndim > 2 and isinstance(layout, Grid):
            _warn_of_other_masks(values, kept)
    if not kept.any():
        raise ValueError("no variable has two values")
    return Source(values, layout.keeping(kept), answers.of_some(codes, kept), known)


def without_codes(values: Any, codes: Any, names: Any) -> Any:
    """For a lazy table. Undeclared codes are looked for in its first rows."""
    answers.decoded(lazy.computed(values[: max(2**22 // values.shape[1], 1)])[0], codes, names)
    if codes is None or not any(map(len, codes.columns)):
        return values
    if any(each is not codes.columns[0] for each in codes.columns):
        raise ValueError("a lazy array takes the same na_values for all columns")
    return np.where(np.isin(values, codes.columns[0]), np.nan, values)


def _unmasked(values: np.ndarray) -> np.ndarray:
    """A column without two values has a gap in its first two rows."""
    others = tuple(range(values.ndim - 2))
    masked = np.isnan(values[..., :2, :]).any(axis=-2).all(axis=others)
    if masked.any():
        masked &= (np.isnan(values).sum(axis=-2, dtype=np.int32) >= values.shape[-2] - 1).all(
            axis=others
        )
    return ~masked


def _warn_of_other_masks(values: np.ndarray, kept: np.ndarray) -> None:
    if (np.isnan(values).all(axis=-2) & kept).any():
        message = (
            "the batch's members have different masks; analyse them one by one, or mask them alike"
        )
        warnings.warn(message, FitWarning, stacklevel=4)


def weights_of(given: Any, layout: Layout) -> Any:
    if given is None:
        return 1.0
    if isinstance(layout, Grid):
        given = layout.weights(given)
    elif isinstance(given, str):
        raise ValueError(f"weights={given!r} needs a DataArray with latitudes; give the numbers")
    weights = np.asarray(arrays.numeric(given, "the weights", getattr(layout, "names", None)))
    if (
        weights.shape not in ((), layout.kept.shape, (1, len(layout.kept)))
        or weights.dtype.kind == "c"
    ):
        raise ValueError(
            f"give {len(layout.kept)} real weights, one a variable, not shape {weights.shape}"
        )
    weights = np.broadcast_to(weights.ravel(), layout.kept.shape)[layout.kept].astype(float)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("the weights must be finite and not negative, nor all zero")
    return weights


def decomposed(source: Source, wanted: Wanted, missing: str, decay: float | None) -> Spectrum:
    values, layout, _, known = source
    policy, variables = look_up("missing-value policy", missing, moments.POLICIES), layout.variables
    if decay is not None and (not isinstance(values, np.ndarray) or not wanted.center):
        raise ValueError("the Hilbert transform needs centred data, dense and in memory")
    if arrays.is_sparse(values):
        return of_sparse(values, wanted)
    if known is not None:
        if policy == "complete":
            raise ValueError("the gaps of a lazy array are filled; drop its incomplete rows first")
        return by_filling(values, known, variables, wanted)

    values = layout.narrowed(values)
    if decay is not None:
        return _of_signal(values, Labels(None, variables), wanted, decay)
    rows, columns = values.shape[-2:]
    unpaired = (
        not wanted.center
        or columns > max(rows, MOST_PAIRWISE_VARIABLES)
        or isinstance(layout, Grid)
    )
    if unpaired and policy != "complete" and values.ndim == 2 and np.isnan(values).any():
        return by_filling(values, margins(values, wanted.center), variables, wanted)
    centred = moments.centre(values, policy, Labels(None, variables))
    return of_table(centred if wanted.center else moments.about_zero(centred), wanted)


def _of_signal(values: np.ndarray, labels: Labels, wanted: Wanted, decay: float) -> Spectrum:
    """It is the real data that are standardised."""
    real = moments.centre(values, "pairwise", labels)
    require_variation(real.deviation, real.variables, excused=not wanted.standardize)
    scale = wanted.scale(real.deviation)
    with np.errstate(all="ignore"):
        signal = conjugate_signal(values - real.mean[..., None, :], decay)
        centred = moments.centre(signal, "pairwise", labels)
        found = of_table(centred, wanted._replace(standardize=False, weights=1 / scale))
    sample = real.sample._replace(n_obs=centred.sample.n_obs, policy="interpolated")
    return found._replace(mean=real.mean, scale=scale, sample=sample)
