"""Unrotated factors of correlation matrices, by Newton's method on the uniquenesses.

For given uniquenesses the best loadings are eigenvectors, and the misfit is a function of the
remaining eigenvalues (Jöreskog 1967). Its Hessian is known in closed form (Jennrich and
Robinson 1969). Everything works on a stack, in NumPy: the cost is LAPACK's either way, and
nothing needs compiling.
"""

from typing import NamedTuple

import numpy as np

from jaxrot.analysis.factors.bounded import bounded_loadings, shortened
from jaxrot.analysis.factors.tangent import implied
from jaxrot.runtime.threads import budget, in_threads
from jaxrot.tuning import EXTRACTION_PIECE

LEAST_UNIQUENESS = 0.005  # as in R's factanal
_CLEAR_RATIO, _CLEAR_LEAD = 1.6, 0.35
_ROUND, _MOST_ROUNDS = 8, 6
_MOST_WORK = 20_000_000  # in all rounds, for one step of one start


class _Effort(NamedTuple):
    trials: int
    tolerance: float


_FULL, _ROUGH = _Effort(500, 1e-8), _Effort(35, 1e-3)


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


def extract(
    correlations: np.ndarray,
    factors: int,
    likelihood: bool,
    start: np.ndarray | None = None,
    search: bool = True,
) -> Extraction:
    """By maximum likelihood, or else by least squares. The matrices must be finite.

    From uniquenesses to `start` at, or without a `search`, the minimum may be a local one, and
    Heywood cases are left as they are.
    """
    if start is not None or not search:
        first = _usual_start(correlations, factors) if start is None else start
        return _minimise(correlations, first, factors, likelihood)
    count, size = correlations.shape[:2]
    whole = Extraction(
        np.empty((count, size, factors)),
        np.empty((count, size)),
        np.empty(count),
        np.empty(count, bool),
    )
    stride = max(EXTRACTION_PIECE // size**2, 1)

    def work(begin: int) -> None:
        some = correlations[begin : begin + stride]
        piece = consistent(some, _best_of_starts(some, factors, likelihood), likelihood)
        for field, part in zip(whole, piece, strict=True):
            field[begin : begin + stride] = part

    in_threads(work, range(0, count, stride), budget())
    return whole


def _usual_start(correlations: np.ndarray, factors: int) -> np.ndarray:
    size = correlations.shape[-1]
    inflation = np.diagonal(np.linalg.inv(correlations + 1e-10 * np.eye(size)), axis1=1, axis2=2)
    return np.clip((1 - factors / size / 2) / np.maximum(inflation, 1), LEAST_UNIQUENESS, 1)


def _best_of_starts(correlations: np.ndarray, factors: int, likelihood: bool) -> Extraction:
    """Further starts go to the fits that may have rivals, for as long as they find other minima."""
    usual = _usual_start(correlations, factors)
    best = _minimise(correlations, usual, factors, likelihood)
    clear = best.converged & ~heywood_cases(best.uniquenesses).any(axis=1)
    clear &= _stands_out(correlations, usual, factors)
    doubtful = np.flatnonzero(~clear & (best.misfit > 1e-12))
    varied = np.full(len(best.misfit), False)
    affordable = _MOST_WORK // (usual.shape[1] ** 3 * (factors + 10))
    for number in range(min(max(affordable, 1), _MOST_ROUNDS)):
        if not len(doubtful):
            break
        left = correlations[doubtful] - implied(best.loadings[doubtful, :, :-1], usual[doubtful])
        starts = _rival_starts(left, usual[doubtful], number * _ROUND + np.arange(_ROUND))
        ends, misfits = _rough_minima(correlations[doubtful], starts, factors, likelihood)
        gains = best.misfit[doubtful] / np.maximum(misfits, 1e-300) - 1
        varied[doubtful] |= np.abs(gains).max(axis=0) > 1e-3
        promising = np.flatnonzero((gains.max(axis=0) > 1e-9) | ~best.converged[doubtful])
        which, start = doubtful[promising], ends[gains.argmax(axis=0)[promising], promising]
        other = _minimise(correlations[which], start, factors, likelihood)
        better = other.converged & (other.misfit < best.misfit[which] + 1e-9)
        for field, part in zip(best, other, strict=True):
            field[which[better]] = part[better]
        doubtful = doubtful[varied[doubtful]]
    return best


def _stands_out(correlations: np.ndarray, start: np.ndarray, factors: int) -> np.ndarray:
    """Whether the weakest factor is clearly stronger than the next, so that it has no rival.

    At a minimum a factor that has nearly taken up one variable seems strong; at the start, not.
    """
    values = np.linalg.eigvalsh(correlations / np.sqrt(start[:, :, None] * start[:, None, :])) - 1
    weakest, following = values[:, -factors], values[:, -min(factors + 1, values.shape[1])]
    return weakest > np.maximum(_CLEAR_RATIO * following, following + _CLEAR_LEAD)


def _rival_starts(residuals: np.ndarray, usual: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each gives a variable a factor of its own, as most rivals do, and later two.

    Those come first that correlate most once the stronger factors are taken out.
    """
    count, size = usual.shape
    gains = np.vecdot(residuals**2 * (1 - np.eye(size)), 1 / usual[:, None]) / usual
    order, starts = np.argsort(-gains, axis=1), np.tile(usual, (len(turns), 1, 1))
    for start, turn in zip(starts, turns, strict=True):
        for rank in (turn, turn + turn // size):
            start[np.arange(count), order[:, rank % size]] = LEAST_UNIQUENESS
    return starts


def _rough_minima(
    correlations: np.ndarray, starts: np.ndarray, factors: int, likelihood: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The uniquenesses and the misfit, for each start and matrix."""
    # Together, since on a few small matrices NumPy's calls cost more than their work.
    together, ends = max(EXTRACTION_PIECE // correlations.size, 1), []
    for some in np.split(starts, range(together, len(starts), together)):
        copies = np.tile(correlations, (len(some), 1, 1))
        ends.append(_minimise(copies, np.concatenate(some), factors, likelihood, _ROUGH)[1:3])
    own, misfits = map(np.concatenate, zip(*ends, strict=True))
    return own.reshape(starts.shape), misfits.reshape(starts.shape[:2])


def consistent(correlations: np.ndarray, found: Extraction, likelihood: bool) -> Extraction:
    """In a Heywood case too, communality and uniqueness add up to one."""
    cases = np.flatnonzero(heywood_cases(found.uniquenesses).any(axis=1))
    if len(cases) and likelihood:  # they miss it by very little
        own = found.loadings[cases]
        wanted = np.where(heywood_cases(found.uniquenesses[cases]), 1 - LEAST_UNIQUENESS, np.inf)
        found.loadings[cases] = shortened(own, wanted[..., None])
    elif len(cases):
        own = bounded_loadings(correlations[cases], found.loadings[cases], 1 - LEAST_UNIQUENESS)
        found.loadings[cases], found.uniquenesses[cases] = own, 1 - np.vecdot(own, own)
    return found


def heywood_cases(uniquenesses: np.ndarray) -> np.ndarray:
    return uniquenesses <= LEAST_UNIQUENESS * (1 + 1e-9)


def _minimise(
    correlations: np.ndarray,
    start: np.ndarray,
    factors: int,
    likelihood: bool,
    effort: _Effort = _FULL,
) -> Extraction:
    """The likelihood is minimised over log uniquenesses, least squares over the uniquenesses."""
    floor = np.log(LEAST_UNIQUENESS) if likelihood else LEAST_UNIQUENESS
    point = np.log(start) if likelihood else start.copy()
    here = _spectrum(correlations, point, factors, likelihood)
    direction, converged = np.zeros_like(point), np.zeros(len(point), bool)
    active = moved = np.arange(len(point))
    for _ in range(effort.trials):
        spectrum = _Spectrum(*(field[moved] for field in here))
        direction[moved], converged[moved] = _newton_step(
            spectrum, point[moved] <= floor, factors, likelihood, effort.tolerance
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
    here: _Spectrum, at_floor: np.ndarray, factors: int, likelihood: bool, tolerance: float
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
    step, near = np.zeros_like(downhill), (steepness < 0.2) & (steepness > tolerance)
    if near.any():
        spectrum = _Spectrum(*(field[near] for field in here))
        step[near] = solve(_hessian(spectrum, residual[near], factors, likelihood), near)
    scoring = ~((step * downhill).sum(axis=1) > 0) & (steepness > tolerance)
    step[scoring] = solve(residual[scoring] ** 2, scoring)
    longest = np.abs(step).max(axis=1, keepdims=True, initial=0)
    return step / np.maximum(longest / (1.5 if likelihood else 0.3), 1), steepness <= tolerance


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
