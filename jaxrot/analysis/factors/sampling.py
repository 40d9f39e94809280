"""What only the rows can tell of a fit: its test, and the covariance of its estimates."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.correlations.incomplete import Gaps
from jaxrot.analysis.correlations.influence import influence
from jaxrot.analysis.factors import goodness
from jaxrot.analysis.factors.extraction import Extraction, heywood_cases
from jaxrot.analysis.factors.full_information import (
    Incomplete,
    incomplete_covariance,
    incomplete_test,
)
from jaxrot.analysis.factors.goodness import Fit, Test
from jaxrot.analysis.factors.tangent import Tangent, bending, implied

_MOST_SAVED = 2**23  # numbers in the covariances that a pickle holds


@dataclass(eq=False)
class Sampling:
    """It works them out when they are asked for. A pickle holds the answers, and not the rows."""

    evidence: Evidence
    extraction: Extraction  # of standardised variables; NaN where there is none
    likelihood: bool
    standardize: bool = True
    robust: bool = False  # then complete continuous data get the scaled test too
    incomplete: Incomplete | None = None
    saved: dict[Any, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        centred = self.evidence.centred
        self.has_rows = centred is not None
        self.pieced = self.evidence.is_pieced
        self.observed_mean: Any = centred and centred.mean
        self.evidence = self.evidence.detached()

    def members(self, index: tuple[Any, ...]) -> Sampling:
        """For a part of a batch."""
        part = copy(self)
        part.evidence, part.extraction = (
            self.evidence.member(index),
            Extraction(*(x[index] for x in self.extraction)),
        )
        part.incomplete = self.incomplete and Incomplete(*(each[index] for each in self.incomplete))
        part.observed_mean = self.observed_mean[index] if self.has_rows else None
        places = {
            old: np.unravel_index(new, np.shape(index[0]))
            for new, old in enumerate(zip(*map(np.ravel, index), strict=True))
        }
        part.saved = {
            (places[old], robust): x for (old, robust), x in self.saved.items() if old in places
        }
        if "fit" in vars(self):
            part.fit = Fit._make(np.asarray(x)[index] if np.ndim(x) else x for x in self.fit)
        return part

    @cached_property
    def fit(self) -> Fit:
        evidence, (loadings, own, *_) = self.evidence, self.extraction
        valid = np.isfinite(own).all(axis=-1)
        safe = np.where(valid[..., None, None], evidence.matrix, np.eye(own.shape[-1]))
        definite = valid & matrices.is_definite(safe)
        test = goodness.likelihood_ratio(safe, loadings, own, evidence.n_obs, definite)
        unseen = (
            int(np.broadcast_to(evidence.unseen, safe.shape).sum(axis=(-2, -1)).max(initial=0)) // 2
        )
        degrees = goodness.degrees_of_freedom(*loadings.shape[-2:]) - unseen
        if self.pieced or self.robust or self.incomplete:
            test = Test(*(np.broadcast_to(each, valid.shape).copy() for each in test))
            test = test._replace(rows=test.rows.astype(float))
            for index in map(tuple, np.argwhere(valid).tolist()):
                member, better = evidence.member(index), None
                if self.incomplete:
                    better = incomplete_test(member, self.incomplete.deviance[index])
                elif member.is_pieced or self.robust:
                    given = loadings[index], own[index], test.discrepancy[index]
                    better = goodness.scaled_test(influence(member), *given)
                for whole, part in zip(test, better or (), strict=False):
                    whole[index] = part
        residuals = evidence.matrix - implied(loadings, own)
        return goodness.indices(test, residuals, degrees, unseen, evidence.n_obs)

    def covariance(self, index: tuple[int, ...], robust: bool) -> np.ndarray:
        """Of one fit's loadings, row by row, and uniquenesses, in the units that it shows."""
        key = index, robust or self.pieced
        if self.has_rows and self.evidence.centred is None and (key[1] or self.incomplete):
            if key not in self.saved:
                raise ValueError(
                    "the fit was saved without its data, and without these errors; fit again"
                )
            return self.saved[key]
        member = self.evidence.member(index)
        loadings, own = self.extraction.loadings[index], self.extraction.uniquenesses[index]
        if self.incomplete is not None:
            return self._of_incomplete(member, index, robust)

        weights = 1 / np.outer(own, own) if self.likelihood else np.ones_like(member.matrix)
        weights[np.diag_indices(len(own))] *= heywood_cases(own)  # no longer a parameter
        source, model = influence(member, robust), implied(loadings, own)
        misfit = weights * (source.centre(model) - model)
        rises = self.likelihood * ~heywood_cases(own) / own
        tangent = Tangent(loadings, weights, bending(loadings, misfit, rises))
        total = np.zeros((loadings.size + len(own),) * 2)
        for block in source.blocks(source.centre(model)):
            growth = np.diagonal(block, axis1=1, axis2=2) / 2
            moves = tangent.followed(block * (1 - np.eye(len(own))))
            moves = self._shown(index, moves, growth, member.deviation)
            total += moves.T @ moves
        return total

    def _of_incomplete(self, member: Evidence, index: tuple[int, ...], robust: bool) -> np.ndarray:
        assert member.centred is not None and self.incomplete is not None
        loadings, own = self.extraction.loadings[index], self.extraction.uniquenesses[index]
        deviation, spread = self.incomplete.deviation[index], member.centred.spread
        mean, scale = (
            (self.incomplete.mean[index] - member.centred.mean) / spread,
            deviation / spread,
        )
        given = mean, loadings * scale[:, None], own * scale**2
        covariance = incomplete_covariance(Gaps(member.centred), *given, robust)
        units = np.eye(len(covariance))
        moves = units[:, : loadings.size].reshape(-1, *loadings.shape) / scale[:, None]
        growth = np.vecdot(moves, loadings) + units[:, loadings.size :] / (2 * scale**2)
        slopes = self._shown(index, moves - growth[..., None] * loadings, growth, deviation)
        return slopes.T @ covariance @ slopes

    def _shown(self, index: Any, moves: np.ndarray, growth: np.ndarray, units: np.ndarray) -> Any:
        """From changes in the standardised loadings, and relative ones in the deviations."""
        loadings, own = self.extraction.loadings[index], self.extraction.uniquenesses[index]
        of_own = -2 * np.vecdot(moves, loadings)
        if not self.standardize:
            moves = (moves + growth[..., None] * loadings) * units[:, None]
            of_own = (of_own + 2 * growth * own) * units**2
        return np.hstack([moves.reshape(len(moves), -1), of_own])

    def __getstate__(self) -> dict[str, Any]:
        state, (loadings, own, _, converged) = {"fit": self.fit, **vars(self)}, self.extraction
        if self.evidence.centred is None:
            return state
        saved = {}
        if own.size * own.shape[-1] * (loadings.shape[-1] + 1) ** 2 <= _MOST_SAVED:
            usable = converged & np.isfinite(own).all(axis=-1)
            for index in map(tuple, np.argwhere(usable).tolist()):
                for robust in (True, False) if self.incomplete else (True,):
                    with suppress(np.linalg.LinAlgError):
                        saved[index, robust] = self.covariance(index, robust)
        return state | {"evidence": replace(self.evidence, centred=None), "saved": saved}
