"""Errors of a rotated fit, from the large-sample distribution of its unrotated estimates."""

from typing import Any

import numpy as np

from jaxrot.analysis.alignment.draws import align
from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty, normal_limits, summarise
from jaxrot.analysis.uncertainty.rotating import Rotator
from jaxrot.analysis.uncertainty.statistics import Spread
from jaxrot.names import look_up
from jaxrot.rotation.arguments import fraction, whole_number
from jaxrot.runtime import memory

_METHODS = {name: name for name in ("auto", "delta", "draws")}
_PIECE = 2_000_000  # entries of covariance matrices
_TRIALS = 16
# The errors by which the derivative may miss the trials. Up to here its intervals cover as well as
# those from draws; beyond 1.5 they fall short.
_MOST_BENT = 1.2


def standard_errors(
    fit: Any, level: float, method: str, robust: bool, draws: int, seed: int
) -> Uncertainty:
    level, method = fraction(level, "level"), look_up("method", method, _METHODS)
    draws, seed = whole_number(draws, "draws", 2), whole_number(seed, "seed", 0)
    batch, (size, factors) = np.shape(fit.status), fit.loadings.shape[-2:]
    if not batch and not fit.converged:
        raise ValueError(f"the fit has no standard errors, since {fit.message}")
    rotator, entries = Rotator(fit), (size * factors + size) ** 2
    memory.require(64 * entries + 48 * draws * size * factors, "; use the bootstrap")
    # Each holds the loadings with phi beneath them.
    errors, limits = (
        np.full((*more, np.size(fit.status), size + factors, factors), np.nan)
        for more in ((), (2,))
    )
    sound, drawn, failed = np.flatnonzero(fit.converged), [], 0
    for which in np.array_split(sound, max(min(len(sound) * entries // _PIECE, len(sound)), 1)):
        if not len(which):
            continue
        places = [tuple(map(int, np.unravel_index(each, batch))) for each in which]
        roots = _roots(np.array([fit.sampling.covariance(each, robust) for each in places]))
        trusted = np.full(len(which), method != "draws")
        if method == "auto":
            trusted &= ~rotator.has_rivals[which]
        if trusted.any():
            slopes = rotator.slopes(which) @ roots
            errors[which] = np.linalg.norm(slopes, axis=-1).reshape(len(which), -1, factors)
            if method == "auto":
                trusted &= _is_straight(rotator, which, roots, slopes)
        for place, root in zip(which[~trusted], roots[~trusted], strict=True):
            normal = np.random.default_rng(seed).normal(size=(draws, len(root)))
            found = _aligned(rotator, place, normal @ root.T)
            drawn.append(place)
            failed += draws - len(found)
            errors[place] = found.std(axis=0, ddof=1) if len(found) > draws / 2 else np.nan
            if len(found) > draws / 2:
                limits[:, place] = np.quantile(found, [(1 - level) / 2, (1 + level) / 2], axis=0)
    if not batch and np.isnan(errors).any():
        raise ValueError(
            "most draws could not be rotated; use the bootstrap, or fewer factors"
            if drawn
            else "the optimum is at a kink, and has no derivative; use method='draws'"
        )

    def parts(stack: np.ndarray) -> Estimates:
        return Estimates(*np.split(stack.reshape(*batch, -1, factors), [size], axis=-2))

    for end, plain in zip(limits, normal_limits(fit, parts(errors), Spread(level)), strict=True):
        undrawn = ~np.isin(np.arange(len(end)), drawn)
        end[undrawn] = np.concatenate(plain, axis=-2).reshape(end.shape)[undrawn]
    names = ["delta method"] * (len(drawn) < max(len(sound), 1)) + ["rotation of draws"] * bool(
        drawn
    )
    ends = list(map(parts, limits))
    return summarise(fit, parts(errors), level, " or the ".join(names), ends, n_failed=failed)


def _roots(covariances: np.ndarray) -> np.ndarray:
    """Symmetric for the correlations, so that draws do not depend on units or on LAPACK's signs."""
    scale = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 1e-300))[..., None]
    values, vectors = np.linalg.eigh(covariances / scale / scale.mT)
    return scale * (vectors * np.sqrt(np.maximum(values, 0))[:, None, :]) @ vectors.mT


def _is_straight(rotator: Rotator, which: np.ndarray, roots: np.ndarray, slopes: np.ndarray) -> Any:
    """Whether the derivative foretells where a few draws are rotated to."""
    trials = np.random.default_rng(0).normal(size=(_TRIALS, roots.shape[-1]))
    moved = rotator.followed(which, trials @ roots.mT)
    missed = np.sqrt(np.mean((moved - trials @ slopes.mT) ** 2, axis=1))
    errors = np.linalg.norm(slopes, axis=-1)
    # A loading that the criterion pins near zero is judged by the others' errors.
    errors = np.maximum(errors, errors.mean(axis=1, keepdims=True) / 2)
    return (missed <= _MOST_BENT * errors).all(axis=1)


def _aligned(rotator: Rotator, place: int, changes: np.ndarray) -> np.ndarray:
    result = rotator.searched(place, changes)
    kept = np.asarray(result.converged)
    aligned = align(result.loadings[kept], rotator.shown[place], phi=result.phi[kept])
    return np.concatenate([np.asarray(aligned.loadings), np.asarray(aligned.phi)], axis=1)
