"""Decide which devices do a job."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from jaxrot.backends.batch import Batch, Job
from jaxrot.backends.effort import start_microseconds
from jaxrot.runtime.threads import budget
from jaxrot.search.plan import Outcome
from jaxrot.staging.inspection import calls_back
from jaxrot.tuning import WORTH_AN_ACCELERATOR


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


def is_resident(batch: Batch, devices: tuple[Any, ...]) -> bool:
    return set(homes(batch.items.matrix)) == set(devices)


def local(devices: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each for each in devices if each.process_index == jax.process_index())


def host() -> Any:
    return jax.local_devices(backend="cpu")[0]


def freely_sharded(array: Any) -> Any:
    """The same data, on a mesh that leaves it to the compiler how slices of them are sharded."""
    sharding = getattr(array, "sharding", None)
    if not isinstance(sharding, NamedSharding) or not sharding.mesh.explicit_axes:
        return array
    mesh = Mesh(sharding.mesh.devices, sharding.mesh.axis_names)
    return jax.device_put(array, NamedSharding(mesh, sharding.spec))


def beside(matrix: jax.Array, outcome: Outcome) -> Outcome:
    """Put an outcome where its input is, sharded likewise along the batch."""
    sharding = matrix.sharding
    if not isinstance(sharding, NamedSharding):
        # An input that may move to any device gives results that may too.
        free = not matrix.committed and isinstance(outcome.status, np.ndarray | np.generic)
        return jax.device_put(outcome, None if free else homes(matrix)[0])
    along_batch = sharding.update(spec=tuple(sharding.spec)[: matrix.ndim - 2])
    places = jax.tree.map(lambda _: along_batch, outcome)._replace(loadings=sharding)
    return jax.device_put(outcome, places)


def default_device() -> Any:
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def choose_devices(job: Job) -> tuple[Any, ...]:
    plan, shared, batch = job
    own = homes(batch.items.matrix)
    if len(own) > 1 and len(batch) > 1 or own and not batch.items.matrix.is_fully_addressable:
        return own
    device = own[0] if own else default_device()
    if device == host():
        return (device,)
    work = len(batch) * shared.limits.fewest_starts * start_microseconds(plan)
    if calls_back(plan.criterion) or work < WORTH_AN_ACCELERATOR * budget():
        return (host(),)
    return (device,)
