"""With a right gradient and retraction, the first-order error falls as the square of the step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot.geometry import Algebra, Oblique, Orthogonal
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.objective import Objective
from tests.support import assert_close


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("kind", ["orthogonal", "unitary", "oblique"])
def test_taylor_slope_and_feasibility(kind, fused):
    generator = np.random.default_rng(0)

    def draw(*shape):
        return generator.normal(size=shape) + (
            1j * generator.normal(size=shape) if kind == "unitary" else 0
        )

    geometry = (Oblique if kind == "oblique" else Orthogonal)(Algebra(fused))
    target, phi_weights = draw(4, 10), draw(4, 4)

    def criterion(loadings, phi):
        extra = 0 if phi is None else jnp.sum(phi_weights * phi**2)
        return jnp.sum(jnp.abs(loadings - target) ** 4) + extra

    @jax.jit
    def probe(matrix, start, direction, length):
        objective = Objective(criterion, matrix, geometry, uses_phi=kind == "oblique")
        here, step = (
            objective.evaluate(geometry.nearest(start)),
            length * geometry.tangent(direction),
        )
        there = geometry.retract(here.point, step)
        return objective.value(there) - here.value - inner(here.gradient, step), there

    with jax.enable_x64(True):
        problem = draw(4, 10), np.eye(4) + 0.2 * draw(4, 4), draw(4, 4)
        lengths = np.logspace(-6, -3, 4)
        errors = [abs(probe(*problem, length)[0]) for length in lengths]
        assert_close(np.polyfit(np.log(lengths), np.log(errors), 1)[0], 2, 0.02)
        for length in (1e-5, 0.2):
            rotation, phi = jax.device_get(probe(*problem, np.float64(length))[1])
            phi = np.eye(4) if phi is None else phi
            assert_close(rotation @ phi @ rotation.conj().T, np.eye(4), 1e-12)
            assert_close(np.diag(phi), 1, 1e-15)
