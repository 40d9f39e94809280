"""NumPy must compute what JAX does, for values and two orders of derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot.staging.translation import UntranslatableError, translate

FUNCTIONS = {
    "powers": lambda L: jnp.sum(L**5 + L**-2 + L**0 + jnp.abs(L) ** 1.5 + jax.lax.rsqrt(2 + L**2)),
    "functions": lambda L: jnp.sum(
        jnp.tanh(L) + jnp.arctan(L) * jnp.cosh(L) + jax.nn.sigmoid(L) * jnp.expm1(L) + jnp.cos(L)
    ),
    "choices": lambda L: jnp.sum(jnp.where((L.real > 0) & ~(L.real > 1), L, 0.1 * L) ** 2),
    "parts": lambda L: jnp.sum(jnp.hstack([L[1:6:2, :1], L[::-1][:3]]) ** 3) + L[2, 1] ** 2,
    "stacks": lambda L: jnp.sum(jnp.stack([L[0], L[1] ** 2], 1) ** 3 * jnp.arange(2)),
    "products": lambda L: jnp.sum((L.conj().T @ L) ** 2 * jnp.tri(3)) + (L[0] @ L[1]) ** 2,
    "reductions": lambda L: jnp.abs(L).max(0).sum() + jnp.prod(L.reshape(3, 7), 1).var(),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_translation_agrees_with_jax(name, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, 7, 3))
    matrix = (real + 0.1j * imaginary if dtype is np.complex128 else real).astype(dtype)

    def orders(loadings):
        value = lambda L: FUNCTIONS[name](L).real  # noqa: E731
        slopes, pull = jax.vjp(jax.grad(value), loadings)
        return value(loadings), slopes, pull(loadings)[0]

    with jax.enable_x64(dtype is not np.float32):
        ours, theirs = translate(jax.make_jaxpr(orders)(matrix))(matrix), jax.jit(orders)(matrix)
    for found, expected in zip(ours, theirs, strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, 1e3 * np.finfo(dtype).eps, 1e-12)


@pytest.mark.parametrize("function", [jnp.sort, lambda x: jax.lax.div(x.astype(int), 2)])
def test_what_numpy_would_do_otherwise_is_refused(function):
    with pytest.raises(UntranslatableError):
        translate(jax.make_jaxpr(function)(np.ones(3)))
