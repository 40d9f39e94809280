"""Small tables, and a way to save and read them, for the tests of reading files."""

import numpy as np
import pandas as pd

from jaxrot.cli.files.layout import Layout
from jaxrot.cli.files.read import Reader

CORRELATIONS = np.array(
    [[1, 0.48, 0.42, 0.3], [0.48, 1, 0.56, -0.4], [0.42, 0.56, 1, 0.35], [0.3, -0.4, 0.35, 1]]
)


ANSWERS = pd.DataFrame(
    np.random.default_rng(0).integers(1, 6, (12, 4)), columns=["q1", "q2", "q3", "q4"]
)


def read(path, content=None, kind="data", **layout):
    if content is not None:
        path.write_bytes(content.encode())
    return getattr(Reader(print, Layout(**layout)), kind)(path)


MANY = pd.DataFrame(np.random.default_rng(1).integers(1, 6, (40, 4)), columns=list(ANSWERS))


ROWS = MANY.to_csv(index=False)


LOADINGS = "v,A,B,C\na,.7,.3,.1\nb,.6,.2,-.1\nc,.5,-.4,.2\nd,.4,.1,.5\ne,.2,.6,.3\n"
