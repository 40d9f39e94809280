"""Give the factors of a fit other names and other signs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from jaxrot.labels import any_axis, as_frame, labelled, labelled_like, labels_of
from jaxrot.names import unknown

_SQUARES = ("phi", "score_covariance")


def renamed(fit: Any, names: Iterable[Any] | Mapping[Any, Any]) -> Any:
    known = _names(fit)
    if isinstance(names, Mapping):
        some = {_place(known, old): new for old, new in names.items()}
        names = [some.get(place, old) for place, old in enumerate(known)]
    names = [names] if isinstance(names, str) else list(names)
    if len(names) != len(known) or len(set(names)) < len(names):
        raise ValueError(f"give {len(known)} different names, one for each factor, not {names}")
    factors, variables = any_axis(names), labels_of(fit.loadings).rows
    changes = {
        name: labelled(np.asarray(getattr(fit, name)), factors, factors)
        for name in _SQUARES
        if hasattr(fit, name)
    }
    variables = variables or any_axis(range(len(fit.loadings)))
    changes["loadings"] = labelled(np.asarray(fit.loadings), variables, factors)
    changes["rotation"] = labelled(np.asarray(fit.rotation), labels_of(fit.rotation).rows, factors)
    return replace(fit, **changes)


def reflected(fit: Any, factors: Iterable[Any]) -> Any:
    known = _names(fit)
    signs = np.ones(len(known))
    signs[[_place(known, each) for each in factors]] = -1
    by = dict.fromkeys(_SQUARES, np.outer(signs, signs)) | {"loadings": signs, "rotation": signs}
    changes = {
        name: labelled_like(np.asarray(getattr(fit, name)) * factor + 0.0, getattr(fit, name))
        for name, factor in by.items()
        if hasattr(fit, name)
    }
    return replace(fit, signs=signs * fit.signs, **changes)


def _names(fit: Any) -> list[Any]:
    if np.ndim(fit.status):
        raise ValueError("the factors of a batch differ from fit to fit; align them first")
    return as_frame(fit.loadings).columns.tolist()


def _place(known: list[Any], factor: Any) -> int:
    if factor in known:
        return known.index(factor)
    if isinstance(factor, Integral) and 0 <= int(factor) < len(known):
        return int(factor)
    raise ValueError(unknown("factor", factor, map(str, known)))
