"""Decide which devices do a job, and by which strategy."""

from collections.abc import Iterable
from typing import Any

import jax

from jaxrot.engine.batch import Batch
from jaxrot.engine.cpu import start_microseconds
from jaxrot.engine.plan import Plan, Shared
from jaxrot.engine.processors import cores

# A climb on an accelerator launches thousands of kernels, however few matrices it carries.
_WORTH_AN_ACCELERATOR = 100_000  # microseconds on the CPU


def named_devices(device: Any) -> tuple[Any, ...] | None:
    """The `device` argument as devices."""
    if device is None:
        return None
    if isinstance(device, str):
        try:
            found = jax.local_devices(backend=device)
        except RuntimeError as error:
            raise ValueError(
                f"JAX finds no {device!r} device; for NVIDIA GPUs install the cuda extra"
            ) from error
        return tuple(found[:1] if device == "cpu" else found)
    devices = tuple(device) if isinstance(device, Iterable) else (device,)
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise TypeError(
            f"device must be 'cpu', 'gpu', a JAX device or a list of them, not {device!r}"
        )
    return devices


def homes(matrix: Any) -> tuple[Any, ...]:
    """Where the loadings are, if they are a JAX array."""
    if not isinstance(matrix, jax.Array):
        return ()
    mesh = getattr(matrix.sharding, "mesh", None)
    return tuple(
        sorted(matrix.sharding.device_set, key=lambda each: each.id)
        if mesh is None
        else mesh.devices.flat
    )


def default_device() -> Any:
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def choose_devices(plan: Plan, shared: Shared, batch: Batch) -> tuple[Any, ...]:
    own = homes(batch.items.matrix)
    if len(own) > 1 and len(batch) > 1 or own and not batch.items.matrix.is_fully_addressable:
        return own
    work = len(batch) * shared.limits[2] * start_microseconds(plan)
    if work < _WORTH_AN_ACCELERATOR * cores():
        return (jax.local_devices(backend="cpu")[0],)
    return own[:1] or (default_device(),)


def vectorised(devices: tuple[Any, ...]) -> bool:
    return len(devices) > 1 or devices[0].platform != "cpu"
