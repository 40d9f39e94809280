"""What stands beside or amid a table's values is left out, or named."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.tables import ANSWERS, LOADINGS, MANY, ROWS, read
from tests.support import assert_close


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("Item,F1,F2\nq1,.7,.3\nq2,.6,.2,reversed\nq3,.5,.4\n", ["q1", "q2", "q3"]),
        ("Item,F1,F2\n1,.7,.3\n2R,.6,.2\n3,.5,.4\n", ["1", "2R", "3"]),
        ("No.,Text,F1,F2\n7,Sad,.7,.3\n2,Low,.6,.2\n5,Ill,.5,.4\n", ["Sad", "Low", "Ill"]),
        ('v F1 F2\n"a ""b""" .7 .3\n"c \\"d\\"" .6 .2\ne .5 .4\n', ['a "b"', 'c "d"', "e"]),
        ("v\t\tF1\tF2\nlong name\t.7\t.3\nb\t\t.6\t.2\nc\t\t.5\t.4\n", ["long name", "b", "c"]),
        ("v,F1,F2\na,.7,.3\n,(.04),(.1)\nb,.6,.2\n,(.05),(.1)\nc,.5,.4\n", ["a", "b", "c"]),
        (
            "           v  F1  F2\n      1. Sad  .7  .3\n"
            "2. Irritable  .6  .2\n      3. Ill  .5  .4\n",
            ["1. Sad", "2. Irritable", "3. Ill"],
        ),
        (
            "v,F1,F2\na,.7** (.04),.3 (.1)*\nb,.6 (.05),.2 (.1)\nc,.5 (.04),.4 (.1)\n",
            ["a", "b", "c"],
        ),
    ],
)
def test_what_describes_the_variables_is_no_factor(content, labels, tmp_path):
    table = read(tmp_path / "table.txt", content, "loadings")
    assert (list(table.index), list(table)) == (labels, ["F1", "F2"])
    assert_close(table, [[0.7, 0.3], [0.6, 0.2], [0.5, 0.4]], 0)


def test_a_variable_may_share_its_name_with_a_column_of_wording(tmp_path):
    content = "v,Text,F1,F2\nText,reads,.7,.3\nTalk,says,.6,.2\nDraw,draws,.5,.4\n"
    assert list(read(tmp_path / "a.csv", content, "loadings").index) == ["Text", "Talk", "Draw"]


def test_options_about_labels_lose_no_factor(tmp_path):
    path, content = tmp_path / "a.csv", "scale,v,F1,F2\nA,a,.7,.3\nA,b,.6,.2\nB,c,.5,.4\n"
    table = read(path, content, "loadings", labels=True, drop=("scale",))
    assert (list(table.index), list(table)) == (list("abc"), ["F1", "F2"])
    assert list(read(path, content, "loadings", labels=True).index) == list("AAB")
    table = read(path, "F1,F2,remark\n.7,.3,\n.6,.2,odd\n.5,.4,\n", "loadings")
    assert (list(table.index), list(table)) == ([1, 2, 3], ["F1", "F2"])
    with pytest.raises(ValueError, match="--keep 'h2'"):
        read(path, content.replace("F", "h"), "loadings")


def test_a_target_with_wording_and_marks_for_free_cells(tmp_path):
    target = read(tmp_path / "a.csv", "v,text,A,B\na,Sad,?,0\nb,Low,0,*\nc,Ill,,0\n", "matrix")
    assert_close(target, [[np.nan, 0], [0, np.nan], [np.nan, 0]], 0)


def test_comments_and_repeated_headers_are_no_respondents(tmp_path):
    header, *rows = ROWS.split()
    lines = ["# Age, Sex, Class, 2024", header, *rows[:9], "# second class", *rows[9:20]]
    assert_close(
        table := read(tmp_path / "a.csv", "\n".join([*lines, header, *rows[20:]])), MANY, 0
    )
    assert list(table) == list(MANY)


def test_loadings_go_on_under_their_header(tmp_path):
    content = LOADINGS.replace("A,B,C", "1,2,3").replace("c,", "Table 2 (continued)\nv,1,2,3\nc,")
    assert list(read(tmp_path / "table.csv", content, "loadings").index) == list("abcde")


def test_a_survey_with_several_header_rows(tmp_path):
    rows = (
        ANSWERS.assign(start="2001-01-01 10:00", done=100, note="fine")
        .to_csv(index=False)
        .split("\n")
    )
    survey = "\n".join(
        [rows[0], "Why?,How?,Who?,When?,Start,Done,Note", "{},{},{},{},{},{},{}", *rows[1:]]
    )
    with pytest.raises(ValueError, match=r"'start', 'note'.*--columns"):
        read(tmp_path / "survey.csv", survey)
    for columns in ("q*", "q1:q4", "q1-q3, q4"):
        table = read(tmp_path / "survey.csv", columns=columns)
        assert (list(table), list(table.index)) == (list(ANSWERS), list(range(1, 13)))
        assert_close(table, ANSWERS, 0)


def test_a_word_can_be_declared_missing(tmp_path):
    content = ROWS + "refused,2,refused,1\n"
    with pytest.raises(ValueError, match=r"'refused' on line 42.*--na"):
        read(tmp_path / "table.csv", content)
    assert list(read(tmp_path / "table.csv", gaps=("refused",)).isna().sum()) == [1, 0, 1, 0]


