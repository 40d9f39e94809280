"""Decide which devices do a job."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from jaxrot import tuning
from jaxrot.backends import history
from jaxrot.backends.batch import Batch, Job
from jaxrot.backends.effort import compile_microseconds, start_microseconds
from jaxrot.runtime.compiler import processor
from jaxrot.runtime.threads import budget, is_worker
from jaxrot.search.plan import Outcome
from jaxrot.staging.inspection import calls_back

_FORMS = "'cpu', 'gpu', one such as 'gpu:0', a JAX device or a list of them"


def named_devices(device: Any) -> tuple[Any, ...] | None:
    """The `device` argument as devices."""
    if device is None:
        return None
    if isinstance(device, str):
        return _devices_called(device)
    devices = (
        tuple(device)
        if isinstance(device, Iterable) and getattr(device, "ndim", None) != 0
        else (device,)
    )
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise TypeError(f"device must be {_FORMS}, not {device!r}")
    return tuple(dict.fromkeys(devices))


def _devices_called(name: str) -> tuple[Any, ...]:
    platform, numbered, number = name.lower().partition(":")
    if not platform or numbered and not number.isdecimal():
        raise ValueError(f"device must be {_FORMS}, not {name!r}")
    if platform == "cpu" and not numbered:
        return (host(),)
    try:
        found = tuple(jax.local_devices(backend=platform))
    except RuntimeError as error:
        wanted = platform in ("gpu", "cuda")
        advice = "for NVIDIA GPUs install the cuda extra" if wanted else f"give {_FORMS}"
        raise ValueError(f"JAX finds no {platform!r} device; {advice}") from error
    if numbered and int(number) >= len(found):
        raise ValueError(f"there is no {name!r}: JAX finds {len(found)}, counted from 0")
    return (found[int(number)],) if numbered else found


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
    """The processor. It is there whatever platforms JAX may use, and starts none of them."""
    return processor()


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
    batch = job.batch
    own = homes(batch.items.matrix)
    if len(own) > 1 and len(batch) > 1 or own and not batch.items.matrix.is_fully_addressable:
        return own
    if own and own[0].platform == "cpu":
        return own[:1]
    # Merely to ask for JAX's default device starts a GPU, and claims most of its memory.
    if repays_accelerator(job):
        device = own[0] if own else default_device()
        if device.platform == "gpu":  # others lack double precision, complex numbers or both
            return (device,)
    return (host(),)


def repays_accelerator(job: Job) -> bool:
    """Whether this job saves the time that compiling for one takes, or jobs like it would have."""
    plan, shared, batch = job
    if calls_back(plan.criterion):
        return False
    work = len(batch) * shared.limits.fewest_starts * start_microseconds(plan)
    matrix = batch.items.matrix
    carried = 0 if homes(matrix) else matrix.size * batch.dtype.itemsize
    saved = work / budget() - tuning.accelerator_microseconds(work, carried)
    if saved > 0 and not is_worker():  # the order of workers would decide their last digits
        saved = history.add((plan, "accelerator"), saved)
    return saved > tuning.ACCELERATOR_SLOWNESS * compile_microseconds(plan)
