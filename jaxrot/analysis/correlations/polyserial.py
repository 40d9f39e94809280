"""Correlations of continuous variables with an ordinal item (Olsson, Drasgow and Dorans 1982)."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import ndtr

from jaxrot.analysis.correlations.bivariate import density, edge_ratios
from jaxrot.analysis.correlations.categories import FAR, threshold_influence
from jaxrot.analysis.correlations.roots import most_likely

_SHORT = 1e-6


@dataclass(frozen=True)
class Polyserial:
    """One item against all continuous variables, which have a row each."""

    standard: np.ndarray  # with zeros for what is missing
    weights: np.ndarray  # how often each value occurs
    codes: np.ndarray  # the item's; -1 for no answer
    thresholds: np.ndarray

    def estimate(self) -> np.ndarray:
        """NaN for a variable that shares too few rows with the item."""
        shared = self._shared

        def derivatives(places: np.ndarray, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            some = replace(self, standard=self.standard[places])
            here, beyond = (np.vecdot(some._scores(x), shared[places]) for x in (rho, rho + _SHORT))
            return here, (beyond - here) / _SHORT

        varies = [len(np.unique(self.codes[each > 0])) > 1 for each in shared]
        return most_likely(derivatives, np.where(varies, 0.0, np.nan))

    def effects(self, rho: np.ndarray) -> np.ndarray:
        """What each row adds to each correlation, linearised at `rho`; also through the margins."""
        rho, shared, standard = np.clip(rho, -0.99, 0.99), self._shared, self.standard
        scores = self._scores(rho) * shared

        def slope(**changed: np.ndarray) -> np.ndarray:
            moved = np.vecdot(replace(self, **changed)._scores(rho), shared)
            return ((moved - scores.sum(axis=1)) / _SHORT)[:, None]

        by_mean, by_scale = (
            slope(standard=standard - _SHORT),
            slope(standard=standard / (1 + _SHORT)),
        )
        total = scores + (by_mean * standard + by_scale * (standard**2 - 1) / 2) * (
            self.weights / self.weights.sum(axis=1, keepdims=True)
        )
        nudges = _SHORT * np.eye(len(self.thresholds))
        pulls = np.hstack([slope(thresholds=self.thresholds + each) for each in nudges])
        pulls *= np.where(np.abs(self.thresholds) < FAR, 1 / density(self.thresholds), 0)
        answered = self.codes >= 0
        by_cuts = threshold_influence(pulls, ndtr(self.thresholds))[:, self.codes]
        total += by_cuts * (answered / answered.sum())
        bend = (scores.sum(axis=1) - np.vecdot(self._scores(rho + _SHORT), shared)) / _SHORT
        return total / np.maximum(bend, np.vecdot(scores, scores) / 2)[:, None]

    @property
    def _shared(self) -> np.ndarray:
        return self.weights * (self.codes >= 0)

    def _scores(self, rho: np.ndarray) -> np.ndarray:
        """The derivative of each row's log-likelihood."""
        edges, rho = np.r_[-1e3, self.thresholds, 1e3], rho[:, None]
        edges = np.where(np.abs(edges) < FAR, edges, 1e3 * np.sign(edges))
        root, codes = np.sqrt(1 - rho**2), np.maximum(self.codes, 0)
        ends = edges[codes], edges[codes + 1]
        low, high = ((each - rho * self.standard) / root for each in ends)
        at_low, at_high = edge_ratios(low, high)
        pulls = [(rho * each - self.standard) / root**3 for each in ends]
        return at_high * pulls[1] - at_low * pulls[0]
