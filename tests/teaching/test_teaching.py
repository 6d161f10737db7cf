"""The likelihood, and the three ways to its maximum."""

import io
import json
import pickle
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import (
    ConvergenceWarning,
    FitError,
    Gamma,
    PyglmError,
    SeparationWarning,
    binomial,
    datasets,
    gaussian,
    glm,
    glm_control,
    inverse_gaussian,
    negative_binomial,
    poisson,
    progress,
    quasipoisson,
    teaching,
)
from pyglm.teaching import grid as grid_module

R = json.loads((Path(__file__).parents[1] / "recorded" / "teaching.json").read_text())
HOURS, BIRTHWT = datasets.load("study_hours"), datasets.load("birthwt")
SEPARATED = {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}
MODELS = [
    ("low ~ age * smoke + lwt + factor(race)", "birthwt", binomial, {}),
    ("low ~ age", "birthwt", binomial("probit"), {"weights": "ftv"}),
    ("low ~ age", "birthwt", binomial("cloglog"), {"subset": "race == 1"}),
    ("cbind(Menarche, Total - Menarche) ~ Age", "menarche", binomial, {}),
    ("Claims ~ District + Age", "Insurance", poisson, {"offset": "log(Holders)"}),
    ("I(breaks * 1e5) ~ wool + tension", "warpbreaks", poisson, {}),
    ("bwt ~ age + lwt", "birthwt", gaussian, {"weights": "race"}),
    ("lot1 ~ log(u)", "clotting", Gamma, {}),
    ("Volume ~ log(Girth)", "trees", inverse_gaussian("log"), {}),
    ("Days ~ Sex + Age", "quine", negative_binomial(1.3), {}),
]
each_model = pytest.mark.parametrize(("formula", "name", "family", "options"), MODELS)


def slopes(function, at, steps):
    return [(function(at + h) - function(at - h)) / (2 * h.sum()) for h in np.diag(steps)]


@each_model
def test_likelihood_is_the_fits_and_has_its_derivatives(formula, name, family, options):
    data = datasets.load(name)
    fit, ll = (f(formula, data, family, **options) for f in (glm, teaching.likelihood))
    assert ll(fit.coefficients) == pytest.approx(fit.log_lik, rel=1e-9)
    errors = fit.standard_errors.to_numpy()
    at = fit.coefficients.to_numpy() + errors / 2
    np.testing.assert_allclose(ll.score(at), slopes(ll, at, errors / 100), rtol=1e-3)
    curvature = -np.array(slopes(ll.score, at, errors / 1e4))
    information = ll.information(at, observed=True).to_numpy()
    np.testing.assert_allclose(information, curvature, rtol=1e-5, atol=1e-8 * curvature.max())


