"""`jaxrot factor`."""

from argparse import Namespace

from jaxrot.analysis.factors.model import factor_analysis
from jaxrot.cli import analyses, common


def execute(arguments: Namespace) -> int:
    options, reader = analyses.prepare(arguments), common.reader(arguments)
    if arguments.corr and (
        arguments.scores or arguments.jackknife or arguments.bootstrap is not None
    ):
        raise ValueError("scores and resampling need raw data, not --corr")
    if arguments.corr:
        source = {"corr": reader.correlations(arguments.file), "n_obs": arguments.n_obs}
    elif arguments.n_obs is not None:
        raise ValueError("--n-obs goes with --corr")
    else:
        source = {"data": reader.data(arguments.file)}
    count, suggestion = analyses.number_of_factors(arguments, **source)
    fit = factor_analysis(n_factors=count, method=arguments.method, **source, **options)
    extra = {"uniquenesses": fit.uniquenesses, "heywood": fit.heywood, "fit": fit.fit._asdict()}
    return analyses.present(
        arguments, fit, source.get("data"), suggestion, extra, method=arguments.score_method
    )
