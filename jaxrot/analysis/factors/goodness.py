"""How well a factor model reproduces the correlations."""

import math
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, chndtr, chndtrinc, ndtri

from jaxrot.analysis.correlations.influence import Influence
from jaxrot.analysis.factors.tangent import Tangent, implied
from jaxrot.annotations import Numbers
from jaxrot.rotation.report import chance

_KEPT_NUMBERS, _FEWEST_KEPT_ROWS = 2**23, 1000  # for the variance of a scaled statistic
_TAIL = 0.05


class Fit(NamedTuple):
    """NaN where undefined: without `n_obs`, without degrees of freedom, or for singular data."""

    discrepancy: Numbers  # the maximum-likelihood fitting function
    chi_square: Numbers  # the likelihood ratio, or the statistic that is `scaled`
    degrees_of_freedom: int
    p_value: Numbers
    rmsea: Numbers
    tli: Numbers
    bic: Numbers
    rmsr: Numbers  # the root mean square of the residual correlations
    srmr: Numbers | float = np.nan  # the same, with the diagonal counted
    cfi: Numbers | float = np.nan
    rmsea_lower: Numbers | float = np.nan  # a 90% interval
    rmsea_upper: Numbers | float = np.nan
    scaled: Numbers | bool = False  # for gaps, categories or heavy tails

    def __str__(self) -> str:
        def some(*names: str) -> str:
            values = ((name.upper(), getattr(self, name)) for name in names)
            return ", ".join(f"{name} {value:.3f}" for name, value in values if np.isfinite(value))

        if np.ndim(self.rmsr):
            return repr(self)
        residual = some("srmr", "rmsr")
        if self.degrees_of_freedom <= 0:
            return f"{residual}; the model has no degrees of freedom to test"
        if math.isnan(self.chi_square):
            return f"{residual}; tests of fit need n_obs, and correlations that are definite"
        interval = f" (90%: {self.rmsea_lower:.3f} to {self.rmsea_upper:.3f})"
        return (
            f"{'Scaled chi' if self.scaled else 'Chi'}-square {self.chi_square:.2f} on "
            f"{self.degrees_of_freedom} degrees of freedom, {chance(self.p_value)}\n"
            f"RMSEA {self.rmsea:.3f}{interval * math.isfinite(self.rmsea_lower)}, "
            f"{some('cfi', 'tli')}, BIC {self.bic:.2f}, {residual}"
        )


class Test(NamedTuple):
    """The statistics of the model and of independence, and the rows that they are worth."""

    chi_square: Any
    baseline: Any
    rows: Any
    discrepancy: Any
    scaled: Any = False


def degrees_of_freedom(variables: int, factors: int) -> int:
    return ((variables - factors) ** 2 - variables - factors) // 2


def most_factors(variables: int) -> int:
    return sum(degrees_of_freedom(variables, factors) >= 0 for factors in range(1, variables))


def likelihood_ratio(
    correlations: np.ndarray, loadings: np.ndarray, own: np.ndarray, n_obs: Any, definite: Any
) -> Test:
    """With Bartlett's correction, as in psych's `fa`."""
    size, factors = loadings.shape[-2:]
    rows = np.float64(np.nan) if n_obs is None else n_obs
    with np.errstate(all="ignore"):
        independence = np.where(definite, -np.linalg.slogdet(correlations)[1], np.nan)
        # By Woodbury's identity, only a matrix of the factors' size is inverted.
        weighted = loadings / own[..., None]
        core = np.eye(factors) + loadings.mT @ weighted
        shared = np.linalg.solve(core, weighted.mT @ correlations @ weighted)
        terms = np.diagonal(correlations, axis1=-2, axis2=-1) / own + np.log(own) - 1
        discrepancy = terms.sum(axis=-1) - np.trace(shared, axis1=-2, axis2=-1)
        discrepancy = np.maximum(discrepancy + np.linalg.slogdet(core)[1] + independence, 0)
    multiplier = rows - 1 - (2 * size + 5) / 6 - 2 * factors / 3
    multiplier = np.where(multiplier > 0, multiplier, np.nan)
    return Test(multiplier * discrepancy, multiplier * independence, rows, discrepancy)


