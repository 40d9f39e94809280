"""Plots. Each function takes matplotlib axes, or makes them, and returns them."""

from jaxrot.plot.convergence import convergence, criterion_by_angle, performance_profile

__all__ = ["convergence", "criterion_by_angle", "performance_profile"]
