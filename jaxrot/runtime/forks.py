"""Notice a fork after JAX has started: its threads are gone, and any call would wait for ever."""

import os
import sys

_own_threads = _started_before_fork = _broken = False


def note_threads() -> None:
    """For a client that JAX does not list among its own."""
    global _own_threads
    _own_threads = True


def _before() -> None:
    global _started_before_fork
    bridge = sys.modules.get("jax._src.xla_bridge")  # no public call asks without starting it
    _started_before_fork = _own_threads or bool(getattr(bridge, "_backends", None))


def _in_child() -> None:
    global _broken
    _broken = _started_before_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)


def require_working_jax() -> None:
    if _broken:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX had started. Pass all the "
            "matrices to one call, which uses every core; or start the workers with "
            "multiprocessing.get_context('spawn'), or with joblib"
        )
