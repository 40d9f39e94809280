"""Factor scores: linear in continuous variables, and the most probable ones for ordinal items."""

from typing import NamedTuple

import numpy as np

from jaxrot.analysis.correlations.bivariate import edge_ratios
from jaxrot.analysis.correlations.categories import FAR, Categories
from jaxrot.runtime import memory

METHODS = {name: name for name in ("regression", "bartlett", "ten-berge", "anderson-rubin")} | {
    "tenberge": "ten-berge",
    "anderson": "anderson-rubin",
}
_SIMULATED_ROWS, _MOST_STEPS = 5000, 50
_MOST_ERROR = 3  # that gaps may add to a score, in variances of its factor


class Model(NamedTuple):
    """Of standardised variables, with any leading axes."""

    loadings: np.ndarray
    phi: np.ndarray
    uniquenesses: np.ndarray


def linear_weights(method: str, model: Model, correlations: np.ndarray) -> np.ndarray:
    weighted = model.loadings / model.uniquenesses[..., None]
    if method == "bartlett":
        return weighted @ power(model.loadings.mT @ weighted, -1)
    if method == "anderson-rubin":
        return _whitened(weighted, correlations)
    regression = power(correlations, -1) @ model.loadings @ model.phi
    return regression if method == "regression" else _ten_berge(regression, correlations, model.phi)


def unmeasured(absent: np.ndarray, model: Model) -> np.ndarray:
    """For each row and factor, whether the gaps leave Bartlett's score mostly error."""
    loadings = np.nan_to_num(model.loadings / np.sqrt(model.uniquenesses)[..., None])
    factors = loadings.shape[-1]
    memory.require(24 * absent[..., 0].size * factors**2)
    products = (loadings[..., :, None] * loadings[..., None, :]).reshape(*loadings.shape[:-1], -1)

    def errors(present: np.ndarray) -> np.ndarray:
        information = present @ products
        information = information.reshape(*information.shape[:-1], factors, factors)
        return np.linalg.diagonal(np.linalg.inv(information + 1e-9 * np.eye(factors)))

    return errors(~absent) > _MOST_ERROR + errors(np.ones((1, absent.shape[-1])))


def _whitened(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return weights @ power(weights.mT @ covariance @ weights, -0.5)


def _ten_berge(regression: np.ndarray, covariance: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """The best scores that correlate as the factors do (ten Berge et al. 1999)."""
    return _whitened(regression @ power(phi, -0.5), covariance) @ power(phi, 0.5)


def power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Of symmetric ones, without their null spaces. NaN, which would stop LAPACK, counts as 0."""
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices))
    kept = values > 1e-12 * values[..., -1:]
    return (vectors * (kept * np.where(kept, values, 1) ** exponent)[..., None, :]) @ vectors.mT


def validities(weights: np.ndarray, covariance: np.ndarray, structure: np.ndarray) -> np.ndarray:
    """The correlation of each score with its factor."""
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(np.sum(weights * (covariance @ weights), axis=-2))
        return np.sum(weights * structure, axis=-2) / spread


class OrdinalScores(NamedTuple):
    """For one fit. The other kinds of score are combinations of the most probable ones."""

    model: Model
    categories: Categories

    def scores(self, values: np.ndarray, standard: np.ndarray, method: str) -> np.ndarray:
        modes = self._modes(self.categories.nearest_codes(values), standard)
        modes[np.isnan(values).all(axis=1)] = np.nan
        return modes if method == "regression" else modes @ self._combination(method)[0]

    def determinacy(self, method: str) -> np.ndarray:
        return validities(*self._combination(method))

    def _modes(self, codes: np.ndarray, standard: np.ndarray) -> np.ndarray:
        """By Newton's method; the posterior is log-concave."""
        (loadings, phi, own), items = self.model, self.categories.items
        memory.require(100 * standard.size + 24 * len(standard) * phi.size)
        noise, prior = np.sqrt(own), np.linalg.inv(phi)
        slopes = loadings / noise[:, None]
        squares = (slopes[:, :, None] * slopes[:, None, :]).reshape(len(own), -1)
        bounds = self.categories.bounds(codes)
        low, high = (np.where(np.abs(x) < FAR, x, 50 * x) / noise[items] for x in bounds)
        modes, active = np.zeros((len(standard), len(phi))), np.arange(len(standard))
        for _ in range(_MOST_STEPS):
            expected = modes[active] @ slopes.T
            pulls = standard[active] / noise - expected
            pulls, bends = np.nan_to_num(pulls), np.isfinite(pulls).astype(float)
            below, above = low[active] - expected[:, items], high[active] - expected[:, items]
            at_low, at_high = edge_ratios(below, above)
            pulls[:, items] = at_low - at_high
            bends[:, items] = (at_low - at_high) ** 2 + above * at_high - below * at_low
            curvature = (np.clip(bends, 0, 1) @ squares).reshape(-1, *phi.shape) + prior
            uphill = pulls @ slopes - modes[active] @ prior
            step = np.linalg.solve(curvature, uphill[..., None])[..., 0]
            modes[active] += step
            if not len(active := active[np.abs(step).max(axis=1) > 1e-6]):
                break
        return modes

    def _combination(self, method: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the covariance of the modes, and theirs with the factors, by simulation."""
        (loadings, phi, own), categories = self.model, self.categories
        shape = max(_SIMULATED_ROWS, 4 * len(own)), len(phi) + len(own)
        normal = np.random.default_rng(0).normal(size=shape)
        normal = normal @ power(normal.T @ normal / len(normal), -0.5)
        factors = normal[:, : len(phi)] @ power(phi, 0.5)
        responses = factors @ loadings.T + normal[:, len(phi) :] * np.sqrt(own)
        codes = np.sum(responses[:, categories.items, None] > categories.thresholds, axis=-1)
        modes = self._modes(codes, responses)
        modes -= modes.mean(axis=0)
        covariance, cross = modes.T @ modes / len(modes), modes.T @ factors / len(modes)
        weights = np.eye(len(phi))
        if method == "bartlett":
            weights = np.linalg.pinv(cross).T @ phi
        elif method == "anderson-rubin":
            weights = _whitened(power(phi - (cross + cross.T) / 2, -1), covariance)
        elif method == "ten-berge":
            weights = _ten_berge(weights, covariance, phi)
        return weights, covariance, cross
