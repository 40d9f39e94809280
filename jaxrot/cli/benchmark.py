"""`jaxrot benchmark`."""

from argparse import Namespace

import numpy as np

from jaxrot.benchmark.comparison import DEFAULT_SOLVERS, compare_solvers
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.cli import common
from jaxrot.cli.files.write import to_json, write


def execute(arguments: Namespace) -> int:
    common.check_destination(arguments.output, arguments, (".csv", ".json"))
    common.check_plot(arguments, arguments.plot)
    if arguments.file is None:
        loadings = simulate_loadings(
            *arguments.simulate, variance_ratio=arguments.variance_ratio, seed=arguments.seed
        )
    else:
        loadings = common.reader(arguments).loadings(arguments.file)
    criterion, options = common.criterion(arguments.criterion), common.options(arguments)
    solvers = arguments.solvers.split(",") if arguments.solvers else DEFAULT_SOLVERS
    comparison = compare_solvers(loadings, criterion, solvers=solvers, **options)

    records = comparison.table.to_dict("index")
    if arguments.output is not None:
        as_csv = arguments.output.suffix.lower() == ".csv"
        write(arguments.output, {"table": comparison.table} if as_csv else records)
    if arguments.plot is not None:
        from jaxrot import plot

        plain = all(options[name] is None for name in ("normalize", "basis")) and not np.any(
            options["oblique"]
        )
        planar = plain and loadings.shape[-1] == 2 and not np.iscomplexobj(loadings)
        with common.figure(arguments.plot, 2 + planar) as panels:
            plot.convergence(comparison, panels[0])
            plot.performance_profile(comparison, panels[1])
            if planar:
                first = loadings if loadings.ndim == 2 else loadings[(0,) * (loadings.ndim - 2)]
                plot.criterion_by_angle(
                    first, criterion, panels[2], parameters=options["parameters"]
                )
    print(to_json(records) if arguments.json else comparison)
    return 0
