"""The rotations of several groups, as the diagonal blocks of one."""

from dataclasses import dataclass, field

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry.algebra import diagonal, identity_like
from jaxrot.geometry.base import Geometry, Point
from jaxrot.geometry.partial import PartlyOblique

_PLAINLY = 0.1  # in congruence


@dataclass(frozen=True)
class Groups(PartlyOblique):
    """The groups' loadings stand side by side, and `mask` holds within each.

    With `free_variances`, a factor's variances need only average one over the groups.
    """

    count: int = field(kw_only=True)
    free_variances: bool = field(kw_only=True)

    @property
    def groups(self) -> int:
        return self.count

    @property
    def within(self) -> np.ndarray:
        group = np.arange(self.count).repeat(len(self.mask))
        return group[:, None] == group

    @property
    def free(self) -> np.ndarray:
        return np.tile(super().free, (self.count, self.count)) & self.within

    def free_part(self, symmetric: Array) -> Array:
        if not self.free_variances:
            return super().free_part(symmetric)
        variances = diagonal(symmetric).reshape(self.count, -1)
        centred = (variances - variances.mean(axis=0)).ravel()
        return super().free_part(symmetric) + identity_like(symmetric) * centred

    def describe(self, dtype: np.dtype) -> str:
        free = super().free[np.triu_indices(len(self.mask), 1)]
        return "orthogonal" if not free.any() else "oblique" if free.all() else "partially oblique"

    def point(self, orthogonal: Array) -> Point:
        return super().point(self.joined(orthogonal[None].repeat(self.count, axis=0)))

    def nearest(self, matrix: Array) -> Point:
        rotation, phi = super().nearest(matrix)
        return Point(xp.where(self.within, rotation, 0), phi)

    def normalised(self, matrix: Array) -> tuple[Array, Array]:
        rotation, phi = super().normalised(matrix)
        if not self.free_variances:
            return rotation, phi
        variances = (xp.sum(rotation**2, axis=0) / xp.sum(matrix**2, axis=0)).reshape(
            self.count, -1
        )
        deviations = xp.sqrt(variances / variances.mean(axis=0)).ravel()
        return rotation / deviations, phi * (deviations[:, None] * deviations)

    def tangent(self, matrix: Array) -> Array:
        return super().tangent(xp.where(self.within, matrix, 0))

    def restored(self, rotation: Array, phi: Array) -> Array:
        return self.joined(ops.vmap(super().restored)(self.blocks(rotation), self.blocks(phi)))

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        own, mirrored = (each & self.within for each in super().cells(size))
        return own | self.free_variances & np.eye(size, dtype=bool), mirrored

    @property
    def relaxed(self) -> Geometry | None:
        return None

    def unmatched(self, loadings: Array) -> Array:
        """It is so if a swap or a reflection would bring a group much closer to the others.

        With little weight on agreement, the variances of unlike factors can offset each other so
        well that such an optimum is the highest.
        """
        own = loadings.reshape(self.count, len(self.mask), -1)
        others = own.sum(axis=0) - own
        products = ops.vmap(self.algebra.cross)(own, others)
        gains = xp.abs(products) - ops.vmap(diagonal)(products)[..., None]
        sizes = xp.sqrt(xp.sum(own**2, axis=-1) * xp.sum(others**2, axis=-1))[..., None]
        return xp.max(gains + gains.mT - _PLAINLY * (sizes + sizes.mT)) > 0

    def blocks(self, matrix: Array) -> Array:
        """Each group's own, from (..., Gm, Gm) to (G, ..., m, m), in NumPy or in JAX."""
        size = len(self.mask)
        corners = (slice(first, first + size) for first in range(0, size * self.count, size))
        return matrix.__array_namespace__().stack([matrix[..., each, each] for each in corners])

    def joined(self, blocks: Array) -> Array:
        """The reverse."""
        own = blocks.__array_namespace__()
        return own.where(self.within, own.tile(own.concat(list(blocks), axis=-2), self.count), 0)
