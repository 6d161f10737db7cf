"""The example notebook, and a few cells more, in a real kernel."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "examples/cohort.ipynb"
FIGURES = [
    "fit.plot();",
    "figure = fit.plot()",
    "fit.plot_terms()",
    "fit.plot_curve('age')",
    "fit.plot_curve('age').figure",
    "figure",
]
MISTAKES = ["glm('low ~ smok', births)", "fit.emmeans('~ rase')", "datasets.load('births')"]
MORE = [*FIGURES, *MISTAKES, "fit.anova(type=2)"]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each cell shows, by its last line."""
    notebook, folder = nbformat.read(NOTEBOOK, 4), tmp_path_factory.mktemp("notebook")
    tags = {True: ["raises-exception"], False: []}
    notebook.cells += [
        nbformat.v4.new_code_cell(code, metadata={"tags": tags[code in MISTAKES]}) for code in MORE
    ]
    env = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(folder)}
    env.pop("MPLBACKEND", None)
    NotebookClient(notebook, timeout=120).execute(env=env, cwd=folder)
    return {c.source.splitlines()[-1]: c.outputs for c in notebook.cells if c.cell_type == "code"}


def html(shown):
    (output,) = shown
    return output.data["text/html"]


def test_the_notebook_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


@pytest.mark.parametrize("code", ["fit.plot()", *FIGURES])
def test_a_figure_shows_once(outputs, code):
    assert sum("image/png" in output.get("data", ()) for output in outputs[code]) == 1


def test_a_fit_shows_less_than_its_summary(outputs):
    assert "Estimate" in html(outputs["fit"])
    assert "Std. Error" not in html(outputs["fit"])
    assert "Std. Error" in html(outputs["fit.summary()"])


@pytest.mark.parametrize("code", ["fit.summary()", "fit.anova(type=2)"])
def test_tests_have_stars(outputs, code):
    assert re.search(r"smoke.*<td>\*\* *</td>", html(outputs[code]))
    assert "Signif. codes" in html(outputs[code])


def test_the_notebook_ends_in_the_table(outputs):
    (table,) = (shown for code, shown in outputs.items() if "regression_table" in code)
    assert "2.90 (1.37, 6.37)" in html(table)  # As cohort.R prints.


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_ends_at_the_cell(outputs, code):
    text = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(outputs[code][0].traceback))
    assert code in text
    assert "Did you mean" in text
    assert ".py" not in text
    assert len(text.splitlines()) < 12
