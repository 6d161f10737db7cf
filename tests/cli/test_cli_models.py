"""Every model from the command line gives what its function gives."""

import shlex

import pandas as pd
import pytest
from command_line import as_json, estimates, failure, run

import pyglm
from pyglm import datasets
from pyglm.cli.options import FORMATS
from pyglm.results.registry import MODELS

CASES = {
    "glm": ("incidents ~ year", "ships", "--family tweedie --var-power 1.5 --link-power 0"),
    "lm": ("mpg ~ wt", "mtcars", ""),
    "glm_nb": ("Days ~ Eth", "quine", "--link sqrt --init-theta 2"),
    "multinom": ("Species ~ Sepal.Width", "iris", ""),
    "polr": ("ordered(rating) ~ temp", "wine", "--method probit"),
    "zeroinfl": ("art ~ fem | ment", "bioChemists", "--dist negbin --link probit"),
    "hurdle": ("art ~ fem + offset(log(phd)) | ment", "bioChemists", "--dist geometric"),
    "clogit": ("case ~ spontaneous + strata(stratum, education)", "infert", ""),
    "feols": ("invest ~ value | firm + year", "Grunfeld", ""),
    "fepois": ("art ~ ment | kid5 + fem^mar", "bioChemists", ""),
    "feglm": ("low ~ age | race", "birthwt", "--family binomial --link probit"),
}
ARGUMENTS = {
    "glm": {"family": pyglm.tweedie(1.5, 0)},
    "glm_nb": {"link": "sqrt", "init_theta": 2},
    "polr": {"method": "probit"},
    "zeroinfl": {"dist": "negbin", "link": "probit"},
    "hurdle": {"dist": "geometric"},
    "feglm": {"family": pyglm.binomial("probit")},
}
BIRTHWT = datasets.load("birthwt")


def command(name, data=None):
    formula, bundled, flags = CASES[name]
    return formula, data or bundled, "--model", name, *shlex.split(flags)


def fit_of(name, frame=None):
    formula, data, _ = CASES[name]
    frame = datasets.load(data) if frame is None else frame
    return getattr(pyglm, name)(formula, frame, **ARGUMENTS.get(name, {}))


def column(rows, name):
    return pytest.approx([row[name] for row in rows])


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_the_fit_its_tables_and_its_predictions(name, tmp_path):
    datasets.load(CASES[name][1]).to_csv(path := tmp_path / "d.csv", index=False)
    result = as_json(*command(name, path), "--confint", "--anova", "--predict", path)
    fit = fit_of(name, frame := pd.read_csv(path))
    assert (result["model"], result["deviance"]) == (name, pytest.approx(fit.deviance))
    assert fit.tidy()["estimate"].tolist() == column(result["coefficients"], "estimate")
    assert fit.confint().iloc[:, 1].tolist() == column(result["confint"], "upper")
    assert [row["term"] for row in result["anova"]] == fit.anova().table.index.tolist()
    if name in ("multinom", "polr"):
        assert [row["class"] for row in result["predictions"]] == fit.predict().tolist()
    else:
        expected = fit.predict(frame, "link" if name == "clogit" else "response")
        assert expected.tolist() == column(result["predictions"], "fit")


@pytest.mark.parametrize("name", CASES)
def test_every_format_has_the_robust_summary(name):
    summary = fit_of(name).summary(vcov="HC0")
    for style in set(FORMATS) - {"json"}:
        expected = str(summary) if style == "text" else getattr(summary, f"to_{style}")()
        last = expected.strip().splitlines()[-3:]
        out = run(*command(name), "--vcov", "hc0", "--format", style).out
        assert out.strip().splitlines()[-3:] == last


@pytest.mark.parametrize("name", ["lm", "polr", "zeroinfl", "clogit"])
def test_a_folder_gives_the_same_fit(name, tmp_path):
    datasets.load(CASES[name][1]).to_parquet(tmp_path / "part.parquet")
    assert estimates(*command(name, tmp_path)) == pytest.approx(estimates(*command(name)))


@pytest.mark.parametrize(("name", "curve"), [("polr", []), ("clogit", ["--curve", "spontaneous"])])
def test_a_model_with_no_diagnostics_has_a_plot(name, curve, tmp_path):
    assert run(*command(name), "--plot", tmp_path / "fit.png", *curve).status == 0
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "formula", ["low ~ age + strata(id)", "low ~ age | id", "low ~ age | id^ht"]
)
def test_long_ids_in_strata_and_fixed_effects_stay_apart(formula, tmp_path):
    BIRTHWT.assign(id=15 * 10**17 + BIRTHWT.race).to_csv(path := tmp_path / "a.csv")
    name = "clogit" if "strata" in formula else "feols"
    fit = getattr(pyglm, name)(formula, BIRTHWT.assign(id=BIRTHWT.race))
    assert estimates(formula, path, "--model", name) == pytest.approx(fit.coefficients.to_dict())


def test_two_way_clusters_reach_multinom(tmp_path):
    BIRTHWT.assign(id=15 * 10**17 + BIRTHWT.age).to_csv(path := tmp_path / "a.csv")
    result = as_json("race ~ smoke", path, "--family", "multinomial", "--cluster", "id + lwt")
    expected = pyglm.multinom("race ~ smoke", BIRTHWT).tidy(cluster=["age", "lwt"])
    assert expected["std_error"].tolist() == column(result["coefficients"], "std_error")


def test_json_has_a_models_own_statistics():
    assert as_json(*command("lm"))["r_squared"] == fit_of("lm").r_squared
    assert as_json(*command("zeroinfl"))["theta"] == fit_of("zeroinfl").theta


def test_a_newly_registered_model_has_its_options(monkeypatch):
    def scaled(formula, data, *, scale_by=1.0):
        """A linear model of a multiple of the response."""
        return pyglm.lm(f"I({scale_by} * {formula.replace('~', ') ~')}", data)

    monkeypatch.setitem(MODELS, "scaled", MODELS["lm"]._replace(function=scaled))
    doubled = estimates("--scale-by", 2, "mpg ~ wt", "mtcars", "--model", "scaled")
    assert doubled == pytest.approx((2 * fit_of("lm").coefficients).to_dict())
    assert "scaled [--scale-by]\n    A linear model of a" in run("--list-models").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model plor", "Did you mean 'polr'"),
        ("--model lm --link log", "--model lm has no --link"),
        ("--model polr --family binomial", "has no --family. Its own options are --method"),
        ("--model polr --method firth", "Choose logistic, probit"),
        ("--dist negbin", "--model glm has no --dist"),
        ("--model lm --init-theta 2", "no option --init-theta"),
        ("--family tweedie", "needs --var-power"),
        ("--var-power 1.5", "needs --family tweedie"),
        ("--family tweedie --var-power 1.5 --link log", "--link-power"),
        ("--family negative_binomial --method firth", "without --theta has no --method"),
        ("--model feglm --family multinomial", "leave out --model"),
    ],
)
def test_an_option_that_the_model_lacks_is_refused_before_the_data_is_read(flags, cause):
    arguments = ["y ~ x", "no such file", *flags.split()]
    assert cause in failure(*arguments)
    assert run(*arguments).status == 2


def test_advice_names_models_as_options():
    assert "--model zeroinfl or --model hurdle" in failure("ftv ~ age | race", "birthwt")
    assert "use --model clogit." in failure("low ~ age + strata(race)", "birthwt")
