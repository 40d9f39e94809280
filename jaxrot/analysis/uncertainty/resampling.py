"""The bootstrap and the jackknife: resample, refit in batches, and align."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxrot.analysis.alignment.draws import align
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty, summarise
from jaxrot.rotation.arguments import fraction, whole_number
from jaxrot.runtime import memory
from jaxrot.runtime.progress import progress_bar
from jaxrot.runtime.threads import budget, in_threads
from jaxrot.status import RotationWarning
from jaxrot.tuning import RESAMPLING_PIECE


def bootstrap(
    fit: Any, data: Centred, replicates: int, level: float, seed: int, progress: bool
) -> Uncertainty:
    replicates, seed = whole_number(replicates, "replicates", 2), whole_number(seed, "seed", 0)

    def repeats(replicate: int) -> np.ndarray:
        # A stream for each replicate, so that the result does not depend on the pieces.
        rows = data.sample.rows
        drawn = np.random.default_rng([seed, replicate]).integers(rows, size=rows)
        return np.bincount(drawn, minlength=rows)

    tails = [(1 - fraction(level, "level")) / 2, (1 + level) / 2]
    draws, counts = _replicate(fit, data, repeats, replicates, progress)
    limits = [
        Estimates(*pair)
        for pair in zip(*(np.quantile(each, tails, axis=0) for each in draws), strict=True)
    ]
    errors = Estimates(*(each.std(axis=0, ddof=1) for each in draws))
    return summarise(fit, errors, level, "bootstrap", limits, **counts)


def jackknife(fit: Any, data: Centred, level: float, progress: bool) -> Uncertainty:
    level, everyone = fraction(level, "level"), np.arange(data.sample.rows)
    draws, counts = _replicate(
        fit, data, lambda left_out: everyone != left_out, data.sample.rows, progress
    )
    errors = Estimates(*(each.std(axis=0) * np.sqrt(data.sample.rows - 1) for each in draws))
    return summarise(fit, errors, level, "jackknife", **counts)


def _replicate(
    fit: Any, data: Centred, repeats: Callable[[int], np.ndarray], count: int, progress: bool
) -> tuple[Estimates, dict[str, Any]]:
    if np.iscomplexobj(data.values):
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
