"""Tables as Markdown, LaTeX and HTML."""

# ruff: noqa: RUF001

import html
import pickle
import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from pyglm import PyglmError
from pyglm.rformat import Frame, Report, Series, Tabular

# Text, and how Markdown and LaTeX must spell it.
AWKWARD = [
    ("<b>", "&lt;b>", r"\textless{}b\textgreater{}"),
    ("<25", "<25", r"\textless{}25"),
    ("a|b", r"a\|b", r"a\textbar{}b"),
    ("50%_x", r"50%\_x", r"50\%\_x"),
    ("p_value", "p_value", r"p\_value"),
    ("*a*", r"\*a\*", "{}*a*"),
    ("[x](y)", r"\[x\](y)", "{}[x](y)"),
    ("a\\b", r"a\\b", r"a\textbackslash{}b"),
    ("$x$", r"\$x\$", r"\$x\$"),
    ("x^2", r"x\^2", r"x\textasciicircum{}2"),
    ("y ~ x", r"y \~ x", r"y \textasciitilde{} x"),
    ("&lt; {}", "&amp;lt; {}", r"\&lt; \{\}"),
    ("`a--b`", r"\`a--b\`", r"\textasciigrave{}a-{}-b\textasciigrave{}"),
    ("a\nb", "a<br>b", "a b"),
    ("≥65 α", "≥65 α", r"\ensuremath{\geq}65 \ensuremath{\alpha}"),
    ("Zoë CO₂", "Zoë CO₂", r"Zoë CO\textsubscript{2}"),
    ("東", "東", r"\pyglmchar{東}{6771}"),
    ("007", "007", "007"),
    ("1e5", "1e5", "1e5"),
]


@dataclass(repr=False)
class Result(Tabular):
    report: Report

    def __str__(self):
        return "console text"

    def _report(self):
        return self.report


def everywhere(text):
    """A result with `text` as title, heading, row name, cell and note."""
    return Result(Report(pd.DataFrame({text: [text]}, index=[text]), text, [text]))


def rows(frame):
    """The heading and the rows of a frame's Markdown table."""
    lines = Frame(frame).to_markdown().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[:1] + lines[2:]]


@pytest.mark.parametrize(("text", "markdown", "latex"), AWKWARD)
def test_text_is_escaped_in_every_place(text, markdown, latex):
    assert everywhere(text).to_markdown().count(markdown) == 5
    assert everywhere(text).to_latex().count(latex) == 5


@pytest.mark.parametrize("text", [text for text, _, _ in AWKWARD])
def test_html_reads_back_as_the_text(text):
    page = everywhere(text).to_html()
    contents = [inner for _, inner in re.findall(r"<(caption|th|td|p)\b[^>]*>(.*?)</\1>", page)]
    read = [html.unescape(re.sub("<[^>]*>", "", c.replace("<br>", "\n"))).strip() for c in contents]
    assert read == [text, "", text, text, text, text]


@pytest.mark.parametrize(
    ("note", "expected"),
    [("# a", r"\# a"), ("- a", r"\- a"), ("    2. a", r"2\. a"), ("2.5 is", "2.5 is")],
)
def test_a_note_stays_a_paragraph(note, expected):
    result = Result(Report(pd.DataFrame({"n": [1]}), notes=[note]))
    assert result.to_markdown().splitlines()[-1] == expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Df", [np.nan, 1.0, 100000.0], ["", "1", "100000"]),
        ("n", pd.array([2**60 + 1, None], dtype="Int64"), ["1152921504606846977", ""]),
        ("AIC", [23456.789, 23457.1], ["23456.79", "23457.10"]),
        ("estimate", [0.384582, -0.051153], ["0.38458", "-0.05115"]),
        ("estimate", [1234.56, 1.5e-9, np.inf], ["1235", "1.5e-09", "Inf"]),
        ("Pr(>F)", [0.104548, 2.5e-7, 0.0, np.nan], ["0.105", "2.5e-07", "<2e-16", ""]),
        ("p_value", [1.0, 0.0], ["1", "<2e-16"]),
        ("level", pd.Categorical(["1.50", "NA", None]), ["1.50", "NA", ""]),
        ("mixed", ["1.50", 1 / 3, 7, None], ["1.50", "0.3333333", "7", ""]),
        ("flag", [True, False], ["True", "False"]),
    ],
)
def test_cells_are_formatted_by_column(name, values, expected):
    assert rows({name: values}) == [[name]] + [[cell] for cell in expected]


