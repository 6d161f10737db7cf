"""The plots draw R's numbers, keep names as text, and stay small at any size."""

import io
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy.integrate import trapezoid
from scipy.special import expit

from pyglm import (
    ConvergenceWarning,
    FitError,
    PyglmError,
    binomial,
    datasets,
    gaussian,
    glm,
    poisson,
    teaching,
)
from pyglm.plots import points

R = json.loads((Path(__file__).parents[1] / "recorded" / "teaching.json").read_text())
BIRTHWT, HOURS = datasets.load("birthwt"), datasets.load("study_hours")
FIT = glm("low ~ age + lwt", BIRTHWT, binomial)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def texts(drawn):
    """Everything written in the figure, after drawing it."""
    drawn.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return {text.get_text().strip().replace(r"\$", "$") for text in drawn.figure.findobj(Text)}


def quiet_glm(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return glm(*arguments, **options)


def band_ends(ax):
    corners = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    return corners.min().to_numpy()[[0, -1]], corners.max().to_numpy()[[0, -1]]


def test_panels_show_rs_diagnostics():
    with np.errstate(all="raise"):
        axes = FIT.plot(range(1, 7)).axes
    residuals, quantiles, scale, _, leverage, both = (
        ax.lines[0].get_xydata().T if ax.lines else None for ax in axes
    )
    hat, standardized = np.array(R["leverage"]), R["standardized_pearson"]
    np.testing.assert_allclose(residuals, [R["predictors"], R["pearson"]], rtol=1e-7)
    np.testing.assert_allclose(quantiles[1], np.abs(R["standardized"]), rtol=1e-7)
    np.testing.assert_allclose(scale[1] ** 2, np.abs(standardized), rtol=1e-7)
    np.testing.assert_allclose(leverage, [hat, standardized], rtol=1e-7)
    np.testing.assert_allclose(both, [hat / (1 - hat), R["cook"]], rtol=1e-7)
    assert {int(text.get_text()) for text in axes[3].texts} == set(np.argsort(R["cook"])[-3:])
    x, y = axes[0].lines[1].get_data()
    np.testing.assert_allclose(y, np.interp(x, R["smooth_x"], R["smooth_y"]), atol=1e-6)


@pytest.mark.parametrize(
    ("scale", "transform"), [("link", np.array), ("odds", np.exp), ("response", expit)]
)
def test_curve_and_band_are_rs(scale, transform):
    ax = FIT.plot_curve("age", scale, true=[1, 0, 0])
    drawn = [ax.lines[0].get_ydata()[[0, -1]], *band_ends(ax)]
    np.testing.assert_allclose(np.ravel(drawn), transform(R["band"]), rtol=1e-7)
    np.testing.assert_allclose(ax.lines[1].get_ydata(), transform(1.0))
    assert ax.get_title() == "at lwt = 121"


def test_curves_by_group_are_predictions():
    fit = glm("low ~ ns(age, 3) + lwt * smoke + factor(race)", BIRTHWT, binomial)
    ax = fit.plot_curve("age", by="lwt", at={"lwt": [100, 150], "race": 2}, limits=(20, 30))
    for line, lwt in zip(ax.lines, [100, 150], strict=False):
        rows = {"age": np.linspace(20, 30, 200), "lwt": lwt, "smoke": 0, "race": 2}
        np.testing.assert_allclose(line.get_ydata(), fit.predict(rows, "response"))


def test_a_saturated_factor_plot_shows_the_cell_means():
    data = datasets.load("warpbreaks")
    ax = glm("breaks ~ wool * tension", data, poisson).plot_curve("tension", by="wool")
    means = data.groupby(["wool", "tension"], observed=True)["breaks"].mean().unstack()
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines[:2]], means, rtol=1e-7)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["L", "M", "H"]


def test_curve_with_dates_text_logicals_env_and_an_offset_array():
    data = BIRTHWT.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(BIRTHWT["lwt"], unit="D"),
        text=BIRTHWT["race"].map({1: "w", 2: "b", 3: "o"}),
        flag=BIRTHWT["smoke"] > 0,
    )
    options = {"offset": np.full(189, 0.5), "env": {"z": BIRTHWT["age"].to_numpy()}}
    fit = glm("ftv ~ day + text + flag + z", data, poisson, subset="race != 2", **options)
    assert {"o", "w", "at flag = FALSE, z = 23, (offset) = 0.5"} <= texts(
        fit.plot_curve("day", by="text")
    )
    assert {"FALSE", "TRUE"} <= texts(fit.plot_curve("flag", "link", at={"text": "o"}))


