"""`jaxrot pca`."""

from argparse import Namespace
from typing import Any

from jaxrot.analysis.components import pca
from jaxrot.cli import analyses, common


def execute(arguments: Namespace) -> int:
    options = analyses.prepare(arguments)
    data = common.reader(arguments).data(arguments.file)
    count, suggestion = analyses.number_of_factors(arguments, data=data)
    fit = pca(
        data,
        count,
        standardize=arguments.standardize,
        on=arguments.on,
        subset=_subset(arguments.subset, count),
        **options,
    )
    extra = {"eigenvalues": fit.eigenvalues, "variance_ratio": fit.variance_ratio}
    return analyses.present(arguments, fit, data, suggestion, extra)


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
