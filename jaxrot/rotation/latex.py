"""A table whose labels stay text in LaTeX."""

from typing import Any

import pandas as pd


class PaperTable(pd.DataFrame):  # type: ignore[misc]
    @property
    def _constructor(self) -> type:
        return PaperTable

    def to_latex(self, *arguments: Any, escape: bool = True, **options: Any) -> Any:
        """As pandas', but `&`, `%` and `_` are escaped by default."""
        return super().to_latex(*arguments, escape=escape, **options)
