"""The factor model of incomplete normal data, by the likelihood of all that was observed."""

from typing import NamedTuple

import numpy as np

from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.correlations.incomplete import Gaps, Normal, standardised
from jaxrot.analysis.factors.extraction import Extraction, consistent, extract, heywood_cases
from jaxrot.analysis.factors.goodness import Test
from jaxrot.analysis.factors.tangent import implied, turning
from jaxrot.runtime import memory

_SHORT = 1e-5


class Incomplete(NamedTuple):
    """Beside the extraction, whose variables have the variances that the model gives them."""

    mean: np.ndarray
    deviation: np.ndarray
    deviance: np.ndarray  # for a row, on the scale of `Gaps`


def fit_incomplete(evidence: Evidence, start: Extraction, valid: np.ndarray) -> Incomplete:
    """Improves `start`, a fit to the saturated correlations, in place."""
    assert evidence.centred is not None
    centred = evidence.centred
    found = Incomplete(centred.mean.copy(), centred.spread, np.full(valid.shape, np.nan))
    for index in np.ndindex(valid.shape):
        if valid[index]:
            own = Extraction(*(field[index][None] for field in start))
            own, model, found.deviance[index] = _fit(Gaps(centred.member(index)), own)
            for field, part in zip(start, own, strict=True):
                field[index] = part[0]
            found.mean[index] += model.mean * found.deviation[index]
            found.deviation[index] *= np.sqrt(np.diagonal(model.covariance))
    return found


def _fit(gaps: Gaps, latest: Extraction) -> tuple[Extraction, Normal, float]:
    size, factors = latest.loadings.shape[1:]
    model = Normal(np.zeros(size), implied(latest.loadings[0], latest.uniquenesses[0]))

    def step(moments: Normal) -> Normal:
        nonlocal latest
        matrix, deviation = standardised(moments.covariance)
        latest = extract(matrix[None], factors, True, latest.uniquenesses)
        fitted = implied(latest.loadings[0], latest.uniquenesses[0])
        return Normal(moments.mean, fitted * np.outer(deviation, deviation))

    while True:
        (moments, deviance), converged = gaps.maximise(model, step)
        model = step(moments)
        rival = extract(matrix := standardised(moments.covariance)[0][None], factors, True)
        if not (converged and rival.converged[0] and rival.misfit[0] < latest.misfit[0] - 1e-6):
            latest = consistent(matrix, latest, True)
            return latest._replace(converged=latest.converged & converged), model, deviance
        latest = rival
        model = step(moments)


def incomplete_test(evidence: Evidence, deviance: float) -> Test:
    """Against the saturated model, as lavaan's; NaN if that has no maximum."""
    assert evidence.centred is not None
    gaps = Gaps(evidence.centred)
    saturated, present = gaps.saturated(), (~gaps.absent).astype(float)
    least, independent = (
        saturated.deviance if saturated else np.nan,
        gaps.weights @ present.sum(axis=1) / gaps.size,
    )
    own, baseline = (np.maximum(each - least, 0) for each in (deviance, independent))
    return Test(gaps.size * own, gaps.size * baseline, gaps.size, own)


def incomplete_covariance(
    gaps: Gaps, mean: np.ndarray, loadings: np.ndarray, own: np.ndarray, robust: bool
) -> np.ndarray:
    """Of the loadings and uniquenesses, on the scale of `gaps`.

    The information is the observed one, which holds also where other answers predict the gaps.
    """
    size, point = len(own), np.concatenate([loadings.ravel(), own, mean])
    memory.require(40 * len(point) * max(len(point), robust * len(gaps.standard)))

    def slopes(point: np.ndarray) -> np.ndarray:
        there = point[: loadings.size].reshape(loadings.shape)
        model = Normal(point[-size:], implied(there, point[loadings.size : -size]))
        moments, precision = gaps.expect(model).moments, np.linalg.inv(model.covariance)
        shift = moments.mean - model.mean
        pull = precision @ (moments.covariance + np.outer(shift, shift)) @ precision - precision
        return gaps.size * np.r_[(pull @ there).ravel(), np.diagonal(pull) / 2, precision @ shift]

    here = slopes(point)
    information = np.array([here - slopes(point + each) for each in _SHORT * np.eye(len(point))])
    information = (information + information.T) / (2 * _SHORT)
    information[: loadings.size, : loadings.size] += gaps.size * turning(loadings)
    free = np.full(len(point), True)
    free[loadings.size : -size] = ~heywood_cases(own / (own + np.vecdot(loadings, loadings)))
    covariance = np.zeros_like(information)
    covariance[np.ix_(free, free)] = np.linalg.inv(information[np.ix_(free, free)])
    if robust:
        moves = _row_slopes(gaps, mean, loadings, own) @ covariance
        covariance = (moves.T * gaps.weights) @ moves
    return covariance[:-size, :-size]


def _row_slopes(gaps: Gaps, mean: np.ndarray, loadings: np.ndarray, own: np.ndarray) -> np.ndarray:
    precision, rows = np.linalg.inv(implied(loadings, own)), gaps.standard - mean
    rows[gaps.holed], spreads = gaps.filled(mean, precision)
    pulls, weights = rows @ precision, precision @ loadings
    of_loadings = pulls[:, :, None] * (pulls @ loadings)[:, None, :] - weights
    of_own = pulls**2 - np.diagonal(precision)
    for (members, patterns, which), spread in zip(gaps.groups, spreads, strict=True):
        lost = spread @ precision[patterns]
        of_loadings[gaps.holed[members]] += (lost.mT @ weights[patterns])[which]
        of_own[gaps.holed[members]] += np.sum(lost * precision[patterns], axis=1)[which]
    return np.hstack([of_loadings.reshape(len(rows), -1), of_own / 2, pulls])
