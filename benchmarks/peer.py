"""Time one Python tool for peers.py: tool, criterion, folder, rows, columns, count."""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import timed


def written_by_a_user(criterion):
    import jax.numpy as jnp

    return {
        "varimax": lambda L: jnp.sum(jnp.var(L**2, axis=0)),
        "quartimin": lambda L: jnp.sum(L**4) - jnp.sum(jnp.sum(L**2, axis=1) ** 2),
        "geomin": lambda L: -jnp.sum(jnp.exp(jnp.mean(jnp.log(L**2 + 0.01), axis=1))),
        "sextic": lambda L: jnp.sum(L**6),
    }[criterion]


def with_jaxrot(criterion, custom=False, n_starts=1):
    from jaxrot import rotate

    function = written_by_a_user(criterion) if custom or criterion == "sextic" else criterion
    oblique = criterion in ("quartimin", "geomin")
    return lambda stack: (
        rotate(
            stack[0] if len(stack) == 1 else stack, function, oblique=oblique, n_starts=n_starts
        ).loadings
    )


def with_statsmodels(criterion):
    from statsmodels.multivariate.factor_rotation import rotate_factors

    return one_by_one(lambda matrix: rotate_factors(matrix, criterion)[0])


def with_factor_analyzer(criterion):
    from factor_analyzer import Rotator

    name = "geomin_obl" if criterion == "geomin" else criterion
    return one_by_one(Rotator(name, normalize=False, max_iter=10000).fit_transform)


def with_scikit_learn(criterion, tol=1e-6):
    from sklearn.decomposition._factor_analysis import _ortho_rotation

    return one_by_one(lambda matrix: _ortho_rotation(matrix, criterion, tol, 10000).T)


def with_pymanopt(criterion):
    import jax
    import pymanopt

    columns = int(sys.argv[5])
    manifold = pymanopt.manifolds.Stiefel(columns, columns)
    optimizer = pymanopt.optimizers.ConjugateGradient(verbosity=0)
    function, wrap = written_by_a_user(criterion), pymanopt.function.numpy(manifold)
    jax.config.update("jax_enable_x64", True)

    # Compiled once for all matrices, which pymanopt's own JAX back end would not do.
    def loss(rotation, matrix):
        return -function(matrix @ rotation)

    value, gradient = jax.jit(loss), jax.jit(jax.grad(loss))

    def rotate(matrix):
        problem = pymanopt.Problem(
            manifold,
            wrap(lambda rotation: float(value(rotation, matrix))),
            euclidean_gradient=wrap(lambda rotation: np.asarray(gradient(rotation, matrix))),
        )
        return matrix @ optimizer.run(problem, initial_point=np.eye(columns)).point

    return one_by_one(rotate)


def one_by_one(rotate):
    return lambda stack: [rotate(matrix) for matrix in stack]


TOOLS = {
    "jaxrot": with_jaxrot,
    "jaxrot, user-written": partial(with_jaxrot, custom=True),
    "jaxrot, default search": partial(with_jaxrot, n_starts=None),
    "statsmodels": with_statsmodels,
    "factor_analyzer": with_factor_analyzer,
    "scikit-learn": with_scikit_learn,
    "scikit-learn, tol=1e-12": partial(with_scikit_learn, tol=1e-12),
    "pymanopt": with_pymanopt,
}


def read_stack(path, rows, columns):
    """The files hold each matrix column by column, as R does."""
    return np.ascontiguousarray(np.fromfile(path).reshape(-1, columns, rows).mT)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, criterion, folder, rows, columns, count = sys.argv[1:]
    stack = read_stack(Path(folder, "input.bin"), int(rows), int(columns))[: int(count)]
    loadings, first, warm = timed(partial(TOOLS[tool](criterion), stack), repeats=500, budget=1.5)
    np.asarray(loadings).mT.tofile(Path(folder, "output.bin"))
    print(first, warm)
