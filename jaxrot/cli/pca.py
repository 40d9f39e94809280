"""`jaxrot pca`."""

from argparse import Namespace
from typing import Any, cast

from jaxrot.analysis.components import pca
from jaxrot.analysis.factors.parallel import count_components
from jaxrot.cli import analyses


def execute(arguments: Namespace) -> int:
    options = analyses.prepare(arguments)
    data, centred, codes = analyses.read_data(arguments)
    wanted = arguments.number is None or arguments.plot
    suggestion = (
        count_components(centred, arguments.standardize, arguments.seed) if wanted else None
    )
    count = analyses.chosen_number(arguments, suggestion)
    fit = pca(
        cast(Any, centred),
        count,
        standardize=arguments.standardize,
        on=arguments.on,
        subset=_subset(arguments.subset, count),
        na_values=codes,
        **options,
    )
    fit = analyses.finished(arguments, fit)
    head = [repr(suggestion), ""] if arguments.number is None else []
    extra = {"eigenvalues": fit.eigenvalues, "variance_ratio": fit.variance_ratio}
    return analyses.present(arguments, fit, data, suggestion, extra, (head, ()))


def _subset(word: str | None, count: int) -> Any:
    """Components are numbered here as the tables name them, from 1."""
    if word in (None, "auto"):
        return word
    numbers = str(word).split(",")
    if not all(number.isdecimal() and 1 <= int(number) <= count for number in numbers):
        raise ValueError(
            f"--subset takes auto, or numbers from 1 to {count} such as 1,2; not {word!r}"
        )
    return [int(number) - 1 for number in numbers]
