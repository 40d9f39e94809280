"""Random smooth criteria, and a count of the false verdicts on them.

For a large sweep: `python -m tests.solvers.grammar FIRST_SEED LAST_SEED`.
"""

import sys
import warnings
from collections import Counter

import jax.numpy as jnp
import numpy as np

from jaxrot import RotationWarning, Status, criteria, rotate, simulate_loadings
from tests.oracle import newton_judge

# All are positive and grow with complexity, so that any sum, product or power has a minimum.
LOSSES = {
    "quartimin": lambda L, c: 0.1 - criteria.quartimin(L),
    "logarithm": lambda L, c: jnp.mean(jnp.log1p(L**2 / 10 ** (-2 * c))),
    "geomin": lambda L, c: -criteria.geomin(L, 10 ** (-1 - c)) / len(L),
    "hyperbola": lambda L, c: jnp.mean(jnp.sqrt(L**2 + 10 ** (-1 - 3 * c))),
    "columns": lambda L, c: 0.1 - criteria.crawford_ferguson(L, c) / len(L),
}
CONSTRAINTS = {
    "cell": lambda L, c: L[0, 0] - 0.3 * c,
    "equal": lambda L, c: L[1, 0] - L[2, 1],
    "variance": lambda L, c: jnp.sum(L[:, 0] ** 2) - jnp.sum(L[:, 1] ** 2),
}
NUMBERS = 32  # from 0 to 1; each matrix gets its own, so one compilation tries many weights


def draw(random, places, depth):
    """A loss as text, and as a function of the loadings and the numbers."""
    place = next(places)
    rule = random.choice(["sum", "product", "power", "exp", "penalty"]) if depth else None
    if rule is None:
        name = random.choice(list(LOSSES))
        return name, lambda L, c: LOSSES[name](L, c[place])
    text, first = draw(random, places, depth - 1)
    if rule == "power":
        return f"power({text})", lambda L, c: first(L, c) ** (30 ** c[place] / 3)
    if rule == "exp":
        return f"exp({text})", lambda L, c: jnp.exp(100 ** c[place] * (1 - 1 / (1 + first(L, c))))
    if rule == "penalty":
        name = random.choice(list(CONSTRAINTS))
        return (
            f"({text} + {name}^2)",
            lambda L, c: first(L, c) + 10 ** (10 * c[place] - 2) * CONSTRAINTS[name](L, c[0]) ** 2,
        )
    other, second = draw(random, places, random.integers(depth))
    if rule == "product":
        return f"({text} * {other})", lambda L, c: first(L, c) * second(L, c)
    return (
        f"({text} + {other})",
        lambda L, c: first(L, c) + 10 ** (12 * c[place] - 6) * second(L, c),
    )


def trial(seed, count):
    """The statuses of `count` rotations by one criterion, and those that claimed too much."""
    random = np.random.default_rng(seed)
    text, loss = draw(random, iter(range(1, NUMBERS)), random.integers(1, 4))
    oblique, single, columns = seed % 2 == 1, seed % 3 == 2, int(random.integers(2, 7))
    dtype = np.float32 if single else np.float64
    stack = simulate_loadings(count, 4 * columns, columns, seed=seed).astype(dtype)
    numbers = random.random((count, NUMBERS)).astype(dtype)

    def criterion(loadings, numbers):
        return -loss(loadings, numbers)

    def climb(matrices, numbers, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RotationWarning)
            options.update(oblique=oblique, n_starts=1, per_matrix={"numbers": numbers})
            return rotate(matrices, criterion, **options)

    result, judge, false = climb(stack, numbers), newton_judge(criterion, oblique), []
    for index in np.flatnonzero(result.converged):
        matrix, own, found = stack[index].astype(float), numbers[index].astype(float), result[index]
        gap, condition = judge(matrix, found, own)
        if single and gap > 1e-4:
            # Rounded to seven digits, a point leaves a very narrow valley, and Newton's method
            # cannot find the way back. Then it must confirm a maximum that is near enough.
            exact = climb(matrix, own, init=found.rotation.astype(float), sort=False)
            gap, condition = judge(matrix, exact, own)
            gap += np.abs(exact.loadings - found.loadings).max() / np.abs(exact.loadings).max()
        if not gap <= (1e-4 if single else 1e-6):
            false.append(f"seed {seed}, {text}, matrix {index}: {gap:.1e} off ({condition:.0e})")
    return Counter(Status(code).name for code in result.status), false


if __name__ == "__main__":
    total = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        statuses, false = trial(seed, 50)
        total.update(statuses, false=len(false))
        print(seed, dict(statuses), *false, sep="\n  " if false else " ", flush=True)
    print(dict(total))
