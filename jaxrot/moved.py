"""Let pickles find the classes and functions that a release kept elsewhere."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_NEW_HOMES = {
    "analysis.common_factors": "analysis.factors.model",
    "analysis.convergence": "benchmark.comparison",
    "analysis.goodness": "analysis.factors.goodness",
    "analysis.moments": "analysis.correlations.moments",
    "analysis.parallel": "analysis.factors.parallel",
    "criteria.components": "criteria.losses",
    "engine": "search",
    "engine.plan": "search.plan",
}


class _Signpost(ModuleType):
    """It imports nothing until `pickle` asks it for a name."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as tools do that look through all modules
            raise AttributeError(name)
        home = _NEW_HOMES[self.__name__.removeprefix("jaxrot.")]
        return getattr(import_module(f"jaxrot.{home}"), name)


for _old in _NEW_HOMES:
    sys.modules[f"jaxrot.{_old}"] = _Signpost(f"jaxrot.{_old}")
