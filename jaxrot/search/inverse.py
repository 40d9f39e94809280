"""The Hessian's pseudo-inverse: along a flat direction the optimum is taken not to move."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
lazy from jax.scipy.sparse.linalg import cg

from jaxrot.geometry import Geometry
from jaxrot.geometry.algebra import generic
from jaxrot.precision import precision
from jaxrot.solvers.hessian import Operator

_MOST_PLAIN_STEPS = 100


@dataclass(frozen=True)
class Inverse:
    """Both ways give a solver, and the part of `probe` that it cannot recover from its image."""

    geometry: Geometry
    hessian: Operator
    curvature: Array  # a positive estimate of its diagonal
    slack: Array  # the share of that which is lost in rounding, or in the distance left

    def whole(self, probe: Array) -> tuple[Operator, Array]:
        """For few factors."""
        # A coordinate may fill a cell and its mirror image, which must then be scaled alike.
        scale, (own, mirrored) = lax.rsqrt(self.curvature), self.geometry.cells(len(probe))
        scale = jnp.where(mirrored | mirrored.T, jnp.minimum(scale, scale.T), scale)
        units = jnp.asarray(_units(own, mirrored), scale.dtype)
        basis, times = units.reshape(len(units), -1), partial(jnp.matmul, precision="highest")
        images = jax.vmap(partial(self._scaled, scale))(units)
        matrix = times(images.reshape(basis.shape), basis.T)
        apply = partial(_times, matrix)
        roughly = partial(_times, self._inverted(jnp.nan_to_num(lax.stop_gradient(matrix))))

        def solve(push: Array) -> Array:
            step = _solved(apply, partial(_refined, roughly), times(basis, (scale * push).ravel()))
            return scale * times(step, basis).reshape(scale.shape)

        return solve, self._lost(probe, solve(self.hessian(probe)))

    def iterative(self, probe: Array) -> tuple[Operator, Array]:
        """Plain conjugate gradients, if they recover the probe; otherwise damped ones."""
        scale, epsilon = lax.rsqrt(self.curvature), precision(probe.dtype).epsilon
        scaled = partial(self._scaled, scale)
        image = lax.stop_gradient(scale * self.hessian(probe))
        largest = jnp.max(jnp.abs(scaled(jnp.asarray(generic(scale)))))
        damping = self._flat(lax.stop_gradient(largest))

        def plainly(right: Array) -> Array:
            return cg(scaled, right, tol=epsilon**0.75, maxiter=_MOST_PLAIN_STEPS)[0]

        def damped(right: Array) -> Array:
            return cg(lambda step: scaled(step) + damping * step, right, tol=epsilon**0.4)[0]

        # H / (H + damping)^2 is about the inverse where H is not flat, and zero where it is.
        surely = partial(_refined, lambda right: damped(scaled(damped(right))), scaled)
        first = lax.stop_gradient(plainly(image))
        easy = jnp.max(jnp.abs(self._lost(probe, scale * first))) < epsilon**0.6

        def either(_: Operator, right: Array) -> Array:
            return _unless(easy, plainly(right), surely, right)

        recovered = _unless(easy, first, lambda right: lax.stop_gradient(surely(right)), image)
        lost = self._lost(probe, scale * recovered)
        return lambda push: scale * _solved(scaled, either, scale * push), lost

    def _scaled(self, scale: Array, step: Array) -> Array:
        return scale * self.hessian(scale * step)

    def _flat(self, largest: Array) -> Array:
        return 8 * self.slack + 32 * precision(largest.dtype).epsilon * jnp.maximum(largest, 1)

    def _lost(self, probe: Array, recovered: Array) -> Array:
        return lax.stop_gradient(probe - self.geometry.tangent(recovered))

    def _inverted(self, matrix: Array) -> Array:
        """Eigenvectors cost more than all else, and are needed only beside a flat direction."""

        def by_eigenvectors(matrix: Array) -> Array:
            values, vectors = jnp.linalg.eigh(matrix)
            curved = jnp.abs(values) > self._flat(jnp.max(jnp.abs(values)))
            weighted = vectors * jnp.where(curved, 1 / values, 0)
            return jnp.matmul(weighted, vectors.T, precision="highest")

        inverse = self.geometry.algebra.invert(matrix)  # LAPACK's can hang on a batch
        # These norms bound the largest eigenvalue from above, and the least from below.
        clear = jnp.linalg.norm(inverse) * self._flat(jnp.linalg.norm(matrix)) < 0.01
        return _unless(clear, inverse, by_eigenvectors, matrix)


def _unless(good: Array, value: Array, otherwise: Operator, argument: Array) -> Array:
    """Under vmap a branch would always run, but this loop runs only if some matrix needs it."""

    def replace(state: tuple[Array, Array]) -> tuple[Array, Array]:
        # Unless the work depends on the state, XLA moves it out of the loop and always does it.
        return jnp.array(True), otherwise(jnp.where(state[0], 0, argument))

    return lax.while_loop(lambda state: ~state[0], replace, (good, value))[1]


def _units(own: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the matrices that these cells describe."""
    units = np.eye(own.size)[own.ravel()].reshape(-1, *own.shape)
    units -= units.mT * mirrored
    return units / np.linalg.norm(units, axis=(1, 2), keepdims=True)


def _solved(apply: Operator, solve: Callable[[Operator, Array], Array], right: Array) -> Array:
    return lax.custom_linear_solve(apply, right, solve, solve)


def _refined(roughly: Operator, apply: Operator, right: Array) -> Array:
    return lax.fori_loop(
        0, 3, lambda _, step: step + roughly(right - apply(step)), jnp.zeros_like(right)
    )


def _times(matrix: Array, vector: Array) -> Array:
    """As a sum, which for a batch of small matrices is quicker than a library's product."""
    return jnp.sum(vector[:, None] * matrix, axis=0)
