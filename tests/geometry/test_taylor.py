"""With a right gradient and retraction, the first-order error falls as the square of the step."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot.geometry import Algebra, Groups, Oblique, Orthogonal, PartlyOblique
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.derivatives import Differentiable
from jaxrot.solvers.hessian import hessian_at
from jaxrot.solvers.objective import Objective
from tests.support import assert_close

CHAIN = abs(np.subtract.outer(range(4), range(4))) <= 1
GEOMETRIES = {
    "orthogonal": Orthogonal(),
    "unitary": Orthogonal(),
    "oblique": Oblique(),
    "partial": PartlyOblique.of(CHAIN),
    "groups": Groups.of(np.ones((2, 2)), count=2, free_variances=True),
}


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("kind", GEOMETRIES)
def test_taylor_slope_and_feasibility(kind, fused):
    generator = np.random.default_rng(0)

    def draw(*shape):
        return generator.normal(size=shape) + (
            1j * generator.normal(size=shape) if kind == "unitary" else 0
        )

    geometry = replace(GEOMETRIES[kind], algebra=Algebra(fused))
    target, phi_weights = draw(4, 10), draw(4, 4)

    def criterion(loadings, phi):
        extra = 0 if phi is None else jnp.sum(phi_weights * phi**2)
        return jnp.sum(jnp.abs(loadings - target) ** 4) + extra

    @jax.jit
    def probe(matrix, start, direction, length):
        objective = Objective(
            Differentiable(criterion), matrix, geometry, uses_phi=geometry.correlated
        )
        here = objective.evaluate(geometry.nearest(start))
        step, other = length * geometry.tangent(direction), geometry.tangent(direction @ direction)
        there = geometry.retract(here.point, step)
        product = hessian_at(objective, here, jnp.ones(())).product
        asymmetry = inner(other, product(step)) - inner(step, product(other))
        return objective.value(there) - here.value - inner(here.gradient, step), there, asymmetry

    with jax.enable_x64(True):
        start = (np.eye(4) + 0.2 * draw(4, 4)) * getattr(geometry, "within", 1)
        problem = draw(4, 10), start, draw(4, 4)
        lengths = np.logspace(-6, -3, 4)
        errors = [abs(probe(*problem, length)[0]) for length in lengths]
        assert_close(np.polyfit(np.log(lengths), np.log(errors), 1)[0], 2, 0.02)
        for length in (1e-5, 0.1):
            _, (rotation, phi), asymmetry = jax.device_get(probe(*problem, np.float64(length)))
            phi = np.eye(4) if phi is None else phi
            assert_close(rotation @ phi @ rotation.conj().T, np.eye(4), 1e-12)
            assert_close(np.diag(phi).reshape(geometry.groups, -1).mean(axis=0), 1, 1e-15)
            assert not np.any(phi[~CHAIN]) or kind == "oblique"
            assert_close(asymmetry, 0, 1e-10)
