"""broom's frames against tests/recorded/broom.json, `compare`, and every table in a document."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import assert_close

import pyglm
from pyglm import PyglmError, PyglmWarning, SeparationWarning, binomial, compare, datasets, glm

BROOM = json.loads((Path(__file__).parents[1] / "recorded/broom.json").read_text("utf-8"))
birthwt, airquality = datasets.load("birthwt"), datasets.load("airquality")
FITS = {
    "birthwt": glm("low ~ age + I(2 * age) + factor(race)", birthwt, binomial),
    "airquality": glm("Ozone ~ Wind + Solar.R", airquality, pyglm.Gamma("log"), subset="Day > 2"),
}
FRAMES = {
    "tidy": lambda fit, data: fit.tidy(),
    "ratios": lambda fit, data: fit.tidy(conf_int=True, conf_level=0.9, exponentiate=True),
    "glance": lambda fit, data: fit.glance(),
    "augment": lambda fit, data: fit.augment(),
    "pearson": lambda fit, data: fit.augment(None, "response", "pearson", se_fit=True),
    "new": lambda fit, data: fit.augment(data, "response", se_fit=True),
}


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("name", FITS)
def test_frames_are_brooms(name, kind):
    data = datasets.load(name)
    frame = FRAMES[kind](FITS[name], data).drop(columns=data.columns, errors="ignore").head(6)
    expected = {column.replace(".", "_"): values for column, values in BROOM[name][kind].items()}
    assert list(frame) == list(expected)
    if "term" in expected:
        assert frame["term"].tolist() == expected.pop("term")
    for column, values in expected.items():
        assert_close(frame[column], values)


def test_tidy_takes_robust_errors():
    fit = FITS["airquality"]
    tidy = fit.tidy(conf_int=True, vcov="HC1")
    assert_close(tidy["std_error"], np.sqrt(np.diag(fit.vcov("HC1"))))
    assert_close(tidy["conf_low"], fit.confint(vcov="HC1").iloc[:, 0])


@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_augment_keeps_rows_together_under_a_repeated_index(na_action):
    data = airquality.set_axis(airquality["Month"].rename("m"))
    before = data.copy()
    rows = glm("Ozone ~ Wind", data, subset="Day > 9", na_action=na_action).augment()
    wanted = data[(data["Day"] > 9) & (data["Ozone"].notna() | (na_action == "exclude"))]
    pd.testing.assert_frame_equal(rows[data.columns], wanted)
    assert_close(rows["_fitted"] + rows["_resid"], wanted["Ozone"])
    pd.testing.assert_frame_equal(data, before)


def test_augment_never_overwrites_a_column():
    fit = glm("low ~ age", birthwt, binomial)
    first = fit.augment()
    with pytest.warns(PyglmWarning, match="end in _2"):
        second = fit.update("~ lwt", data=first).augment()
    pd.testing.assert_frame_equal(second[first.columns], pd.DataFrame(first))
    assert_close(second["_fitted_2"], fit.update("~ lwt").predict())


def test_augment_on_other_kinds_of_frame():
    fit = glm("low ~ age", birthwt, binomial)
    assert list(fit.augment({"age": [20, None]})["_fitted"].isna()) == [False, True]
    polars = pytest.importorskip("polars")
    other = fit.update(data=polars.DataFrame(birthwt.to_dict("list")))
    pd.testing.assert_frame_equal(other.augment(), fit.augment())


def test_augment_refuses_to_gather_a_dask_frame():
    parts = pytest.importorskip("dask.dataframe").from_pandas(birthwt, npartitions=2)
    fit = glm("low ~ age", parts, binomial)
    for newdata in (None, parts):
        with pytest.raises(PyglmError, match="Dask frame"):
            fit.augment(newdata)
    assert len(fit.augment(birthwt)) == len(birthwt)


def test_compare_shows_the_numbers_of_rs_summaries():
    small = glm("low ~ age", birthwt, binomial)
    table = compare(small, FITS["birthwt"], names=["crude", "full"]).table
    recorded = BROOM["birthwt"]
    age = f"{recorded['tidy']['estimate'][1]:.3g} ({recorded['tidy']['std.error'][1]:.3g})"
    assert table.loc["age"].tolist() == ["-0.0512 (0.0315)", age]
    assert table.loc["I(2 * age)"].tolist() == ["", "NA"]
    assert table.loc["AIC"].tolist() == ["235.91", f"{recorded['glance']['AIC']:.2f}"]
    assert table.loc["Observations"].tolist() == ["189", "189"]
    assert list(table) == ["crude", "full"]
    assert compare(FITS["airquality"]).table.loc["Wind"].item().endswith("***")
    assert compare(small, exponentiate=True).table.loc["age"].item() == "0.95 (0.0299)"


def test_compare_repeats_the_warnings_of_its_fits():
    with pytest.warns(SeparationWarning):
        separated = glm("low ~ factor(ptl)", birthwt, binomial)
    with pytest.warns(pyglm.ConvergenceWarning):
        stopped = glm("low ~ lwt", birthwt, binomial, subset="age > 20", control={"maxit": 1})
    result = compare(separated, stopped)
    for text in (str(result), result.to_markdown(), result.to_latex(), result.to_html()):
        assert "Model 1: Warning: Partial separation" in text
        assert "Model 2: Warning: The fit did not converge" in text
        assert "AICs do not compare" in text


def test_compare_keeps_coefficients_that_share_a_name():
    data = birthwt.assign(
        f=birthwt["smoke"].astype("category"), f1=birthwt["age"], AIC=birthwt["ht"]
    )
    table = compare(glm("low ~ f + f1 + AIC", data, binomial), FITS["birthwt"]).table
    assert [list(table.index).count(name) for name in ("f1", "AIC")] == [2, 2]


@pytest.mark.parametrize(
    ("fits", "arguments"),
    [((), {}), ((birthwt,), {}), (FITS.values(), {"names": "ab"}), (FITS.values(), {"digits": 0})],
)
def test_compare_refuses_bad_arguments(fits, arguments):
    with pytest.raises(PyglmError):
        compare(*fits, **arguments)


NAME = "<b>a|b50%_x"
SPELLINGS = {
    "to_markdown": r"&lt;b>a\|b50%\_x",
    "to_latex": r"\textless{}b\textgreater{}a\textbar{}b50\%\_x",
    "to_html": html.escape(NAME),
    "_repr_html_": html.escape(NAME),
}
# Each result, and whether the name of a variable or a level appears in it.
RESULTS = {
    "fit": (lambda fit: fit, True),
    "summary": (lambda fit: fit.summary(), True),
    "anova": (lambda fit: fit.anova(), True),
    "anova of two": (lambda fit: fit.update("~ age").anova(fit), True),
    "type 2": (lambda fit: fit.anova(type=2), True),
    "drop1": (lambda fit: fit.drop1(test="Chisq"), True),
    "add1": (lambda fit: fit.add1("~ . + ht"), True),
    "confint": (lambda fit: fit.confint(), True),
    "vcov": (lambda fit: fit.vcov(), True),
    "odds_ratios": (lambda fit: fit.odds_ratios(), True),
    "vif": (lambda fit: fit.vif(), True),
    "effect": (lambda fit: fit.effect(NAME, ("0", NAME)), True),
    "linear_hypothesis": (lambda fit: fit.linear_hypothesis(f"`{NAME}`{NAME} = 0"), True),
    "hosmer_lemeshow": (lambda fit: fit.hosmer_lemeshow(), False),
    "roc": (lambda fit: fit.roc(), False),
    "tidy": (lambda fit: fit.tidy(), True),
    "glance": (lambda fit: fit.glance(), False),
    "augment": (lambda fit: fit.augment(), True),
    "compare": (lambda fit: compare(fit, fit.update("~ age"), names=[NAME, "b"]), True),
}


def awkward_fit():
    levels = pd.Categorical.from_codes(birthwt["race"] - 1, ["0", NAME, "<b>"])
    return glm(f"low ~ age + `{NAME}`", birthwt.assign(**{NAME: levels}), binomial)


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_exports_with_its_text_intact(name):
    make, shows_name = RESULTS[name]
    result = make(awkward_fit())
    texts = {method: getattr(result, method)() for method in SPELLINGS}
    for method, text in texts.items():
        assert (SPELLINGS[method] in text) == shows_name
        assert "<b>" not in text
    rows = [line for line in texts["to_markdown"].splitlines() if line.startswith("|")]
    assert len(rows) > 2
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1
    assert not re.search(r"(?<!\\)[%_#$]|[<>|]", texts["to_latex"])


def test_a_notebook_is_not_flooded_by_a_long_table():
    means = glm("low ~ age", birthwt, binomial).emmeans("~ age", at={"age": list(range(300))})
    assert means._repr_html_().count("<tr>") == 201
    assert means.to_html().count("<tr>") == 301
    assert "The first 200 of 300 rows" in means._repr_html_()


def test_compare_says_when_aics_do_not_compare():
    def beside(data, family=binomial):
        return compare(glm("low ~ age", birthwt[:150], binomial), glm("low ~ age", data, family))

    assert "do not compare" not in str(beside(birthwt[:150][::-1]))
    assert "differ in their rows" in str(beside(birthwt[-150:]))
    assert "discrete and continuous" in str(beside(birthwt[:150], "gaussian"))
