"""The code in the manual and in the examples runs."""

import re
import runpy
import shlex
import shutil
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import jaxrot
from jaxrot.cli.main import run
from tests.support import DATA, HOLZINGER9, ROOT, SCORES9

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def scratch_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(DATA, tmp_path / "tests" / "data")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": __name__})
    for command in re.findall(
        r"^jaxrot (.*)", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE
    ):
        assert run(shlex.split(command)) == 0
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


def test_the_translations_from_other_tools_run():
    text = (ROOT / "docs" / "coming-from.md").read_text(encoding="utf-8")
    names = {name: getattr(jaxrot, name) for name in ("rotate", "pca", "factor_analysis")}
    calls = re.findall(r"\| `([^`]*)` \|$", text, re.MULTILINE)
    assert len(calls) > 20
    for call in calls:
        assert np.all(eval(call, {"A": HOLZINGER9, "x": SCORES9, **names}).converged)


def test_every_criterion_is_in_the_manual():
    text = (ROOT / "docs" / "criteria.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in text for name in jaxrot.criteria.__all__)


@pytest.mark.parametrize("name", ["three_bumps", "parabolas", "rotated_eofs", "temporal_pca"])
def test_the_examples_draw_their_figures(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(f"examples/{name}.py", run_name="__main__")
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