def test_forest_shows_odds_ratios_and_says_what_is_missing():
    ax = FIT.plot_coefficients()
    ratios = FIT.odds_ratios().iloc[1:]
    np.testing.assert_allclose(ax.lines[1].get_xdata(), ratios["estimate"])
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, ratios[["lower", "upper"]])
    awkward = quiet_glm("low ~ age + I(2 * age) + factor(ptl)", BIRTHWT, binomial)
    assert {"aliased", "no finite estimate"} <= texts(awkward.plot_coefficients())


def test_calibration_has_wilsons_interval_and_roc_its_area():
    ax = glm("low ~ 1", BIRTHWT, binomial).plot_calibration()
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], R["wilson"])
    x, y = FIT.roc().plot().lines[0].get_data()
    assert -trapezoid(y, x) == pytest.approx(FIT.roc().auc)


def test_names_stay_text():
    data = pd.DataFrame({"$x^$": HOURS["hours"], "$y_$": HOURS["A"], "_$g^$": ["_a", "$b^$"] * 9})
    data.index = [f"$r_{k}^$" for k in range(18)]
    formula = "`$y_$` ~ `$x^$` + `_$g^$`"
    fit = glm(formula, data, binomial)
    assert {"$x^$", "_$g^$", "_a", "$b^$"} <= texts(fit.plot_curve("$x^$", by="_$g^$"))
    assert {"_a", "$b^$"} <= texts(fit.plot_curve("_$g^$"))
    assert "`$x^$`" in texts(fit.plot_coefficients())
    assert "$r_5^$" in texts(fit.plot(1))
    assert "`$x^$`" in texts(teaching.newton(formula, data).plot())
    study = teaching.sampling_study(formula, data, coefficients=[0, 0, 0], replicates=20, seed=1)
    assert "Estimate of `$x^$`" in texts(study.plot())


@pytest.mark.parametrize(
    ("formula", "data", "family"),
    [
        ("y ~ x", {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, binomial),
        ("y ~ x", {"x": [1, 2], "y": [3, 5]}, gaussian),
        ("y ~ x", {"x": list("aabbc"), "y": [1, 2, 0, 0, 4]}, poisson),
    ],
)
def test_degenerate_fits_draw(formula, data, family):
    fit = quiet_glm(formula, data, family)
    assert "Cook's distance" in texts(fit.plot(range(1, 7)))
    notes = {text for text in texts(fit.plot_curve(scale="link")) if "Separated" in text}
    assert bool(notes) == (fit.separation is not None)
    assert "Coefficient" in texts(fit.plot_coefficients(method="wald"))


def test_curve_has_a_gap_where_the_model_says_nothing():
    fit = glm("bwt ~ cut(age, c(0, 20, 37, 44, 50)) + log(age - 10)", BIRTHWT)
    for line in fit.plot_curve(limits=(5, 55), true=fit.coefficients).lines[:2]:
        x, y = line.get_data()
        is_gap = (x <= 10) | ((x > 37) & (x <= 44)) | (x > 50)
        np.testing.assert_array_equal(np.isnan(y), is_gap)
        np.testing.assert_allclose(y[~is_gap], fit.predict({"age": x[~is_gap]}))


@pytest.mark.parametrize("separated", [1, 3])
def test_partial_separation_keeps_the_bands_of_the_other_groups(separated):
    data = BIRTHWT.assign(low=BIRTHWT["low"] * (BIRTHWT["race"] != separated))
    formula = "low ~ age + factor(race)"
    ax = quiet_glm(formula, data, binomial).plot_curve("age", by="race")
    assert [len(band.get_paths()) for band in ax.collections] == [
        race != separated for race in (1, 2, 3)
    ]
    x, y = ax.collections[1].get_paths()[0].vertices.T
    rest = glm(formula, data, binomial, subset=f"race != {separated}")
    ends = rest.predict({"age": [14], "race": [2]}, "response", interval="confidence")
    np.testing.assert_allclose(np.unique(y[x == 14]), ends.loc[0, ["lower", "upper"]], rtol=1e-3)


def test_many_rows_become_few_marks_and_keep_the_outlier():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 100_000))
    y[7] = 30
    ax = glm("y ~ x", {"x": x, "y": y}).plot_curve()
    marks = np.vstack([line.get_xydata() for line in ax.lines])
    assert len(marks) < 5_000
    assert [x[7], 30] in marks.tolist()
    at, line = points.trend(x, 2 * x + 1)
    np.testing.assert_allclose(line, 2 * at + 1)


