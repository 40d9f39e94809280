"""`jaxrot factor`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jaxrot.analysis.correlations.adequacy import assess
from jaxrot.analysis.factors.count import count_from
from jaxrot.analysis.factors.model import factor_analysis
from jaxrot.cli import analyses, common
lazy from jaxrot import plot


def execute(arguments: Namespace) -> int:
    options, (data, source) = analyses.prepare(arguments), analyses.source(arguments)
    for name in ("method", "correlation", "missing", "standardize", "robust"):
        options[name] = getattr(arguments, name)
    fit = analyses.finished(
        arguments, factor_analysis(n_factors=arguments.number, **source, **options)
    )
    evidence, counted = fit.sampling.evidence, fit.count
    if arguments.count or counted is None and arguments.plot and fit.n_obs is not None:
        counted = count_from(evidence)

    reports: dict[str, Any] = {"count": counted} if arguments.count else {}
    with suppress(ValueError):  # least squares takes matrices that have no inverse
        reports["suitability"] = assess(evidence, latent=False)
    if arguments.reliability:
        reports["reliability"] = fit.reliability()
    if arguments.schmid_leiman:
        reports["schmid_leiman"] = fit.schmid_leiman()
    extra = {
        name: getattr(fit, name) for name in ("uniquenesses", "heywood", "method", "correlation")
    }
    extra |= {"fit": fit.fit._asdict(), **dict(_fields(reports))}
    foot = _blocks(reports, "reliability", "schmid_leiman")
    if arguments.scores:
        extra["determinacy"] = determinacy = fit.determinacy(arguments.score_method)
        foot.append(f"Determinacy of the scores: {', '.join(f'{x:.3f}' for x in determinacy)}")

    around = _blocks(reports, "suitability", "count"), foot
    scree, method = counted and counted.scree, arguments.score_method
    status = analyses.present(arguments, fit, data, scree, extra, around, method=method)
    if arguments.diagram:
        with common.figure(arguments.diagram, 1, plot.diagram_height(len(fit.loadings))) as panels:
            hide = 0.3 if arguments.hide is None else arguments.hide
            plot.diagram(reports.get("schmid_leiman", fit), panels[0], hide=hide)
    return status


def _blocks(reports: dict[str, Any], *names: str) -> list[Any]:
    return [block for name in names if name in reports for block in reports[name].blocks()]


def _fields(reports: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Tables stand alone, so that each gets a sheet."""
    for name, report in reports.items():
        if name == "count":
            yield from {"count": report.rules().to_dict(), "fits": report.fits()}.items()
            continue
        tables = {key: each for key, each in vars(report).items() if getattr(each, "ndim", 0)}
        yield name, {key: each for key, each in vars(report).items() if key not in tables}
        yield from ((f"{name}_{key}", each) for key, each in tables.items() if key != "phi")
