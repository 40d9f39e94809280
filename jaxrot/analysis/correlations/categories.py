"""Ordinal items as cuts through normal variables."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtr, ndtri

FEW_CATEGORIES = 4  # with no more, Pearson's correlations mislead (Rhemtulla et al. 2012)
MOST_CATEGORIES = 11  # an item with more is continuous
FAR = 8.5  # a threshold that nobody passes


class Categories(NamedTuple):
    """For the ordinal items, padded to the same number."""

    items: np.ndarray  # their places among the variables
    levels: np.ndarray  # the answers that occur, rising, and then NaN
    thresholds: np.ndarray  # between them, with the batch's leading axes

    def indicators(self, values: np.ndarray) -> np.ndarray:
        """Items by categories by rows."""
        return values.mT.take(self.items, axis=-2)[..., None, :] == self.levels[..., None]

    def bounds(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Between which the normal variable lies; for a code of -1, anywhere."""
        edges = np.pad(self.thresholds, [(0, 0), (1, 1)], constant_values=(-FAR, FAR))
        items = np.arange(len(edges))
        return edges[items, np.maximum(codes, 0)], edges[items, np.where(codes < 0, -1, codes + 1)]

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Counted from zero, with -1 for an answer that is missing or has no category."""
        return (np.arange(1, self.levels.shape[1] + 1) @ self.indicators(values)).mT - 1

    def nearest_codes(self, values: np.ndarray) -> np.ndarray:
        """For new rows, whose answers may not have occurred before."""
        own = values[..., self.items]
        middles = (self.levels[:, 1:] + self.levels[:, :-1]) / 2
        return np.where(np.isnan(own), -1, np.sum(own[..., None] > middles, axis=-1))

    def deviations(self) -> np.ndarray:
        """Of the answers."""
        shares = np.diff(ndtr(self.thresholds), prepend=0, append=1)
        levels = np.nan_to_num(self.levels - self.levels[:, :1])
        return np.sqrt(np.vecdot(shares, levels**2) - np.vecdot(shares, levels) ** 2)


def levels_of(values: np.ndarray, most: int, all_or_none: bool) -> dict[int, np.ndarray]:
    """The columns with at most so many different values, over a whole batch."""
    values = values.reshape(-1, values.shape[-1])
    places, most = np.arange(values.shape[1]), min(most, len(values) // 2)
    for some in (values[:64], values):  # the first rows tell most continuous variables
        ranked = some.T.take(places, axis=0)
        ranked.sort()
        new = np.isfinite(ranked)
        new[:, 1:] &= ranked[:, 1:] != ranked[:, :-1]
        few = np.count_nonzero(new, axis=1) <= most
        if all_or_none and not few.all():
            return {}
        places = places[few]
    return {
        int(place): ranked[row, new[row]]
        for place, row in zip(places, np.flatnonzero(few), strict=True)
    }


def padded(levels: dict[int, np.ndarray]) -> np.ndarray:
    table = np.full((len(levels), max(2, *map(len, levels.values()))), np.nan)
    for row, each in zip(table, levels.values(), strict=True):
        row[: len(each)] = each
    return table


def thresholds(counts: np.ndarray) -> np.ndarray:
    below = np.cumsum(counts, axis=-1, dtype=float)
    return np.clip(ndtri(below[..., :-1] / np.maximum(below[..., -1:], 1)), -FAR, FAR)


def threshold_influence(slopes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What an answer in each category does to a function with these slopes in the `shares`.

    Those are the shares of the answers that lie below each threshold.
    """
    at_or_above = np.cumsum(slopes[..., ::-1], axis=-1)[..., ::-1]
    padding = [(0, 0)] * (slopes.ndim - 1) + [(0, 1)]
    return np.pad(at_or_above, padding) - np.sum(slopes * shares, axis=-1, keepdims=True)
