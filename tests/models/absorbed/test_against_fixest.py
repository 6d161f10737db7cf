"""Against what tests/recorded/fixed_effects.R recorded."""

import json
import warnings
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from recorded_fits import assert_close, lines

import pyglm

RECORDED = json.loads(
    (Path(__file__).parents[2] / "recorded/fixed_effects.json").read_text("utf-8")
)
FITS, PANEL = RECORDED["fits"], pd.DataFrame(RECORDED["panel"])


@cache
def fitted(name, cluster=None):
    case = FITS[name]
    data = PANEL if case["data"] == "panel" else pyglm.datasets.load(case["data"])
    family = [getattr(pyglm, case["family"])(case["link"])] if case["family"] else []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There are only")
        function = getattr(pyglm, case["fun"])
        return function(case["formula"], data, *family, cluster=cluster, **dict(case["arguments"]))


@pytest.mark.parametrize("name", FITS)
def test_estimates_and_the_rows_used(name):
    fit, case = fitted(name), FITS[name]
    assert fit.coefficients.dropna().to_dict() == pytest.approx(case["coefficients"], rel=1e-6)
    assert fit.fitted_values.index.tolist() == case["rows"]
    assert_close(fit.deviance, case["deviance"])
    assert_close(fit.fitted_values[:10], case["fitted"], 1e-5)


@pytest.mark.parametrize("name", FITS)
def test_errors_and_p_values_have_fixests_corrections(name):
    fit, case = fitted(name), FITS[name]
    choices = [({}, case["iid"]), ({"vcov": "hetero"}, case["hetero"])]
    for choice, expected in choices + [({"cluster": by}, v) for by, v in case["clustered"].items()]:
        table = fit.summary(**choice).coefficients
        assert_close(table.iloc[:, 1], [row[0] for row in expected], 1e-5)
        assert_close(table.iloc[:, 3], [row[1] for row in expected], 1e-3)
    assert_close(fit.confint(cluster=next(iter(case["clustered"]))).dropna(), case["confint"], 1e-5)


@pytest.mark.parametrize("name", [name for name, case in FITS.items() if case["fixef"]])
def test_fixef_has_fixests_labels_and_references(name):
    effects = fitted(name).fixef()
    assert list(effects) == list(FITS[name]["fixef"])
    for factor, expected in FITS[name]["fixef"].items():
        assert effects[factor].to_dict() == pytest.approx(expected, rel=1e-5, abs=1e-6)


# fixest has another Gamma likelihood than R's glm, and under weights a pseudo R2 above 1.
@pytest.mark.parametrize("name", [name for name in FITS if name not in ("gamma", "amounts")])
def test_printed_form(name):
    case = FITS[name]
    cluster = next(iter(case["clustered"]))
    for shown, expected in [
        (fitted(name), case["printed"]),
        (fitted(name).summary(cluster=cluster), case["summary"]),
        (fitted(name, cluster), case["summary"]),
    ]:
        wanted = [line for line in lines(expected) if line]
        assert lines(shown)[: len(wanted)] == wanted


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
@pytest.mark.parametrize("cluster", ["firm", "firm + year"])
def test_clusters_corrected_for_leverage_match_sandwich(kind, cluster):
    fits = {
        "lm": pyglm.lm("amount ~ x + kind", PANEL),
        "glm": pyglm.glm("count ~ x + kind", PANEL, pyglm.poisson, weights="w"),
    }
    for name, fit in fits.items():
        assert_close(fit.vcov(kind, cluster), RECORDED["jackknives"][name][kind][cluster], 1e-6)


def test_a_cluster_that_alone_determines_a_coefficient_has_no_jackknife():
    with pytest.raises(pyglm.FitError, match="one cluster alone"):
        pyglm.lm("amount ~ x + kind", PANEL).vcov("HC3", "kind")
