"""The bootstrap and the jackknife: resample, refit in batches, and align."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from pandas import factorize

from jaxrot.analysis.alignment.draws import align
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty, normal_limits, summarise
from jaxrot.analysis.uncertainty.statistics import Spread
from jaxrot.rotation.arguments import fraction, whole_number
from jaxrot.runtime import memory
from jaxrot.runtime.progress import progress_bar
from jaxrot.runtime.threads import budget, in_threads
from jaxrot.status import RotationWarning
from jaxrot.tuning import RESAMPLING_PIECE


def units_of(groups: Any, rows: int) -> np.ndarray:
    """For each row, the number of its group; or of its block, given their length."""
    groups = 1 if groups is None else groups
    if np.ndim(groups) == 0:
        units = np.arange(rows) // whole_number(groups, "groups, as the length of a block,", 1)
    elif np.shape(groups) != (rows,):
        raise ValueError(
            f"groups must label each of the {rows} rows, not have shape {np.shape(groups)}"
        )
    else:
        units = factorize(np.asarray(groups))[0]
    if units.min() < 0 or units.max() < 1:
        raise ValueError("groups must have at least two different labels, and none missing")
    return units


def bootstrap(
    fit: Any, data: Centred, groups: Any, replicates: int, level: float, seed: int, progress: bool
) -> Uncertainty:
    replicates, seed = whole_number(replicates, "replicates", 2), whole_number(seed, "seed", 0)
    units, spread = units_of(groups, data.sample.rows), Spread(fraction(level, "level"))
    count = int(units.max()) + 1

    def repeats(replicate: int) -> np.ndarray:
        # A stream for each replicate, so that the result does not depend on the pieces.
        drawn = np.random.default_rng([seed, replicate]).integers(count, size=count)
        return np.bincount(drawn, minlength=count)[units]

    draws, counts = _replicate(fit, data, repeats, replicates, progress)
    limits = list(
        map(
            Estimates,
            *map(spread.limits, (fit.loadings, fit.phi), draws, strict=True),
            strict=True,
        )
    )
    errors = Estimates(*map(spread.errors, draws))
    return summarise(fit, errors, level, "bootstrap", limits, spread=spread, **counts)


def jackknife(fit: Any, data: Centred, groups: Any, level: float, progress: bool) -> Uncertainty:
    units = units_of(groups, data.sample.rows)
    spread = Spread(fraction(level, "level"), int(units.max()) + 1, groups is not None)
    draws, counts = _replicate(fit, data, lambda each: units != each, spread.left_out, progress)
    errors = Estimates(*map(spread.errors, draws))
    limits = normal_limits(fit, errors, spread)
    return summarise(fit, errors, level, "jackknife", limits, spread=spread, **counts)


def _replicate(
    fit: Any, data: Centred, repeats: Callable[[int], np.ndarray], count: int, progress: bool
) -> tuple[Estimates, dict[str, Any]]:
    if np.iscomplexobj(fit.loadings):
        raise TypeError("intervals need real data")
    (size, factors), stride = (
        fit.loadings.shape,
        min(max(RESAMPLING_PIECE // data.values.size, 2), 256),
    )
    # The replicates are held several times over while they are joined, aligned and ranked.
    kept = 48 * count * factors * (size + 2 * factors)
    threads = memory.affordable(40 * stride * data.values.size, budget(), kept)
    pieces = []

    def work(begin: int) -> tuple[np.ndarray, ...]:
        chosen = np.array(
            [repeats(each) for each in range(begin, min(begin + stride, count))], float
        )
        again = fit.replicate(data.resampled(chosen))
        heywood = np.any(getattr(again, "heywood", np.zeros((len(chosen), 1))), axis=-1)
        return again.loadings, again.phi, again.converged, heywood

    with progress_bar(count, "replicates", progress) as advance:

        def keep(piece: tuple[np.ndarray, ...]) -> bool:
            pieces.append(piece)
            advance(len(piece[0]))
            return True

        keep(work(0))  # alone, since it compiles
        in_threads(work, range(stride, count, stride), threads, keep)

    loadings, phi, converged, heywood = map(np.concatenate, zip(*pieces, strict=True))
    failed = int(np.sum(~converged))
    if count - failed < 2:
        raise ValueError(f"{failed} of {count} replicates failed, which leaves no intervals")
    if failed:
        warnings.warn(
            f"{failed} of {count} replicates failed, and were left out",
            RotationWarning,
            stacklevel=4,
        )
    aligned = align(loadings[converged], np.asarray(fit.loadings), phi=phi[converged])
    counts = {"replicates": aligned, "n_failed": failed, "n_heywood": int(heywood[converged].sum())}
    return Estimates(np.asarray(aligned.loadings), np.asarray(aligned.phi)), counts