def test_levels_of_labels_and_repeated_names_are_kept():
    index = pd.MultiIndex.from_tuples([("a", 1)], names=["level", "term"])
    columns = pd.MultiIndex.from_tuples([("m", "x"), ("m", "x")])
    frame = pd.DataFrame([[1, 2]], index=index, columns=columns)
    assert rows(frame) == [["level", "term", "m x", "m x"], ["a", "1", "1", "2"]]


def test_an_empty_frame_keeps_its_columns():
    frame = Frame({"a": [], "b": []})
    assert rows(frame)[0] == ["a", "b"]
    assert r"\begin{tabular}{rr}" in frame.to_latex()
    assert "<table>" in Frame().to_html()


def test_a_result_shows_itself():
    result = everywhere("a")
    assert repr(result) == "console text"
    assert result._repr_html_() == result.to_html()


def test_a_frame_is_a_dataframe():
    plain = pd.DataFrame({"a": [1.23456789, 2]}, index=["x|y", "z"])
    frame = pickle.loads(pickle.dumps(Frame(plain)))
    assert type(frame) is Frame
    pd.testing.assert_frame_equal(frame * 2, plain * 2)
    assert repr(frame) == repr(plain)
    assert frame._repr_html_() == plain._repr_html_()


def test_a_note_is_shown_under_the_table_and_survives_pickling():
    plain = Frame({"a": [1.5]})
    frame = pickle.loads(pickle.dumps(plain.with_note("x from 0 to <i>")))
    pd.testing.assert_frame_equal(frame, plain)
    assert str(frame) == repr(frame) == f"{plain}\nx from 0 to <i>"
    assert "from 0" not in repr(plain)
    for shown in frame, frame.round(1):
        assert shown._repr_html_().endswith("<p>x from 0 to &lt;i&gt;</p>")
        assert shown.to_html(border=0).endswith("<p>x from 0 to &lt;i&gt;</p>")
        assert shown.to_markdown().endswith("\n\nx from 0 to &lt;i>")
        assert shown.to_latex().endswith(r"x from 0 to \textless{}i\textgreater{}")


TAG = "<i>_&≥"
TAGGED = Frame({TAG: pd.Categorical([TAG]), "x": [1.23456789]}, pd.Index([TAG], name=TAG))


@pytest.mark.parametrize(
    "table", [TAGGED, TAGGED.round(5), TAGGED.T, TAGGED.set_index(TAG, append=True)]
)
@pytest.mark.parametrize(
    ("export", "options"),
    [
        ("to_markdown", {"index": False}),
        ("to_markdown", {"tablefmt": "grid"}),
        ("to_html", {"escape": False}),
        ("to_html", {"escape": False, "border": 0, "render_links": True}),
        ("to_latex", {"index": False}),
        ("to_latex", {"caption": "A table", "escape": False}),
    ],
)
def test_text_is_escaped_whatever_the_arguments(table, export, options):
    if "caption" in options:
        pytest.importorskip("jinja2")
    text = getattr(table, export)(digits=3, **options)
    assert "<i>" not in text
    assert "1.23" in text
    assert text.isascii() or export != "to_latex"


@pytest.mark.parametrize("export", ["to_markdown", "to_html", "to_latex"])
@pytest.mark.parametrize(
    "table", [TAGGED, Result(Report(TAGGED)), Series([1.23456789], [TAG]).round(7)]
)
def test_digits_are_significant_digits(table, export):
    assert "<i>" not in getattr(table, export)()
    for digits, shown in (2, "1.2"), (6, "1.23457"):
        assert re.findall(r"1\.2\d*", getattr(table, export)(digits=digits)) == [shown]
    for digits in (0, 2.5, True, "3"):
        with pytest.raises(PyglmError, match="digits"):
            getattr(table, export)(digits=digits)


def test_an_export_is_written_to_a_file(tmp_path):
    assert TAGGED.to_html(tmp_path / "t.html") is None
    assert (tmp_path / "t.html").read_text("utf-8") == TAGGED.to_html()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_without_packages(tmp_path):
    letters = [chr(code) for code in [*range(0xA0, 0x460), *range(0x2000, 0x2270), 0x1F600]]
    lines = ["".join(letters[start : start + 40]) for start in range(0, len(letters), 40)]
    tables = [everywhere(text).to_latex() for text, _, _ in AWKWARD]
    body = "\n\n".join([*tables, Frame({"text": lines}).to_latex()])
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "t.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert not run.returncode, re.findall(rb"^!.*", run.stdout, re.MULTILINE)
