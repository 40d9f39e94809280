"""What is computed on each block of rows. A `turn` takes the block to its loadings."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrot.backends.huge.blocks import Block
from jaxrot.geometry import Algebra
from jaxrot.geometry.algebra import adjoint, squared
from jaxrot.search.arrange import Sizes
from jaxrot.solvers.objective import stiffness
from jaxrot.staging.rows import LOADINGS, RowSums

WEIGHTS = -1  # the rows', among the slots of a block
_ALGEBRA = Algebra()


def gram(_: None, block: Block) -> Array:
    rows = judged(block)
    return _ALGEBRA.product(rows * block.counted, adjoint(rows))


def lengths(_: None, block: Block, turn: Array) -> tuple[Array, Array]:
    """The squared length of each row, before and after the turn."""
    rows = judged(block)
    return squared(rows).sum(axis=0), squared(_ALGEBRA.product(turn, rows)).sum(axis=0)


def extent(_: None, block: Block, turn: Array) -> Array:
    return jnp.max(jnp.abs(_ALGEBRA.product(turn, judged(block))))


def sizes(rows: int, block: Block, turn: Array, phi: Array | None) -> Sizes:
    loadings = _ALGEBRA.product(turn, block.arrays[LOADINGS]) * block.counted
    structure = loadings if phi is None else _ALGEBRA.product(phi, loadings)
    return Sizes.of(loadings, structure, block.places, rows)


def terms(split: RowSums, block: Block, *given: Any) -> Any:
    """The sums, and their weighted total's slopes with respect to the turn and to `carried`."""
    return _terms(split, block, *given)[0]


def rough_terms(split: RowSums, block: Block, *given: Any) -> Any:
    """In single precision."""
    return terms(split, *jax.tree.map(_single, (block, *given)))


def modelled_terms(split: RowSums, block: Block, *given: Any) -> Any:
    """The same, and the stiffness."""
    results, loadings, slopes = _terms(split, *jax.tree.map(_single, (block, *given)))
    return results, stiffness(_ALGEBRA, loadings, slopes.conj())


def _terms(
    split: RowSums, block: Block, turn: Array, fixed: Any, carried: Any, weights: Any
) -> Any:
    def sums(loadings: Array, carried: Any) -> Any:
        known = {**fixed, **block.arrays, **dict(zip(split.carried, carried, strict=True))}
        return split.terms(known | {LOADINGS: loadings}, block.counted)

    rows = judged(block)
    loadings = _ALGEBRA.product(turn, rows)
    results, pull_back = jax.vjp(sums, loadings, carried)
    slopes, of_carried = pull_back(weights)
    return (results, _ALGEBRA.cross(slopes, rows), of_carried), loadings, slopes


def judged(block: Block) -> Array:
    matrix = block.arrays[LOADINGS]
    return matrix * block.arrays[WEIGHTS] if WEIGHTS in block.arrays else matrix


def _single(values: Array) -> Array:
    kinds = {"f": jnp.float32, "c": jnp.complex64}
    return values.astype(kinds.get(values.dtype.kind, values.dtype))
