"""Questionnaires, and what psych and lavaan make of them."""

import json

import numpy as np
import pandas as pd

from tests.support import DATA, SCORES9

CORRELATIONS, FITS, REPORTS = json.loads((DATA / "questionnaires.json").read_text()).values()
ITEMS = pd.read_csv(DATA / "bfi600.csv")
COMPLETE = ITEMS.dropna()
GAPPED = SCORES9.mask((7 * np.arange(1, 302)[:, None] + np.arange(1, 10) ** 2) % 11 < 2)
MIXED = SCORES9.iloc[:, :6].copy()
MIXED.iloc[:, 3:] = np.searchsorted([2, 3, 4], MIXED.iloc[:, 3:], "right")
