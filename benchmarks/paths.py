"""A batch inside JAX's transformations, and with the default search, beside one eager start."""

from functools import partial

import jax
import jax.numpy as jnp
from harness import duration, print_machine, print_row, timed
from peer import written_by_a_user

from jaxrot import rotate, simulate_loadings

BATCHES = (4000, 27, 5), (512, 100, 10)
CRITERIA = {
    "varimax": ("varimax", False),
    "quartimin": ("quartimin", True),
    "geomin": ("geomin", True),
    "user-written varimax": (written_by_a_user("varimax"), False),
}


def paths(criterion, oblique):
    def loadings(matrices, n_starts=1):
        return rotate(matrices, criterion, oblique=oblique, n_starts=n_starts).loadings

    return {
        "Eager": loadings,
        "`jit`": jax.jit(loadings),
        "`vmap`": jax.vmap(loadings),
        "`scan` over batches": jax.jit(
            lambda stack: jax.lax.map(loadings, stack.reshape(2, -1, *stack.shape[1:]))
        ),
        "`scan` over matrices": jax.jit(partial(jax.lax.map, loadings)),
        "Gradient": jax.jit(jax.grad(lambda stack: jnp.sum(loadings(stack) ** 3))),
        "Default search": partial(loadings, n_starts=None),
    }


def seconds(path, stack):
    return timed(lambda: jax.block_until_ready(path(stack)), 15, 0.5)[2] / len(stack)


def main():
    jax.config.update("jax_enable_x64", True)
    print_machine()
    print_row("Batch", "Criterion", *paths(None, None), header=True)
    for shape in BATCHES:
        stack = jnp.asarray(simulate_loadings(*shape))
        for name, arguments in CRITERIA.items():
            eager, *others = (seconds(path, stack) for path in paths(*arguments).values())
            ratios = (f"{each / eager:.1f}" for each in others)
            print_row("{} of {} x {}".format(*shape), name, duration(eager), *ratios)


if __name__ == "__main__":
    main()
