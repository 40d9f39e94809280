"""The two classic methods for orthomax. Each proposes a rotation, which the loop safeguards."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Geometry, Orthogonal
from jaxrot.geometry.algebra import adjoint, identity_like, inner
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal, Solver, UnsuitedError
from jaxrot.trees import is_traced, put

_MOST_POLAR_STEPS = 60


def _gamma(name: str | None, parameters: Mapping[str, Any], rows: int, columns: int) -> Any:
    """Of the orthomax criterion that has the same optima, if there is one."""
    return {
        "quartimax": 0,
        "quartimin": 0,
        "varimax": 1,
        "orthomax": parameters.get("gamma"),
        "equamax": columns / 2,
        "parsimax": rows * (columns - 1) / max(rows + columns - 2, 1),
        "crawford_ferguson": None if (kappa := parameters.get("kappa")) is None else rows * kappa,
    }.get(name or "")


@dataclass(frozen=True)
class _Classic(Solver):
    max_steps: ClassVar[int] = 100_000
    longest_step: ClassVar[float] = 1.5

    @abstractmethod
    def rotation(self, move: Move) -> Array:
        """What the method would multiply the loadings by."""

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        turn, algebra = self.rotation(move), move.geometry.algebra
        # The inverse of Cayley's transform. A reflection has none, and the ridge leaves it out.
        ridge = 1 + 1000 * precision(turn.dtype).epsilon
        even = ridge * identity_like(turn) + (turn + adjoint(turn)) / 2
        step = algebra.product(turn - adjoint(turn), algebra.invert(even))
        useful = (inner(step, move.gradient) > 0) & ~move.stuck
        return None, Proposal(xp.where(useful, step, move.gradient))


@dataclass(frozen=True)
class SVDIteration(_Classic):
    """Go to the polar factor U V' of the criterion's gradient (Horst 1965), as R's varimax does.

    The factor comes from Newton and Schulz's products, which a compiled kernel can hold.
    """

    def suited(
        self, name: str | None, parameters: Mapping[str, Any], like: Any, geometry: Geometry
    ) -> Self:
        gamma = _gamma(name, parameters, *like.shape)
        convex = gamma is not None and not is_traced(gamma) and 0 <= gamma <= 1
        if not (
            convex and name in ("varimax", "quartimax", "orthomax") and geometry == Orthogonal()
        ):
            raise UnsuitedError(
                "the SVD iteration takes only the built-in varimax, quartimax, and orthomax with "
                "one gamma from 0 to 1; leave solver out"
            )
        return self

    def rotation(self, move: Move) -> Array:
        product, identity = move.geometry.algebra.product, identity_like(move.moment)
        enough = precision(move.moment.dtype).epsilon

        def refined(carried: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            factor, _, count = carried
            lack = identity - product(adjoint(factor), factor)
            return factor + product(factor, lack) / 2, inner(lack, lack), count + 1

        # The ridge gives an empty column a direction.
        start = (
            move.moment / xp.sqrt(inner(move.moment, move.moment)) + enough**0.5 / 100 * identity
        )
        carried = start, xp.ones_like(move.size), xp.int32(0)
        return ops.while_loop(
            lambda x: (x[1] > enough) & (x[2] < _MOST_POLAR_STEPS), refined, carried
        )[0]


@dataclass(frozen=True)
class Pairwise(_Classic):
    """Kaiser's (1958): turn each pair of factors to its best angle. A step sweeps all pairs."""

    gamma: float = 1.0  # the criterion sets it

    needs_rows: ClassVar[bool] = True

    def suited(
        self, name: str | None, parameters: Mapping[str, Any], like: Any, geometry: Geometry
    ) -> Self:
        gamma = _gamma(name, parameters, *like.shape)
        if gamma is None or is_traced(gamma) or geometry != Orthogonal() or like.dtype.kind == "c":
            raise UnsuitedError(
                "pairwise rotations take only real loadings, orthogonally, and a built-in of the "
                "orthomax family with one gamma or kappa; leave solver out"
            )
        return replace(self, gamma=float(gamma))

    def rotation(self, move: Move) -> Array:
        factors, rows = move.loadings.shape
        scaled = move.loadings / xp.sqrt(inner(move.loadings, move.loadings))

        def turned(first: Array, second: Array, both: tuple[Array, Array]) -> tuple[Array, Array]:
            pairs = [
                [ops.dynamic_index_in_dim(x, at, 0, keepdims=False) for at in (first, second)]
                for x in both
            ]
            left, right = pairs[0]
            u, v = (left - right) * (left + right), 2 * left * right
            a, b, share = xp.sum(u), xp.sum(v), self.gamma / rows
            sine, cosine = 2 * (xp.sum(u * v) - share * a * b), xp.sum((u - v) * (u + v))
            angle = xp.arctan2(sine, cosine - share * (a - b) * (a + b)) / 4
            cos, sin = xp.cos(angle), xp.sin(angle)
            loadings, turn = (
                put(put(whole, first, cos * x + sin * y), second, cos * y - sin * x)
                for whole, (x, y) in zip(both, pairs, strict=True)
            )
            return loadings, turn

        def with_later(first: Array, both: tuple[Array, Array]) -> tuple[Array, Array]:
            return ops.fori_loop(first + 1, factors, partial(turned, first), both)

        return ops.fori_loop(0, factors - 1, with_later, (scaled, identity_like(move.step)))[1].T
