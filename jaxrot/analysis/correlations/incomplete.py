"""Normal data with gaps: what the missing values are expected to be, and the EM algorithm."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse.csgraph import connected_components

from jaxrot.analysis.correlations.moments import Centred
from jaxrot.labels import listed
from jaxrot.runtime.threads import give_up_if_unwanted

_TOLERANCE, _MOST_ROUNDS = 1e-8, 1000


class Normal(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


class Expected(NamedTuple):
    """The moments of the whole table, and minus twice the log-likelihood of a row, on average."""

    moments: Normal
    deviance: float


class Group(NamedTuple):
    """The rows that lack the same number of values."""

    rows: np.ndarray  # among the incomplete ones
    patterns: np.ndarray  # the places that are missing
    which: np.ndarray  # the pattern of each row


class Gaps:
    """One table, standardised. Its complete rows are summed once."""

    def __init__(self, centred: Centred) -> None:
        self.standard, counted = centred.standardised()
        self.weights, self.absent = counted.max(axis=1), counted == 0
        self.size = self.weights.sum()
        lacking = self.absent.sum(axis=1) * (self.weights > 0)
        self.holed = np.flatnonzero(lacking)
        whole = self.standard * np.where(lacking, 0, self.weights)[:, None]
        self._count = self.size - self.weights[self.holed].sum()
        self._sums, self._products = whole.sum(axis=0), whole.T @ self.standard
        self.groups = []
        for count in np.unique(lacking[self.holed]):
            rows = np.flatnonzero(lacking[self.holed] == count)
            places = np.nonzero(self.absent[self.holed[rows]])[1].reshape(-1, count)
            patterns, which = np.unique(places, axis=0, return_inverse=True)
            self.groups.append(Group(rows, patterns, which.ravel()))

    def filled(
        self, mean: np.ndarray, precision: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The incomplete rows less the mean, and for each pattern the covariance of its gaps."""
        rows = np.where(self.absent[self.holed], 0, self.standard[self.holed] - mean)
        pulls, spreads = rows @ precision, []
        for members, patterns, which in self.groups:
            spreads.append(np.linalg.inv(precision[patterns[:, :, None], patterns[:, None, :]]))
            cells = members[:, None], patterns[which]
            rows[cells] = -np.vecdot(spreads[-1][which], pulls[cells][:, None, :])
        return rows, spreads

    def expect(self, model: Normal) -> Expected:
        mean, size = model.mean, len(model.mean)
        volume = 2 * np.log(np.diagonal(np.linalg.cholesky(model.covariance))).sum()
        precision, weights = np.linalg.inv(model.covariance), self.weights[self.holed]
        rows, spreads = self.filled(mean, precision)
        sums = self._sums - self._count * mean
        products = self._products - np.outer(self._sums, mean) - np.outer(mean, sums)
        products += (rows.T * weights) @ rows
        deviance = volume * self.size + np.vdot(precision, products)
        for (members, patterns, which), spread in zip(self.groups, spreads, strict=True):
            often, cells = np.bincount(which, weights[members]), patterns[:, :, None] * size
            terms = (cells + patterns[:, None, :]).ravel(), (spread * often[:, None, None]).ravel()
            products += np.bincount(*terms, size**2).reshape(size, size)
            deviance -= often @ np.linalg.slogdet(spread)[1]
        shift = (sums + weights @ rows) / self.size
        moments = Normal(mean + shift, products / self.size - np.outer(shift, shift))
        return Expected(moments, deviance / self.size)

    def maximise(self, start: Normal, fit: Callable[[Normal], Normal]) -> tuple[Expected, bool]:
        """EM with `fit` as its second step, and whether it converged. Each second round leaps
        ahead, and falls back if that is less likely (Varadhan and Roland 2008).
        """
        here = self.expect(model := start)
        for _ in range(_MOST_ROUNDS):
            give_up_if_unwanted()
            once = fit(here.moments)
            steps = [new - old for new, old in zip(once, model, strict=True)]
            after = self.expect(once)
            if max(np.abs(each).max() for each in steps) < _TOLERANCE:
                return after, True
            twice = fit(after.moments)
            bends = [new - old - step for new, old, step in zip(twice, once, steps, strict=True)]
            reach = max(np.linalg.norm(steps[1]) / (np.linalg.norm(bends[1]) + 1e-100), 1)
            parts = zip(model, steps, bends, strict=True)
            leap = Normal(*(x + 2 * reach * step + reach**2 * bend for x, step, bend in parts))
            here = self.expect(model := twice)
            with suppress(np.linalg.LinAlgError):
                landed = fit(self.expect(leap).moments)
                if (there := self.expect(landed)).deviance <= here.deviance:
                    model, here = landed, there
        return here, False

    def saturated(self, prior: float = 0.0) -> Expected | None:
        """None if the likelihood has no maximum, as when a pattern of answers has too few rows.

        `prior` imaginary rows of independent answers give it one.
        """
        size, share = self.standard.shape[1], prior / (prior + self.size)

        def fit(each: Normal) -> Normal:
            return Normal(each.mean, (1 - share) * each.covariance + share * np.eye(size))

        with suppress(np.linalg.LinAlgError):
            found, converged = self.maximise(Normal(np.zeros(size), np.eye(size)), fit)
            if (converged or prior) and np.linalg.eigvalsh(found.moments.covariance)[0] > 1e-6:
                return found
        return None


def standardised(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviation = np.sqrt(np.diagonal(covariance))
    return covariance / np.outer(deviation, deviation), deviation


def saturated_correlations(centred: Centred) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With the deviations, and the number of rows that have any answer."""
    *batch, size = centred.deviation.shape
    matrix, deviation = np.full((*batch, size, size), np.nan), centred.spread
    rows = np.full(batch, np.nan)
    for index in np.ndindex(*batch):
        if centred.valid[index] and deviation[index].all():
            gaps = Gaps(centred.member(index))
            rows[index] = gaps.size
            enough = np.min(gaps.weights @ ~gaps.absent) > size
            if found := gaps.saturated() or enough and gaps.saturated(prior=size):
                matrix[index], ratios = standardised(found.moments.covariance)
                deviation[index] *= ratios
    if not batch and np.isnan(matrix).any():
        raise ValueError(
            "the likelihood of the incomplete data has no maximum: a variable is redundant, or has "
            "too few answers for so many variables; drop it"
        )
    return matrix, deviation, rows[()]


def unseen_pairs(centred: Centred) -> Any:
    """Those that no row has. Other variables must link them, or nothing tells how they relate."""
    if centred.present is None:
        return np.False_
    unseen = centred.present.mT @ centred.present == 0
    if unseen.ndim == 2 and unseen.any():
        parts, part = connected_components(~unseen, directed=False)
        if parts > 1:
            raise ValueError(
                f"no row links {listed(centred.variables, np.flatnonzero(part == 0))} with the "
                "other variables; analyse each form by itself"
            )
    return unseen if unseen.any() else np.False_
