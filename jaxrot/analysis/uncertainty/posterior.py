"""Summaries of aligned draws."""

from typing import Any

import numpy as np

from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty, summarise
from jaxrot.analysis.uncertainty.statistics import Spread
from jaxrot.labels import any_axis, factor_axis, labelled
from jaxrot.rotation.arguments import fraction


def intervals(aligned: Any, level: float) -> Uncertainty:
    loadings, phi = (each.reshape(-1, *each.shape[-2:]) for each in _stacks(aligned))
    kept = np.isfinite(loadings).all(axis=(1, 2))
    if kept.sum() < 2 or np.iscomplexobj(loadings):
        raise ValueError("intervals need at least two real draws")
    draws, spread = Estimates(loadings[kept], phi[kept]), Spread(fraction(level, "level"))
    variables = aligned.variables and any_axis(aligned.variables)
    factors = factor_axis(variables, phi.shape[-1])
    mean = Estimates(
        labelled(draws.loadings.mean(0), variables), labelled(draws.phi.mean(0), factors)
    )
    limits = map(Estimates, *map(spread.limits, mean, draws, strict=True), strict=True)
    errors = Estimates(*map(spread.errors, draws))
    counts = {"replicates": draws, "n_failed": int(np.sum(~kept)), "spread": spread}
    return summarise(mean, errors, level, "percentiles of the draws", list(limits), **counts)


def summary(aligned: Any, level: float) -> Any:
    found = intervals(aligned, level)
    names = {"estimate": "mean", "standard error": "sd"}
    table, stacks = found.to_frame().rename(columns=names), _stacks(aligned)
    if stacks.loadings.ndim == 4 and stacks.loadings.shape[1] >= 4:
        table["r_hat"] = found.listed(Estimates(*map(_split_r_hat, stacks)))
    return table


def _stacks(aligned: Any) -> Any:
    loadings = np.asarray(aligned.loadings)
    *batch, _, factors = loadings.shape
    phi = np.eye(factors) if aligned.phi is None else aligned.phi
    return Estimates(loadings, np.broadcast_to(phi, (*batch, factors, factors)))


def _split_r_hat(chains: np.ndarray) -> np.ndarray:
    """Gelman and Rubin's, with each half of a chain for a chain."""
    half = chains.shape[1] // 2
    halves = np.ma.masked_invalid(np.concatenate([chains[:, :half], chains[:, -half:]]))
    within, between = (
        halves.var(axis=1, ddof=1).mean(axis=0),
        halves.mean(axis=1).var(axis=0, ddof=1),
    )
    return np.sqrt(((half - 1) / half + between / within).filled(np.nan))
