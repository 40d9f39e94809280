"""Unrotated factors of correlation matrices, by Newton's method on the uniquenesses.

For given uniquenesses the best loadings are eigenvectors, and the misfit is a function of the
remaining eigenvalues (Jöreskog 1967). Its Hessian is known in closed form (Jennrich and
Robinson 1969). Everything works on a stack, in NumPy: the cost is LAPACK's either way, and
nothing needs compiling.
"""

from typing import NamedTuple

import numpy as np

from jaxrot.runtime.threads import budget, in_threads
from jaxrot.tuning import EXTRACTION_PIECE

LEAST_UNIQUENESS = 0.005  # as in R's factanal
_MOST_TRIALS, _TOLERANCE, _RETRIES = 500, 1e-8, 5


class Extraction(NamedTuple):
    loadings: np.ndarray
    uniquenesses: np.ndarray
    misfit: np.ndarray
    converged: np.ndarray


class _Spectrum(NamedTuple):
    """Eigenvalues run downwards. `excess` is what each leaves unexplained, zero for a factor."""

    values: np.ndarray
    vectors: np.ndarray
    common: np.ndarray  # which belong to factors
    excess: np.ndarray
    misfit: np.ndarray


def extract(correlations: np.ndarray, factors: int, likelihood: bool) -> Extraction:
    """By maximum likelihood, or else by least squares. The matrices must be finite."""
    count, size = correlations.shape[:2]
    whole = Extraction(
        np.empty((count, size, factors)),
        np.empty((count, size)),
        np.empty(count),
        np.empty(count, bool),
    )
    stride = max(EXTRACTION_PIECE // size**2, 1)

    def work(begin: int) -> None:
        piece = _best_of_starts(correlations[begin : begin + stride], factors, likelihood)
        for field, part in zip(whole, piece, strict=True):
            field[begin : begin + stride] = part

    in_threads(work, range(0, count, stride), budget())
    return whole


def _best_of_starts(correlations: np.ndarray, factors: int, likelihood: bool) -> Extraction:
    """Local minima go with Heywood cases, so only those get further starts."""
    size = correlations.shape[-1]
    inflation = np.diagonal(np.linalg.inv(correlations + 1e-10 * np.eye(size)), axis1=1, axis2=2)
    first = np.clip((1 - factors / size / 2) / np.maximum(inflation, 1), LEAST_UNIQUENESS, 1)
    best = _minimise(correlations, first, factors, likelihood)
    doubtful = np.flatnonzero(~best.converged | heywood_cases(best.uniquenesses).any(axis=1))
    if len(doubtful):
        # Together, since on a few small matrices NumPy's calls cost more than their work.
        starts = np.random.default_rng(0).uniform(0.1, 0.9, (_RETRIES, size))
        together = max(EXTRACTION_PIECE // (len(doubtful) * size**2), 1)
        others: list[Extraction] = []
        for some in np.split(starts, range(together, _RETRIES, together)):
            given = (
                np.tile(correlations[doubtful], (len(some), 1, 1)),
                some.repeat(len(doubtful), 0),
            )
            fields = _minimise(*given, factors, likelihood)
            others += map(Extraction, *(np.split(field, len(some)) for field in fields))
        for other in others:
            needed = np.where(best.converged[doubtful], -1e-9, 1e-9)
            better = other.converged & (other.misfit < best.misfit[doubtful] + needed)
            for field, part in zip(best, other, strict=True):
                field[doubtful[better]] = part[better]
    return best


def heywood_cases(uniquenesses: np.ndarray) -> np.ndarray:
    return uniquenesses <= LEAST_UNIQUENESS * (1 + 1e-9)


def _minimise(
    correlations: np.ndarray, start: np.ndarray, factors: int, likelihood: bool
) -> Extraction:
    """The likelihood is minimised over log uniquenesses, least squares over the uniquenesses."""
    floor = np.log(LEAST_UNIQUENESS) if likelihood else LEAST_UNIQUENESS
    point = np.log(start) if likelihood else start.copy()
    here = _spectrum(correlations, point, factors, likelihood)
    direction, converged = np.zeros_like(point), np.zeros(len(point), bool)
    active = moved = np.arange(len(point))
    for _ in range(_MOST_TRIALS):
        spectrum = _Spectrum(*(field[moved] for field in here))
        direction[moved], converged[moved] = _newton_step(
            spectrum, point[moved] <= floor, factors, likelihood
        )
        active = active[~converged[active]]
        if not len(active):
            break
        trial = np.maximum(point[active] + direction[active], floor)
        there = _spectrum(correlations[active], trial, factors, likelihood)
        better = there.misfit <= here.misfit[active] + 1e-13 * (1 + here.misfit[active])
        moved = active[better]
        for field, part in zip((point, *here), (trial, *there), strict=True):
            field[moved] = part[better]
        direction[active[~better]] /= 3

    uniquenesses = np.exp(point) if likelihood else point
    lengths = np.sqrt(np.maximum(here.values[:, None, :factors] - likelihood, 0))
    loadings = here.vectors[..., :factors] * lengths
    loadings *= np.sqrt(uniquenesses)[..., None] if likelihood else 1
    return Extraction(loadings, uniquenesses, here.misfit, converged)


def _spectrum(
    correlations: np.ndarray, point: np.ndarray, factors: int, likelihood: bool
) -> _Spectrum:
    if likelihood:
        scale = np.exp(-point / 2)
        reduced = correlations * scale[:, :, None] * scale[:, None, :]
    else:
        reduced = correlations - point[:, :, None] * np.eye(point.shape[1])
    values, vectors = (np.ascontiguousarray(part[..., ::-1]) for part in np.linalg.eigh(reduced))
    common = (np.arange(point.shape[1]) < factors) & (values > likelihood)
    excess = np.where(common, 0, values - likelihood)
    terms = excess - np.log1p(np.maximum(excess, 1e-15 - 1)) if likelihood else excess**2 / 2
    return _Spectrum(values, vectors, common, excess, terms.sum(axis=1))


def _newton_step(
    here: _Spectrum, at_floor: np.ndarray, factors: int, likelihood: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The step, and whether none is needed."""
    downhill = (here.vectors**2 @ here.excess[..., None])[..., 0]
    free = ~(at_floor & (downhill < 0))
    downhill = downhill * free
    steepness = np.abs(downhill).max(axis=1, initial=0)
    size = downhill.shape[1]

    def solve(hessians: np.ndarray, which: np.ndarray) -> np.ndarray:
        both = free[which, :, None] & free[which, None, :]
        damped = np.where(both, hessians, np.eye(size)) + 1e-12 * np.eye(size)
        return np.linalg.solve(damped, downhill[which, :, None])[..., 0]

    # Fisher scoring always leads downhill; the exact Hessian converges faster once it is near.
    leading = here.vectors[..., :factors] * here.common[:, None, :factors]
    residual = np.eye(size) - leading @ leading.mT
    step, near = np.zeros_like(downhill), (steepness < 0.2) & (steepness > _TOLERANCE)
    if near.any():
        spectrum = _Spectrum(*(field[near] for field in here))
        step[near] = solve(_hessian(spectrum, residual[near], factors, likelihood), near)
    scoring = ~((step * downhill).sum(axis=1) > 0) & (steepness > _TOLERANCE)
    step[scoring] = solve(residual[scoring] ** 2, scoring)
    longest = np.abs(step).max(axis=1, keepdims=True, initial=0)
    return step / np.maximum(longest / (1.5 if likelihood else 0.3), 1), steepness <= _TOLERANCE


def _hessian(here: _Spectrum, residual: np.ndarray, factors: int, likelihood: bool) -> np.ndarray:
    values, vectors = here.values, here.vectors

    def weighted(weights: np.ndarray) -> np.ndarray:
        return (vectors * weights[:, None, :]) @ vectors.mT

    hessian = residual * (weighted(values * ~here.common) if likelihood else residual)
    for factor in range(factors):
        value, vector = values[:, factor, None], vectors[:, :, factor]
        pull = here.excess * (values + value if likelihood else 2) * here.common[:, factor, None]
        hessian += (
            weighted(pull / np.minimum(values - value, -1e-12))
            * vector[:, :, None]
            * vector[:, None, :]
        )
    return hessian