def test_surface_marks_the_estimate_the_truth_and_the_path():
    climb = teaching.gradient_ascent("A ~ hours", HOURS)
    space, plane, _ = climb.plot(true=[-5, 0.2]).axes
    path, truth, estimate = (np.array(line.get_data_3d()).T for line in space.lines)
    np.testing.assert_allclose(path, climb.path)
    np.testing.assert_allclose(truth[0], [-5, 0.2, climb.likelihood([-5, 0.2])])
    np.testing.assert_allclose(estimate[0], [*climb.coefficients, climb.log_lik])
    assert plane.collections[0].levels[-1] == pytest.approx(climb.log_lik, abs=0.01)
    assert teaching.newton("A ~ 1", HOURS).plot().get_ylabel() == "Log likelihood"


@pytest.mark.parametrize(("formula", "family"), [("bwt ~ lwt", gaussian), ("ftv ~ lwt", poisson)])
def test_a_diverging_ascent_stops_and_draws(formula, family):
    with pytest.warns(ConvergenceWarning):
        climb = teaching.gradient_ascent(formula, BIRTHWT, family, step=1000)
    assert climb.iter < 100
    assert "path" in texts(climb.plot())


def test_a_studys_band_holds_its_finite_curves():
    study = teaching.sampling_study("A ~ hours", HOURS, coefficients=[-5, 0.2], seed=1)
    ends = study.estimates.dropna().to_numpy() @ [[1, 1], [6, 40]]
    expected = expit(np.quantile(ends, [0.05, 0.95], axis=0))
    np.testing.assert_allclose(band_ends(study.plot_band(level=0.9)), expected)
    assert any(f"{study.separated.sum()} are separated" in text for text in texts(study.plot()))
    with pytest.raises(FitError, match="no sample has a finite"):
        teaching.sampling_study("A ~ hours", HOURS, coefficients=[99, 0]).plot()


def test_plots_use_the_given_axes():
    _, ax = pyplot.subplots()
    assert FIT.plot(1, ax=ax) is FIT.plot_curve("age", ax=ax) is FIT.roc().plot(ax=ax) is ax
    assert FIT.plot_coefficients(ax=ax) is FIT.plot_calibration(ax=ax) is ax
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: FIT.plot(7), "from 1 to 6"),
        (lambda: FIT.plot(ax="left"), "one panel"),
        (lambda: FIT.plot(1, ax="left"), "one matplotlib Axes"),
        (lambda: FIT.plot_coefficients(exponentiate="no"), "True or False"),
        (lambda: glm("bwt ~ log(age)", BIRTHWT).plot_curve(limits=(-9, -1)), "no prediction"),
        (lambda: FIT.plot_curve(), "one of age, lwt"),
        (lambda: FIT.plot_curve("agee"), "Did you mean 'age'"),
        (lambda: FIT.plot_curve("age", "probability"), "scale must be"),
        (lambda: FIT.plot_curve("age", by="age"), "on the x axis"),
        (lambda: FIT.plot_curve("age", true=[1]), "true needs 3"),
        (lambda: FIT.plot_curve("age", limits=(3, 1)), "limits must"),
        (lambda: FIT.plot_curve("age", at={"lwt": [1, 2]}), "add by="),
        (lambda: FIT.plot_curve("age", by="lwt", at={"lwt": range(9)}), "Choose some"),
        (lambda: glm("bwt ~ age", BIRTHWT).plot_curve(scale="odds"), "logit link"),
        (lambda: glm("bwt ~ age", BIRTHWT).plot_calibration(), "binomial"),
    ],
)
def test_bad_requests_leave_no_figure(draw, message):
    with pytest.raises(PyglmError, match=message):
        draw()
    assert not pyplot.get_fignums()


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    climb = teaching.newton("A ~ hours", HOURS)
    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.startswith("matplotlib")]:
            patch.setitem(sys.modules, name, None)
        for draw in (FIT.plot, FIT.plot_coefficients, climb.plot, lambda: climb.plot("contour")):
            with pytest.raises(PyglmError, match="pip install matplotlib"):
                draw()


def test_a_dask_fit_has_only_the_forest_plot():
    frame = pytest.importorskip("dask.dataframe").from_pandas(BIRTHWT, npartitions=2)
    fit = glm("low ~ age", frame, binomial)
    assert fit.plot_coefficients(method="wald").get_xscale() == "log"
    for draw in (fit.plot, fit.plot_curve, fit.plot_calibration):
        with pytest.raises(FitError, match=r"compute\(\)"):
            draw()
