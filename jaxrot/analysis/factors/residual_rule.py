"""Count factors by the largest eigenvalue of what fewer factors leave of the correlations.

Parallel analysis compares each eigenvalue with that of noise, and so misses factors that correlate.
Here the comparison is with the factors found so far plus noise, as in Achim's (2017) test.
"""

import numpy as np

from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.correlations.influence import influence
from jaxrot.analysis.factors.extraction import extract
from jaxrot.analysis.factors.goodness import most_factors
from jaxrot.analysis.factors.parallel import Scree
from jaxrot.analysis.factors.tangent import Tangent, implied

_DRAWS = 60
_DEVIATIONS = 2.3  # above the mean of the draws: about the top 2% of Tracy and Widom's law
_OBVIOUS = 2  # times the last threshold, which needs no new draws


def residual_scree(evidence: Evidence, seed: int) -> Scree:
    matrix, size = evidence.matrix, len(evidence.matrix)
    source, generator = influence(evidence), np.random.default_rng(seed)
    loadings, own, chance = np.zeros((size, 0)), np.ones(size), np.inf
    # No model is exact, so with many rows chance alone would let in one minor factor after another.
    trivial, steps = float(np.clip(0.06 * size**0.5, 0.2, 0.4)), []
    for count in range(most_factors(size)):
        if count:
            loadings, own = (x[0] for x in extract(matrix[None], count, False, search=False)[:2])
        model = implied(loadings, own)
        eigenvalue = np.linalg.eigvalsh(matrix - model)[-1]
        if count and eigenvalue <= trivial:
            steps.append((eigenvalue, trivial))
            break
        weights, residuals = source.precisions(model, own), source.residuals(model)
        strength = _rough_strength(loadings, weights, residuals)
        if strength < _OBVIOUS * chance:
            draws = np.concatenate([residuals[None], source.draws(model, _DRAWS, generator)])
            strength, *largest = np.linalg.eigvalsh(Tangent(loadings, weights).unexplained(draws))[
                :, -1
            ]
            chance = np.mean(largest) + _DEVIATIONS * np.std(largest)
        steps.append((eigenvalue, max(trivial, eigenvalue * chance / max(strength, 1e-9))))
        if steps[-1][0] <= steps[-1][1]:
            break
    eigenvalues, thresholds = np.reshape(steps, (-1, 2)).T
    return Scree(eigenvalues, thresholds, "The residual rule", "chance or trivial")


def _rough_strength(loadings: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> float:
    """As if each weight were a product of its variables', which spares a large model's inverse."""
    axes = np.linalg.qr(loadings * np.sqrt(weights).mean(axis=1, keepdims=True))[0]
    rest = np.eye(len(weights)) - axes @ axes.T
    return np.linalg.eigvalsh(rest @ (residuals * np.sqrt(weights)) @ rest)[-1]