def test_units_blank_rows_and_truth_values(tmp_path):
    path = tmp_path / "table.csv"
    assert read(path, "a,b\ncm,kg\n1.5,2\n3,1\n2,2\n").shape == (3, 2)
    assert read(path, "a,b\n-,-\n1.5,2\n3,1\n2,2\n").shape == (3, 2)
    assert list(read(path, "a,b\n,\n1,2\n3,1\n,\n,\n,\n").index) == [2, 3]
    assert_close(read(path, (ANSWERS > 2).to_csv(index=False)), ANSWERS > 2, 0)


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("data", ROWS + ",".join(map(str, MANY.sum())), "totals.*--drop '41'"),
        ("data", ROWS + ",,,\n" + ",".join(map(str, MANY.mean().round(2))), "--drop '42'"),
        ("data", ROWS.replace("q1,q2,q3,q4", "1,2,5,9"), "--header"),
        ("data", MANY.to_csv() + "Sample size,40,,,", "'Sample size' looks like a note"),
        ("data", MANY.to_csv() + "\nWave,2", "'Wave' looks like a note"),
        ("data", "a;b\n1,25;2,5\n3,5;9.125\n", "'9.125' on line 3"),
        ("loadings", LOADINGS + "\nReliability,.8,.7,.7", "'Reliability' looks like a summary"),
        ("loadings", LOADINGS + "A,1,.2,.1\nB,.2,1,0\nC,.1,0,1", "--drop 'A' --drop 'B'"),
        ("correlations", " a b\na 1 .2\nb .2 1\nc .1 .3\n c d\na .1 .1\nb .3 0", "another table"),
        ("loadings", "PC1 PC2\n{0}RC1 RC2\n{0}".format("a .7 .3\nb .6 .2\nc .5 .4\n"), "another"),
        ("data", pd.concat([MANY, MANY.describe()]).to_csv(), "--drop 'std' --drop 'mean'"),
        ("data", MANY.to_csv() + "\n" + MANY.corr().to_csv(), "line 43 begins another table"),
        ("data", MANY.to_csv() + MANY.corr().to_csv(), "'q1' looks like a row of correlations"),
        ("data", MANY.to_string(max_cols=2), "abridged"),
        ("data", "# A tibble: 9 x 2\n a b\n1 2 3\n2 1 4\n# i 7 more rows", "abridged"),
        ("matrix", "v A B\na 0\nb 0 1\nc 1 0\n", "line 2 is short"),
        ("loadings", LOADINGS.replace(",C", ",A"), "two columns are called 'A'"),
        ("data", ROWS + "1,2,3\n1,2,3,4", "line 42 has 3 cells"),
        ("data", ROWS + "1,2,3,4,5\n1,2,3,4", "line 42 has 5 cells"),
        ("data", ROWS + "agree,agree,never,agree", "'agree' on line 42"),
        ("data", 'a,b,c\n1,2,"I said\n2,1,ok\n3,3,about 6"\n1,1,ok', "takes in rows"),
        ("loadings", LOADINGS + "% Varianz,.26,.13,.08", "'% Varianz' looks like a summary"),
        ("correlations", ",a,b,c\na,1\nb,.4,1\nc,(.3),.2,1", "no number for 'a' and 'c'"),
        (
            "loadings",
            "v,Key,A,B\na,1,.7,.3\nb,-1,.6,.2\nc,1,.5,.4\nd,1,.1,.6",
            "'Key' looks like a",
        ),
        ("data", "v\t\ta\tb\nw\t1\t2\nx\t3\t1\ny\t\t2\t1\nz\t\t\t3", "are some tabs repeated"),
        ("loadings", LOADINGS + "Alpha,.81,.77,.72", "'Alpha' looks like a summary"),
        ("loadings", LOADINGS.replace("A,B,C", "F1,F2,rit"), "'rit' looks like no factor"),
        ("loadings", LOADINGS + "f,.59a,,", "'.59a' on line 7"),
        ("loadings", LOADINGS + "Eigenwert,1.30,.66,.40", "sums of squares"),
        ("loadings", LOADINGS.replace(".7,", "712,"), "decimal point"),
        ("loadings", LOADINGS.replace("c,", "Second factor,,,\nc,"), "a heading"),
        ("loadings", LOADINGS + ",A,B,C\nA,1,.2,.1\n", "line 7 begins another table"),
        ("loadings", LOADINGS + "Factor Correlations\n" + LOADINGS, "another table"),
        ("loadings", LOADINGS.replace(",C", ",M"), "'M' looks like a summary"),
    ],
)
def test_what_does_not_belong_is_named(kind, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "table.csv", content, kind)


def test_rows_are_dropped_by_number_and_labelled_by_an_identifier(tmp_path):
    path = tmp_path / "table.csv"
    assert_close(read(path, ROWS + "9,9,9,9", drop=("41",)), MANY, 0)
    rows = "".join(f"day {n},{900 - n},{row}\n" for n, row in enumerate(ROWS.split()[1:]))
    table = read(path, "Start,Respondent ID,Please rate,,,\n,,q1,q2,q3,q4\n" + rows, columns="q*")
    assert_close(table, MANY, 0)
    assert table.index[1] == "899"
    MANY.set_axis(pd.MultiIndex.from_product([range(20), ["a", "b"]])).to_parquet(
        tmp_path / "a.parquet"
    )
    assert read(tmp_path / "a.parquet").index[1] == "0 b"
