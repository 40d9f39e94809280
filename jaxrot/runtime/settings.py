"""Keep the caller's JAX settings from changing what jaxrot's own code means."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import jax

from jaxrot.runtime.forks import require_working_jax

_NEEDED = (
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
    (jax.debug_nans, False),  # NaN marks unused places and failed matrices
    (jax.debug_infs, False),
)


@contextmanager
def own_settings(eager: bool = False) -> Iterator[None]:
    """All are scoped to this thread. `eager` work also leaves the caller's trace and mesh."""
    require_working_jax()
    with ExitStack() as stack:
        for setting, value in _NEEDED:
            if setting.value != value:
                stack.enter_context(setting(value))
        if jax.config.jax_disable_jit:
            stack.enter_context(jax.disable_jit(False))
        if eager:
            stack.enter_context(jax.core.eval_context())
            if not jax.sharding.get_abstract_mesh().empty:
                stack.enter_context(jax.set_mesh(None))
        yield
