"""`jaxrot criteria`."""

import inspect
from argparse import Namespace

from jaxrot.criteria.catalogue import BUILT_INS, Criterion, Traits, traits_of
from jaxrot.names import look_up


def execute(arguments: Namespace) -> int:
    if arguments.name is not None:
        function = look_up("criterion", arguments.name, BUILT_INS)
        print(f"{_call(function)}: {_geometries(function)}\n\n{_description(function)}")
        return 0
    print("S holds the squared loadings; the first geometry is the default.\n")
    for _, function in sorted(BUILT_INS.items()):
        summary = _description(function).splitlines()[0]
        print(f"{_call(function)}: {_geometries(function)}\n    {summary}")
    return 0


def _call(function: Criterion) -> str:
    _, *parameters = inspect.signature(function).parameters.values()
    listed = ", ".join(str(each.replace(annotation=each.empty)) for each in parameters)
    return function.__name__ + (f"({listed})" if listed else "")


def _geometries(function: Criterion) -> str:
    traits = traits_of(function) or Traits()
    both = ["oblique", "orthogonal"] if traits.oblique else ["orthogonal", "oblique"]
    return both[0] if traits.instead else " or ".join(both)


def _description(function: Criterion) -> str:
    return (inspect.getdoc(function) or "").partition(">>>")[0].strip()
