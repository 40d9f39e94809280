"""Realistic unrotated loadings, for benchmarks and simulations."""

from typing import Any

import numpy as np

from jaxrot.rotation.arguments import whole_number
from jaxrot.runtime import memory


def simulate_loadings(
    count: int,
    rows: int,
    columns: int,
    *,
    correlation: float = 0.3,
    variance_ratio: float = 1.0,
    seed: int = 0,
    with_patterns: bool = False,
) -> Any:
    """Noisy simple structures with correlated factors, turned to their principal axes.

    Each variable loads 0.4 to 0.8 on one factor. About a quarter have a cross-loading of
    0.2 to 0.4 in size, and all other loadings are normal with standard deviation 0.08.

    Args:
        count: The number of matrices.
        rows: The number of variables.
        columns: The number of factors.
        correlation: Between any two factors.
        variance_ratio: The first factor's variance over the last one's.
        seed: For the random numbers.
        with_patterns: Give a pair: the loadings, and the structures behind them.

    >>> simulate_loadings(100, 25, 5).shape
    (100, 25, 5)
    """
    shape = tuple(whole_number(size, "each size", 1) for size in (count, rows, columns))
    count, rows, columns = shape
    if not 0 <= correlation < 1 or not variance_ratio >= 1:
        raise ValueError("correlation must be in [0, 1), and variance_ratio at least 1")
    memory.require(count * columns * (26 * rows + 16 * columns) + 32 * columns**2 + 16 * rows)
    generator = np.random.default_rng(seed)
    pattern = generator.normal(0, 0.08, shape)
    crossing = generator.random(shape) < 0.25 / columns
    size = np.count_nonzero(crossing)
    pattern[crossing] = generator.uniform(0.2, 0.4, size) * generator.choice([-1, 1], size)
    pattern[:, np.arange(rows), np.arange(rows) % columns] = generator.uniform(0.4, 0.8, shape[:2])
    pattern *= np.geomspace(1, variance_ratio**-0.5, columns)
    loadings = pattern @ np.linalg.cholesky(correlation + (1 - correlation) * np.eye(columns))
    loadings = loadings @ np.linalg.eigh(loadings.mT @ loadings)[1][..., ::-1]
    return (loadings, pattern) if with_patterns else loadings
