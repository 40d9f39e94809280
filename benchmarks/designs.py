"""Questionnaires with a known number of factors, for simulations."""

from typing import NamedTuple

import numpy as np


class Design(NamedTuple):
    factors: int = 3
    items: int = 4  # for each factor
    loading: tuple[float, float] = (0.5, 0.8)
    correlation: float = 0.3
    rows: int = 300
    gaps: float | str = 0.0  # a share of the cells, "forms" or "sparse"
    categories: int = 0
    spread: float = 0.5  # of the thresholds
    tails: int = 0  # the degrees of freedom of a multivariate t
    minor: float = 0.0  # the variance of each item that fifty minor factors explain

    def __str__(self):
        parts = [
            f"{self.factors} x {self.items} items" if self.factors else f"noise, {self.items} items"
        ]
        parts += [f"loadings {self.loading[0]} to {self.loading[1]}"] * (self.loading != (0.5, 0.8))
        parts += [f"correlated {self.correlation}"] * (self.correlation != 0.3)
        gaps = {"forms": "three forms", "sparse": "one sparse item"}.get(self.gaps)
        parts += [gaps or f"{self.gaps:.0%} gaps"] if self.gaps else []
        parts += [f"{self.categories} categories within ±{self.spread}"] * bool(self.categories)
        parts += ["heavy tails"] * bool(self.tails) + ["minor factors"] * bool(self.minor)
        return ", ".join([*parts, f"n = {self.rows}"])

    @property
    def population(self):
        if not self.factors:
            return np.eye(self.items)
        pattern = np.kron(np.eye(self.factors), np.linspace(*self.loading, self.items)[:, None])
        matrix = (
            pattern @ (self.correlation + (1 - self.correlation) * np.eye(self.factors)) @ pattern.T
        )
        minor = np.random.default_rng(0).normal(size=(len(matrix), 50))
        minor /= np.linalg.norm(minor, axis=1, keepdims=True)
        matrix += self.minor * minor @ minor.T
        np.fill_diagonal(matrix, 1)
        return matrix

    def sample(self, generator, population=None):
        root = np.linalg.cholesky(self.population if population is None else population)
        data, size = generator.normal(size=(self.rows, len(root))) @ root.T, len(root)
        if self.tails:
            data /= np.sqrt(generator.chisquare(self.tails, (self.rows, 1)) / self.tails)
        if self.categories:
            shifts = np.random.default_rng(0).permutation(np.linspace(-1, 1, size)) * self.spread
            cuts = 0.8 * (np.arange(self.categories - 1) - (self.categories - 2) / 2)
            data = np.sum((data - shifts)[..., None] > cuts, axis=-1, dtype=float)
        if self.gaps == "forms":  # a quarter of the items for all, and two of the other quarters
            data[np.arange(self.rows)[:, None] % 3 == np.arange(size) % 4] = np.nan
        elif self.gaps == "sparse":
            data[12:, -1] = np.nan
        else:
            data[generator.random(data.shape) < self.gaps] = np.nan
        return data
