"""Workbooks and other programs' own files."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tests.cli.tables import ANSWERS, CORRELATIONS, read
from tests.support import assert_close


def test_a_matrix_file_is_not_taken_for_respondents(tmp_path):
    table = pd.DataFrame(CORRELATIONS, columns=list("abcd"))
    table.insert(0, "VARNAME_", list("abcd"))
    table.insert(0, "ROWTYPE_", "CORR")
    pyreadstat.write_sav(table, path := tmp_path / "a.sav")
    assert_close(read(path, None, "correlations"), CORRELATIONS, 0)
    with pytest.raises(ValueError, match="text in 'VARNAME_'"):
        read(path)


def test_other_programs_files_bring_their_own_codes(tmp_path):
    coded, expected = ANSWERS.astype(float), ANSWERS.astype(float)
    coded.iloc[2, 1], expected.iloc[2, 1] = 0, np.nan
    people = {"person": list("abcdefghijkl")}
    labels = {"variable_value_labels": {"q1": {1: "never", 5: "always"}}}
    pyreadstat.write_sav(
        coded.assign(**people), tmp_path / "a.sav", missing_ranges={"q2": [0]}, **labels
    )
    pyreadstat.write_dta(expected.assign(**people), tmp_path / "a.dta", **labels)
    pyreadstat.write_xport(expected.assign(**people), tmp_path / "a.xpt")
    expected.assign(**people).to_parquet(tmp_path / "a.parquet")
    for path in list(tmp_path.iterdir()):
        assert_close(table := read(path), expected, 0)
        assert list(table.index) == people["person"]
        assert list(read(path, columns="q3:q4")) == ["q3", "q4"]
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(ValueError, match="is not a whole"):
            read(path)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("XFD20000", " ", None),
        ("B3", "#DIV/0!", "'#DIV/0!' on line 3"),
        ("B3", "=A1*2", r"'=A1\*2' on line 3"),
    ],
)
def test_odd_cells_of_a_workbook(cell, value, message, tmp_path):
    ANSWERS.to_excel(path := tmp_path / "book.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active[cell] = value
    book.save(path)
    if message is None:
        assert_close(read(path), ANSWERS, 0)
    else:
        with pytest.raises(ValueError, match=message):
            read(path)


def test_a_truncated_sheet(tmp_path):
    ANSWERS.to_excel(tmp_path / "whole.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "whole.xlsx") as old,
        zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name)[: 700 if "sheet1" in name else None])
    with pytest.raises(ValueError, match="not a whole Excel file"):
        read(tmp_path / "cut.xlsx")