def scaled_test(
    influence: Influence, loadings: np.ndarray, own: np.ndarray, discrepancy: Any
) -> Test:
    """The weighted squared residuals, scaled and shifted to the mean and variance of a chi-square.

    The residuals are a sum over the rows. Under the model the products of different rows have a
    mean of zero, and their squares give the variance without bias (Chen and Qin 2010).
    """
    size, model = len(own), implied(loadings, own)
    degrees, pairs = degrees_of_freedom(*loadings.shape), np.triu_indices(size, 1)
    weights, rows = influence.precisions(model, own), influence.rows
    tangent, generator = Tangent(loadings, weights), np.random.default_rng(0)
    share = max(_KEPT_NUMBERS / len(pairs[0]), _FEWEST_KEPT_ROWS) / rows
    total, squares, parts = np.zeros(len(pairs[0])), 0.0, []
    for block in influence.blocks(model):
        terms = tangent.unexplained(block)[:, *pairs]
        total, squares = total + terms.sum(axis=0), squares + np.vdot(terms, terms)
        parts.append(terms[generator.random(len(terms)) < share])
    kept = np.concatenate(parts) - total / rows
    gram = kept.T @ kept if len(kept) > len(total) else kept @ kept.T
    spread = (np.vdot(gram, gram) - np.sum(np.vecdot(kept, kept) ** 2)) * (rows / len(kept)) ** 2
    scale = np.sqrt(degrees / spread) if degrees > 0 else np.nan
    squares *= 1 + loadings.shape[1] / influence.shared.mean()  # each factor takes up a row
    chi_square = np.maximum(degrees + scale * (total @ total - squares) * rows / (rows - 1), 0)

    # With so many rows, complete normal data would test the model as sharply. The indices then
    # estimate what such data would give (Savalei 2021), although squares overstate a large misfit.
    plain = np.mean((weights * influence.noise(own))[pairs])
    worth = scale * np.fmax(plain, total @ total / np.maximum(discrepancy, 1e-6))
    baseline = chi_square + len(total) - degrees - worth * np.linalg.slogdet(model)[1]
    return Test(chi_square, baseline, worth, discrepancy, True)


def indices(test: Test, residuals: np.ndarray, degrees: int, unseen: int, n_obs: Any) -> Fit:
    size, (chi_square, baseline, rows, *_) = residuals.shape[-1], test
    pairs, testable = size * (size - 1) / 2 - unseen, degrees if degrees > 0 else np.nan
    squares = np.sum(residuals[..., *np.tril_indices(size, -1)] ** 2, axis=-1)
    with np.errstate(all="ignore"):
        excess = np.maximum(chi_square - testable, 0)
        lower, upper = (
            np.sqrt(_noncentrality(chi_square, testable, tail) / (testable * rows))
            for tail in (1 - _TAIL, _TAIL)
        )
        fit = Fit(
            discrepancy=test.discrepancy,
            chi_square=chi_square,
            degrees_of_freedom=degrees,
            p_value=chdtrc(testable, chi_square),
            rmsea=np.sqrt(np.maximum(chi_square / (testable * rows) - 1 / (rows - 1), 0)),
            tli=(baseline / pairs - chi_square / testable) / (baseline / pairs - 1),
            bic=chi_square - degrees * np.log(np.nan if n_obs is None else n_obs),
            rmsr=np.sqrt(squares / pairs),
            srmr=np.sqrt(squares / (pairs + size)),
            cfi=1 - excess / np.maximum(np.maximum(baseline - pairs, excess), 1e-300),
            rmsea_lower=lower,
            rmsea_upper=upper,
            scaled=test.scaled,
        )
    return Fit._make(each[()] if isinstance(each, np.ndarray) else each for each in fit)


def _noncentrality(chi_square: Any, degrees: float, below: float) -> Any:
    """The one that puts this share of the distribution below the statistic."""
    large = chi_square > degrees + 1e5  # where the series are slow, and the distribution normal
    small = np.where(large, degrees, chi_square)
    exact = np.where(chndtr(small, degrees, 0) <= below, 0, chndtrinc(small, degrees, below))
    normal = chi_square - degrees - ndtri(below) * np.sqrt(4 * chi_square - 2 * degrees)
    return np.where(large, normal, exact)
