"""What a set of admissible rotations must offer the solver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import Algebra, column_sums


class Point(NamedTuple):
    """A rotation R, and the factor correlations inv(R'R) where they can vary."""

    rotation: Array
    phi: Array | None

    def rearranged(self, algebra: Algebra, change: Array) -> Point:
        """With its factors in another order and signs, given as a signed permutation."""
        product = algebra.product
        phi = None if self.phi is None else product(change.conj().T, product(self.phi, change))
        return Point(product(self.rotation, change), phi)


@dataclass(frozen=True)
class Geometry(ABC):
    """Tangent vectors are m x m matrices E that move the loadings L to about L (I + E).

    Derivatives of the criterion arrive as two moments of its gradient G = df/dL: the
    `moment` L'G, and the `stiffness` (L*L)'(G/L), with elementwise * and /.
    """

    algebra: Algebra = field(default_factory=Algebra)

    correlated: ClassVar[bool] = True  # its points have a phi
    modelled: ClassVar[bool] = False  # `curvature` is good enough to vouch for a built-in

    @abstractmethod
    def describe(self, dtype: np.dtype) -> str:
        """Its name in a printout."""

    @property
    def groups(self) -> int:
        """How many sets of the same factors stand side by side in the columns."""
        return 1

    def unmatched(self, loadings: Array) -> Array:
        """Whether the groups' columns, given as rows, plainly stand for different factors."""
        return xp.array(False)

    @property
    def relaxed(self) -> Geometry | None:
        """A geometry with fewer optima, whose best one `seat` turns into good starts for this."""
        return None

    def seat(self, rotation: Array) -> Point:
        """A stack of starts from the best rotation in `relaxed`, which may not be finite."""
        raise NotImplementedError

    def identity(self, columns: int, dtype: np.dtype) -> Point:
        return self.point(xp.eye(columns // self.groups, dtype=dtype))

    def order(self, keys: Array) -> Array:
        """The factor for each place, so that the keys fall as far as `permits` allows."""
        index = xp.arange(len(keys))
        return column_sums(xp.where(ranks(keys)[:, None] == index, index[:, None], 0))

    def permits(self, order: Array) -> Array | bool:
        """Whether an admissible rotation stays so with its factors in this order."""
        return True

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the entries that determine a real tangent vector, and of the others that are
        the negatives of their mirror images.
        """
        return np.full((size, size), True), np.full((size, size), False)

    @abstractmethod
    def point(self, orthogonal: Array) -> Point:
        """The point at an orthogonal matrix, which all groups share."""

    @abstractmethod
    def nearest(self, matrix: Array) -> Point:
        """The admissible rotation closest to an invertible matrix."""

    @abstractmethod
    def tangent(self, matrix: Array) -> Array:
        """Project any m x m matrix on the tangent space."""

    @abstractmethod
    def gradient(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        """The Riemannian gradient."""

    @abstractmethod
    def curvature(self, point: Point, stiffness: Array) -> tuple[Array, Array | None]:
        """Estimate the negated Hessian for a criterion of the squared loadings.

        Returns the size of its diagonal, and its entries between (i, j) and (j, i) if those
        are two coordinates.
        """

    @abstractmethod
    def reach(self, lengths: Array) -> Array:
        """How far a unit step in each coordinate moves loadings with these column lengths."""

    @abstractmethod
    def width(self, squares: Array) -> Array:
        """The largest turn of any one factor, in a step with these squared coordinates."""

    @abstractmethod
    def change(self, point: Point, step: Array) -> Point:
        """To first order, the X that takes the loadings to L (I + X), and the change in phi."""

    @abstractmethod
    def bending(
        self, point: Point, moment: Array, phi_gradient: Array | None, change: Array
    ) -> Array:
        """What the set's own curvature adds to the moment in a Hessian product along X."""

    def frame(self, point: Point) -> Array | None:
        """F, if steps are better compared between points as the changes X whose tangent is F X."""
        return None

    def velocity(self, point: Point, step: Array) -> Point:
        """The derivative of `retract` at a step of zero."""
        change = self.change(point, step)
        return change._replace(rotation=self.algebra.product(point.rotation, change.rotation))

    @abstractmethod
    def retract(self, point: Point, step: Array) -> Point:
        """Take a step and land on an admissible rotation."""

    @abstractmethod
    def collapsed(self, point: Point) -> Array:
        """Whether the factors have become linearly dependent."""


def ranks(keys: Array) -> Array:
    """How many come before each, from the largest down. No fused kernel can hold a sort."""
    index = xp.arange(len(keys))
    ahead = (keys[:, None] > keys) | (keys[:, None] == keys) & (index[:, None] < index)
    return column_sums(ahead.astype(index.dtype))
