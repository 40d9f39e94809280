"""From the `oblique` option to a geometry."""

from typing import Any

import numpy as np

from jaxrot.geometry import Geometry, Oblique, Orthogonal, PartlyOblique
from jaxrot.labels import labels_of, matched
from jaxrot.rotation.arrays import numeric
from jaxrot.rotation.criterion import Choice
from jaxrot.trees import is_traced


def choose_geometry(oblique: Any, choice: Choice, columns: int, dtype: np.dtype) -> Geometry:
    traits = choice.traits
    geometry = _geometry(traits.oblique if oblique is None else oblique, columns)
    if geometry.correlated != traits.oblique and traits.instead:
        kind = "oblique" if geometry.correlated else "orthogonal"
        raise ValueError(f"{choice.name} has no {kind} optimum; use {traits.instead}")
    if geometry.correlated and dtype.kind == "c" and not traits.second_target:
        raise ValueError("complex loadings can only be rotated unitarily, or by promax")
    return geometry


def _geometry(oblique: Any, columns: int) -> Geometry:
    if isinstance(oblique, Geometry):
        return oblique
    if isinstance(oblique, bool | np.bool_):
        return Oblique() if oblique else Orthogonal()
    mask = _mask(oblique, columns)
    if mask.all():
        return Oblique()
    return PartlyOblique.of(mask) if mask.sum() > columns else Orthogonal()


def _mask(given: Any, columns: int) -> np.ndarray:
    if np.isscalar(given) or isinstance(given, type):
        raise TypeError(
            f"oblique must be True, False, None, an m x m mask or a geometry object, not {given!r}"
        )
    if is_traced(given):
        raise TypeError("the mask in oblique is compiled in, so it cannot be traced; use NumPy")
    mask = np.asarray(numeric(matched(given, "oblique", labels_of(given).columns, True), "oblique"))
    if mask.shape != (columns, columns):
        raise ValueError(
            f"oblique must be True, False or a {columns} x {columns} mask of the pairs of factors "
            f"that may correlate, which all matrices share; not of shape {mask.shape}"
        )
    mask = np.where(np.eye(columns), 1, mask)
    if not np.isin(mask, (0, 1)).all():
        raise ValueError(
            "the mask in oblique must hold True or 1 for a pair that may correlate, and False or 0 "
            f"for one that may not; not {mask[~np.isin(mask, (0, 1))][0]}"
        )
    for row, column in np.argwhere(mask > mask.T):
        raise ValueError(
            f"the mask in oblique must be symmetric, but [{row}, {column}] is true and "
            f"[{column}, {row}] is false (counting from 0); mask | mask.T completes a triangle"
        )
    return mask.astype(bool)
