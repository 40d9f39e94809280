"""What a fit keeps in order to repeat itself, out of reach of the caller's later changes."""

import pickle
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import cloudpickle

from jaxrot.analysis.recording import RecordedCriterion
from jaxrot.criteria.catalogue import attach
from jaxrot.rotation.criterion import choose_criterion


class Recipe(NamedTuple):
    """A criterion, or None, and the options of `rotate`."""

    criterion: Any
    options: dict[str, Any]


def keep(criterion: Any, options: dict[str, Any]) -> tuple[Recipe, Recipe]:
    """The recipe to rotate by now, and the one for later, which is complete once that is done."""
    if criterion is None or isinstance(criterion, RecordedCriterion):
        return Recipe(criterion, options), Recipe(criterion, options)
    per_matrix = options.get("per_matrix") or {}
    choice = choose_criterion(criterion, options.get("parameters") or {}, per_matrix, None)
    now = Recipe(choice.function, options | {"parameters": choice.parameters})
    if choice.built_in:
        return now, Recipe(choice.function, _copied(now.options))
    recorded = RecordedCriterion(choice, list(per_matrix))
    return (
        now._replace(criterion=attach(choice.traits, recorded.recorder(choice.function))),
        Recipe(recorded, _copied(options | {"parameters": None})),
    )


def _copied(options: dict[str, Any]) -> dict[str, Any]:
    """Solvers and devices do not change, and compiled code is found again by their identity."""
    return {
        name: value
        if name in ("solver", "device", "backend")
        else deepcopy(dict(value) if isinstance(value, Mapping) else value)
        for name, value in options.items()
    }


class Refit(partial[Any]):
    """A partial for plain `pickle`, although a solver may be made of local functions."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.func, cloudpickle.dumps(_without_device(self.keywords)))


def _without_device(keywords: dict[str, Any]) -> dict[str, Any]:
    """Devices belong to one process, and do not change the answer."""
    return {
        name: _without_device(value) if name == "options" else value
        for name, value in keywords.items()
        if name != "device"
    }


def _restored(function: Callable[..., Any], keywords: bytes) -> Refit:
    return Refit(function, **pickle.loads(keywords))
