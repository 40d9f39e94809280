"""How often nominal 95% intervals hold the truth, on a well-specified three-factor model."""

import argparse
import warnings

import numpy as np
from harness import print_row

import jaxrot

PATTERN = (
    np.repeat(np.diag([1.0, 0.9, 0.8]), 4, axis=0) * np.tile([0.8, 0.75, 0.7, 0.6], 3)[:, None]
)
PATTERN[[3, 7], [1, 2]] = 0.25
PHI = np.array([[1, 0.4, 0.2], [0.4, 1, 0.3], [0.2, 0.3, 1]])


def covered(intervals, truth):
    """Whether each loading's interval, and each factor correlation's, holds the true value."""
    matched = jaxrot.align(truth, intervals.estimate.loadings)
    inside = [
        (getattr(intervals.lower, name) <= getattr(matched, name))
        & (getattr(matched, name) <= getattr(intervals.upper, name))
        for name in ("loadings", "phi")
    ]
    return inside[0].mean(), inside[1][np.triu_indices(3, 1)].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--replicates", type=int, default=500)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    population = PATTERN @ PHI @ PATTERN.T
    np.fill_diagonal(population, 1)
    shape = arguments.samples, arguments.rows
    samples = np.random.default_rng(0).multivariate_normal(np.zeros(12), population, shape)

    print_row("Criterion", "Intervals", "Loadings", "Factor correlations", header=True)
    for rotation in ("varimax", "oblimin"):
        truth = jaxrot.factor_analysis(corr=population, n_factors=3, rotation=rotation)
        shares = {"analytic": [], "bootstrap": []}
        for seed, data in enumerate(samples):
            fit = jaxrot.factor_analysis(data, 3, rotation=rotation)
            shares["analytic"].append(covered(fit.standard_errors(), truth))
            shares["bootstrap"].append(
                covered(fit.bootstrap(data, arguments.replicates, seed=seed), truth)
            )
        for method, each in shares.items():
            loadings, phi = np.mean(each, axis=0)
            print_row(
                rotation, method, f"{loadings:.1%}", f"{phi:.1%}" if rotation == "oblimin" else ""
            )


if __name__ == "__main__":
    main()
