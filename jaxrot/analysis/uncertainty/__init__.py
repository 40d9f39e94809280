"""Standard errors and intervals of a fit."""

from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty

__all__ = ["Estimates", "Uncertainty"]
