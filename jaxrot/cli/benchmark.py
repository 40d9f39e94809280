"""`jaxrot benchmark`."""

from argparse import Namespace
from typing import Any

import numpy as np

from jaxrot.benchmark.comparison import compare_solvers
from jaxrot.benchmark.criteria import compare_criteria
from jaxrot.benchmark.entrants import DEFAULT_SOLVERS
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.cli import common
from jaxrot.cli.files.write import to_json, write
lazy from jaxrot import plot


def execute(arguments: Namespace) -> int:
    common.check_destination(arguments.output, arguments, (".csv", ".json"))
    common.check_plot(arguments, arguments.plot)
    if arguments.criteria and arguments.solvers or arguments.pattern and not arguments.criteria:
        raise ValueError("compare either --solvers, or --criteria with any --pattern")
    source: dict[str, Any] = {"file": str(arguments.file)}
    if arguments.file is None:
        source = {"variance_ratio": arguments.variance_ratio}
        loadings, pattern = simulate_loadings(
            *arguments.simulate, **source, seed=arguments.seed, with_patterns=True
        )
    else:
        loadings = common.reader(arguments).loadings(arguments.file)
        pattern = arguments.pattern and common.read_matrix(arguments, arguments.pattern)
    criterion = common.criterion(arguments.criterion)
    options = {
        name: value for name, value in common.options(arguments).items() if value is not None
    }

    comparison: Any
    if arguments.criteria:
        criteria = {word: common.criterion(word) for word in arguments.criteria.split(",")}
        comparison = compare_criteria(
            loadings, criteria, pattern=pattern, progress=not arguments.quiet, **options
        )
    else:
        names = arguments.solvers or ",".join(DEFAULT_SOLVERS)
        solvers = "all" if names == "all" else names.split(",")
        comparison = compare_solvers(
            loadings, criterion, solvers=solvers, progress=not arguments.quiet, **options
        )

    records = comparison.table.to_dict("index")
    records |= {
        "settings": comparison.settings | source,
        "runs": comparison.runs.to_dict("records"),
    }
    if arguments.output is not None:
        as_csv = arguments.output.suffix.lower() == ".csv"
        write(arguments.output, {"table": comparison.table} if as_csv else records)
    if arguments.plot is not None:
        _draw(arguments, comparison, loadings, criterion, options)
    print(to_json(records) if arguments.json else comparison)
    return 0


def _draw(
    arguments: Namespace, comparison: Any, loadings: Any, criterion: Any, options: dict[str, Any]
) -> None:
    if arguments.criteria:
        with common.figure(arguments.plot, 1) as panels:
            plot.criteria(comparison, panels[0])
        return
    plain = options.keys().isdisjoint(("normalize", "basis")) and not np.any(options.get("oblique"))
    planar = plain and loadings.shape[-1] == 2 and not np.iscomplexobj(loadings)
    with common.figure(arguments.plot, 2 + planar, 5.5) as panels:
        plot.convergence(comparison, panels[0])
        plot.performance_profile(comparison, panels[1])
        if planar:
            first = loadings if loadings.ndim == 2 else loadings[(0,) * (loadings.ndim - 2)]
            plot.criterion_by_angle(first, criterion, panels[2], parameters=options["parameters"])
