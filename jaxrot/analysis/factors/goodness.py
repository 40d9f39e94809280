"""How well a factor model reproduces the correlations."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from jaxrot.annotations import Numbers


class Fit(NamedTuple):
    """NaN where undefined: without `n_obs`, without degrees of freedom, or for singular data."""

    discrepancy: Numbers  # the maximum-likelihood fitting function
    chi_square: Numbers  # the likelihood-ratio statistic, with Bartlett's correction
    degrees_of_freedom: int
    p_value: Numbers
    rmsea: Numbers
    tli: Numbers
    bic: Numbers
    rmsr: Numbers  # the root mean square of the residual correlations

    def __str__(self) -> str:
        residual = f"RMSR {self.rmsr:.3f}"
        if np.isnan(self.chi_square):
            return f"{residual}; tests of fit need n_obs and positive definite correlations"
        return (
            f"Chi-square {self.chi_square:.2f} on {self.degrees_of_freedom} degrees of freedom, "
            f"p = {self.p_value:.3g}; RMSEA {self.rmsea:.3f}, TLI {self.tli:.3f}, "
            f"BIC {self.bic:.2f}, {residual}"
        )


def degrees_of_freedom(variables: int, factors: int) -> int:
    return ((variables - factors) ** 2 - variables - factors) // 2


def goodness(
    correlations: np.ndarray, loadings: np.ndarray, own: np.ndarray, n_obs: Any, definite: Any
) -> Fit:
    """The indices as psych's `fa` defines them, for loadings and uniquenesses."""
    size, factors = loadings.shape[-2:]
    degrees, pairs = degrees_of_freedom(size, factors), size * (size - 1) / 2
    n = np.float64(np.nan) if n_obs is None else n_obs
    with np.errstate(all="ignore"):
        independence = np.where(definite, -np.linalg.slogdet(correlations)[1], np.nan)
        # By Woodbury's identity, only a matrix of the factors' size is inverted.
        weighted = loadings / own[..., None]
        core = np.eye(factors) + loadings.mT @ weighted
        shared = np.linalg.solve(core, weighted.mT @ correlations @ weighted)
        terms = np.diagonal(correlations, axis1=-2, axis2=-1) / own + np.log(own) - 1
        discrepancy = terms.sum(axis=-1) - np.trace(shared, axis1=-2, axis2=-1)
        discrepancy = np.maximum(discrepancy + np.linalg.slogdet(core)[1] + independence, 0)
        residuals = (correlations - loadings @ loadings.mT)[..., *np.tril_indices(size, -1)]
        multiplier = n - 1 - (2 * size + 5) / 6 - 2 * factors / 3
        chi_square = np.where(multiplier > 0, multiplier * discrepancy, np.nan)[()]
        testable = degrees if degrees > 0 else np.nan
        baseline = independence / pairs
        return Fit(
            discrepancy=discrepancy,
            chi_square=chi_square,
            degrees_of_freedom=degrees,
            p_value=chdtrc(testable, chi_square),
            rmsea=np.sqrt(np.maximum(chi_square / (testable * n) - 1 / (n - 1), 0)),
            tli=(baseline - discrepancy / testable) / (baseline - 1 / multiplier),
            bic=chi_square - degrees * np.log(n),
            rmsr=np.sqrt((residuals**2).sum(axis=-1) / pairs),
        )
