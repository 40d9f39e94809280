"""`jaxrot pca`."""

from argparse import Namespace
from typing import Any

import numpy as np

from jaxrot.analysis.components import pca
from jaxrot.analysis.correlations.answers import decoded
from jaxrot.analysis.correlations.moments import Centred, data_array, screened
from jaxrot.analysis.factors.parallel import Scree, count_components, parallel_analysis
from jaxrot.cli import analyses, common
from jaxrot.cli.files.formats import FIELDS, read_field
from jaxrot.cli.files.write import write
from jaxrot.labels import labels_of
lazy from jaxrot import plot


def execute(arguments: Namespace) -> int:
    if arguments.file.suffix.lower() in FIELDS:
        return _of_field(arguments)
    if arguments.variable or arguments.coslat:
        raise ValueError("--variable and --coslat are for NetCDF fields")
    options, (data, source) = analyses.prepare(arguments), analyses.source(arguments)
    wanted = arguments.number is None or arguments.plot and (data is not None or arguments.n_obs)
    suggestion = _suggestion(arguments, **source) if wanted else None
    fit = _fit(arguments, analyses.chosen_number(arguments, suggestion), **source, **options)
    head = [repr(suggestion), ""] if arguments.number is None else []
    extra = {"eigenvalues": fit.eigenvalues, "variance_ratio": fit.variance_ratio}
    return analyses.present(arguments, fit, data, suggestion, extra, (head, ()))


def _fit(arguments: Namespace, count: int, **given: Any) -> Any:
    given |= {name: getattr(arguments, name) for name in ("standardize", "on", "missing")}
    return analyses.finished(
        arguments, pca(n_components=count, subset=_subset(arguments.subset, count), **given)
    )


def _suggestion(
    arguments: Namespace, data: Any = None, na_values: Any = None, **matrix: Any
) -> Scree:
    if data is None:
        if not arguments.standardize and not np.allclose(np.diagonal(matrix["corr"]), 1):
            raise ValueError("give -n for a matrix of covariances, or --standardize")
        return parallel_analysis(**matrix, seed=arguments.seed)
    if not isinstance(data, Centred):
        values = decoded(data_array(data), na_values, labels_of(data).columns)
        data = screened(values[:, ~np.isnan(values).all(axis=0)], arguments.missing, [])
    return count_components(data, arguments.standardize, arguments.seed)


def _of_field(arguments: Namespace) -> int:
    options = analyses.prepare(arguments, (".nc",))
    if (
        arguments.number is None
        or arguments.corr
        or arguments.jackknife
        or arguments.bootstrap
        or arguments.json
    ):
        raise ValueError("a field needs -n; for intervals or JSON, use Python")
    field = read_field(arguments.file, arguments.variable)
    codes = analyses.codes_of(arguments.na, np.empty((0, 1)))
    options |= {
        "dim": arguments.observations.split(","),
        "weights": "coslat" if arguments.coslat else None,
    }
    fit = _fit(arguments, arguments.number, data=field, na_values=codes and codes[0], **options)
    if arguments.output:
        names = ("loadings", "phi", "communalities", "variance", "variance_ratio", "mean")
        write(arguments.output, {name: getattr(fit, name) for name in names})
    if arguments.scores:
        write(arguments.scores, {"scores": fit.scores(field)})
    print(fit)
    if arguments.plot:
        mapped, count = (
            fit.loadings.squeeze().ndim - (arguments.number > 1) == 2,
            min(arguments.number, 6),
        )
        with common.figure(arguments.plot, count if mapped else 1, 3.5) as panels:
            plot.maps(fit, panels, factors=range(count)) if mapped else plot.curves(fit, panels[0])
    return 0 if fit.converged else common.NOT_CONVERGED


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