@each_model
@pytest.mark.parametrize("method", [teaching.newton, teaching.gradient_ascent])
def test_ascents_reach_the_fit_and_never_fall(method, formula, name, family, options):
    data = datasets.load(name)
    fit = glm(formula, data, family, control=glm_control(1e-14, 100), **options)
    with np.errstate(all="raise"):
        climb = method(formula, data, family, **options)
        heights = climb.path["log_lik"]
    assert climb.converged
    assert ((climb.coefficients - fit.coefficients).abs() < 1e-5 * fit.standard_errors).all()
    assert len(heights) == climb.iter + 1
    assert heights.diff().min() > -1e-8 * abs(climb.log_lik)
    np.testing.assert_allclose(climb.predict(type="response"), fit.fitted_values, rtol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_likelihood_is_exact_far_from_its_peak(link):
    ll = teaching.likelihood("A ~ hours", HOURS, binomial(link))
    assert ll([-10, 5]) == pytest.approx(R[f"far_{link}"][0], rel=1e-10)


def test_quasi_likelihood_is_the_scaled_deviance():
    arguments = "breaks ~ tension", datasets.load("warpbreaks"), quasipoisson
    fit, ll = glm(*arguments), teaching.likelihood(*arguments)
    assert ll(fit.coefficients) == pytest.approx(-fit.deviance / (2 * fit.dispersion))


def test_invalid_means_have_no_likelihood():
    ll = teaching.likelihood("lot1 ~ u", datasets.load("clotting"), Gamma)
    assert ll([-1, 0]) == -np.inf
    with pytest.raises(FitError, match="no derivatives"):
        ll.score([-1, 0])


def test_a_fixed_step_is_taken_as_given():
    with pytest.warns(ConvergenceWarning, match="leave out step") as caught:
        climb = teaching.gradient_ascent("A ~ hours", HOURS, step=0.01, maxit=30)
    path = climb.path.to_numpy()
    moves = [0.01 * climb.likelihood.score(b) for b in path[:-1, :2]]
    np.testing.assert_allclose(np.diff(path[:, :2], axis=0), moves, atol=1e-12)
    assert not climb.converged
    assert np.diff(path[:, 2]).min() < 0
    assert caught[0].filename == __file__


@pytest.mark.parametrize("method", [teaching.newton, teaching.gradient_ascent])
def test_ascents_on_awkward_data(method):
    with pytest.warns(SeparationWarning):
        assert not method("y ~ x", SEPARATED).converged
    formula = "low ~ age + I(2 * age) + lwt"
    expected = glm(formula, BIRTHWT, binomial).coefficients
    np.testing.assert_allclose(method(formula, BIRTHWT).coefficients, expected, rtol=1e-6)
    assert method("A ~ hours", HOURS, start=[10, 5]).log_lik == pytest.approx(-7.109951)


def test_surface_holds_the_likelihood_at_clean_decimals():
    grid = {"lwt": (-0.03, 0.01, 0.01), "(Intercept)": (-1, 3, 0.3), "smoke": (0, 2, 0.7)}
    best = teaching.grid_search("low ~ smoke + lwt", BIRTHWT, grid=grid)
    surface = best.surface.stack()
    assert surface.index.levels[1].tolist() == [0, 0.7, 1.4, 2]
    assert best.surface.columns.tolist() == [-0.03, -0.02, -0.01, 0, 0.01]
    np.testing.assert_allclose(surface, [best.likelihood(point) for point in surface.index])
    assert surface.idxmax() == tuple(best.coefficients)


def test_grid_holds_a_coefficient_and_warns_of_an_edge():
    held = teaching.grid_search(
        "A ~ hours", HOURS, grid={"(Intercept)": -5.71, "hours": (0, 1, 0.01)}
    )
    assert held.coefficients["hours"] == 0.21
    with pytest.warns(ConvergenceWarning, match=r"edge of the grid \(hours = 0.1\)"):
        teaching.grid_search("A ~ hours", HOURS, grid={"(Intercept)": -5, "hours": (0, 0.1, 0.01)})


def test_a_large_grid_needs_little_memory(monkeypatch):
    monkeypatch.setattr(grid_module, "_MOST_KEPT", 1_000)
    monkeypatch.setattr(grid_module, "_CHUNKS_A_ROUND", 2)  # Threads each need some.
    grid = {"(Intercept)": (-10, 10, 0.01), "hours": (-10, 10, 0.01)}
    tracemalloc.start()
    best = teaching.grid_search("A ~ hours", HOURS, grid=grid)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best.coefficients.tolist() == [-5.71, 0.21]
    assert peak < 8 * 2001**2 / 2
    with pytest.raises(PyglmError, match="coarser"):
        _ = best.surface


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"(Intercept)": (0, 1, 1e-6), "hours": (0, 1, 1e-6)}, "1,000,002,000,001 points"),
        ({"(Intercept)": (0, 1, 1e-300), "hours": (0, 1, 1e-300)}, r"1.00e\+600 points"),
        ({"intercept": (0, 1, 1), "hours": (0, 1, 1)}, r"Did you mean '\(Intercept\)'"),
        ({"hours": (0, 1, 1)}, r"also needs .* for \(Intercept\)"),
        ({"(Intercept)": (1, 0, 1), "hours": 0}, "lowest, highest, step"),
        ({"(Intercept)": (0, 1, 0), "hours": 0}, "lowest, highest, step"),
        ([(0, 1, 1)], "must be a dict"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(PyglmError, match=message):
        teaching.grid_search("A ~ hours", HOURS, grid=grid)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": -1}, "step must be a positive"),
        ({"maxit": 0}, "maxit must be a whole"),
        ({"start": [1]}, "start needs 2"),
        ({"dispersion": 2}, "no dispersion"),
        ({"weight": "hours"}, "Did you mean 'weights'"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(PyglmError, match=message):
        teaching.gradient_ascent("A ~ hours", HOURS, **options)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_in_a_terminal(is_terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: is_terminal})()
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    teaching.sampling_study("A ~ hours", HOURS, coefficients=[0, 0], replicates=5)
    assert ("samples" in stream.getvalue()) == is_terminal


def test_dask_frames_climb_but_do_not_draw():
    frame = pytest.importorskip("dask.dataframe").from_pandas(HOURS, npartitions=2)
    expected = teaching.newton("A ~ hours", HOURS).coefficients
    pd.testing.assert_series_equal(teaching.newton("A ~ hours", frame).coefficients, expected)
    best = teaching.grid_search(
        "A ~ hours", frame, grid={"(Intercept)": -5.71, "hours": (0, 1, 0.01)}
    )
    assert best.coefficients["hours"] == 0.21
    for refused in (
        best.plot,
        best.plot_curve,
        glm("A ~ hours", frame, binomial).simulate,
        lambda: teaching.simulate("A ~ hours", frame, coefficients=[0, 0]),
        lambda: teaching.sampling_study("A ~ hours", frame, coefficients=[0, 0]),
    ):
        with pytest.raises(FitError, match=r"compute\(\)"):
            refused()


MAKERS = {
    "likelihood": teaching.likelihood,
    "newton": teaching.newton,
    "grid": lambda *given, **options: teaching.grid_search(
        *given, grid={"(Intercept)": (-9, 0, 0.5), "hours": (0, 1, 0.05)}, **options
    ),
    "study": lambda *given, **options: teaching.sampling_study(
        *given, coefficients=[-5, 0.2], replicates=20, seed=1, **options
    ),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_pickle_holds_only_what_the_model_uses(name):
    secret = 123.456789
    data = pd.concat([HOURS, HOURS.head(1).assign(hours=secret)], ignore_index=True)
    options = {"subset": "hours < 100", "env": {"token": "PRIVATE"}}
    made = MAKERS[name]("A ~ hours", data.assign(name="PRIVATE"), **options)
    stored = pickle.dumps(made)
    assert b"PRIVATE" not in stored
    assert np.float64(secret).tobytes() not in stored
    assert repr(pickle.loads(stored)) == repr(made)


def test_every_table_escapes_its_text():
    data = HOURS.rename(columns={"hours": "<i>"})
    climb = teaching.newton("A ~ `<i>`", data)
    study = teaching.sampling_study("A ~ `<i>`", data, coefficients=[-5, 0.2], replicates=9, seed=1)
    drawn = teaching.simulate("A ~ `<i>`", data, coefficients=[-5, 0.2])
    score = climb.likelihood.score([0, 0])
    for table in climb, climb.coefficients, climb.path, score, study, study.estimates, drawn:
        assert "&lt;i>" in table.to_markdown(digits=2)


def test_a_flag_is_true_or_false():
    with pytest.raises(PyglmError, match="observed must be True or False"):
        teaching.likelihood("A ~ hours", HOURS).information([0, 0], observed="expected")
