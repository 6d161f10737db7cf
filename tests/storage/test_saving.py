"""A loaded model answers exactly as its fit did, or says that it has no rows."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from contract_cases import BETAREG, CASES, DATA
from pandas.testing import assert_frame_equal

import pyglm
from pyglm import FitError, PyglmError, glm
from pyglm.extend import MODELS
from pyglm.families.links import LINKS, Link

EVERY_CASE = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
NEW = DATA.iloc[::5]


@pytest.fixture
def reload(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "betareg", BETAREG)

    def saved_and_loaded(fit, env=None, **errors):
        fit.save(tmp_path / "model", **errors)
        return pyglm.load(tmp_path / "model", env)

    return saved_and_loaded


def specs(fit):
    return "~ f | grade" if fit.call.startswith("multinom") else "~ f"


def slope(fit):
    return next(name for name in fit.vcov().index if name.endswith("x"))


def mean_type(fit):
    return "link" if fit.call.startswith("clogit") else "response"


WITH_ERRORS = {
    "predict": lambda fit, **e: fit.predict(NEW, mean_type(fit), interval="confidence", **e),
    "one row": lambda fit, **e: fit.predict(NEW[:1], "link", se_fit=True, **e),
    "terms": lambda fit, **e: fit.predict(NEW, "terms", se_fit=True, **e),
    "new response": lambda fit, **e: fit.predict(NEW, interval="prediction", **e),
    "summary": lambda fit, **e: str(fit.summary(**e)),
    "html": lambda fit, **e: fit.summary(**e).to_html(),
    "vcov": lambda fit, vcov=None, cluster=None: fit.vcov(vcov, cluster),
    "tidy": lambda fit, **e: fit.tidy(**e),
    "confint": lambda fit, **e: fit.confint(method="wald", **e),
    "odds": lambda fit, **e: fit.odds_ratios(method="wald", **e),
    "rates": lambda fit, **e: fit.rate_ratios(method="wald", **e),
    "hypothesis": lambda fit, **e: str(fit.linear_hypothesis(f"{slope(fit)} = 0", **e)),
    "delta": lambda fit, **e: fit.delta_method(f"exp(`{slope(fit)}`)", **e).table,
    "emmeans": lambda fit, **e: fit.emmeans(specs(fit), **e).pairs().table,
    "proportional": lambda fit, **e: (
        fit.emmeans(specs(fit).replace("f", "x"), weights="proportional", **e).table
    ),
    "emtrends": lambda fit, **e: fit.emtrends(specs(fit), "x", **e).table,
    "avg_predictions": lambda fit, **e: fit.avg_predictions("f", newdata=NEW, **e).table,
    "avg_comparisons": lambda fit, **e: fit.avg_comparisons(newdata=NEW, wts="w", **e).table,
    "avg_slopes": lambda fit, **e: fit.avg_slopes("x", by="f", newdata=NEW, **e).table,
    "compare": lambda fit, **e: str(pyglm.compare(fit, fit, **e)),
}
OTHERS = {
    "print": repr,
    "predict": lambda fit: fit.predict(NEW),
    "Dask": lambda fit: fit.predict(dd.from_pandas(NEW, 2), "link").compute(),
    "glance": lambda fit: fit.glance(),
    "augment": lambda fit: fit.augment(NEW),
    "errors": lambda fit: fit.standard_errors,
    "given matrix": lambda fit: fit.tidy(vcov=2 * fit.vcov()),
    "model_matrix": lambda fit: fit.model_matrix(NEW),
    "model_frame": lambda fit: fit.model_frame(NEW),
    "facts": lambda fit: repr((fit.call, fit.formula, fit.nobs, fit.rank, fit.bic, fit.iter)),
}


def answer(use, fit, **errors):
    try:
        return use(fit, **errors)
    except PyglmError as error:
        assert "loaded model" not in str(error)
        return f"refused: {error}"


def assert_identical(found, expected):
    if isinstance(expected, str):
        assert found == expected
    else:
        assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_exact=True)


@EVERY_CASE
def test_a_loaded_model_answers_as_its_fit(case, reload):
    loaded = pickle.loads(pickle.dumps(reload(reload(case.fitted))))
    assert type(loaded) is type(case.fitted)
    for use in (*WITH_ERRORS.values(), *OTHERS.values()):
        assert_identical(answer(use, loaded), answer(use, case.fitted))


@pytest.mark.parametrize("errors", [{"vcov": "HC1"}, {"cluster": "g"}], ids=str)
@pytest.mark.parametrize("name", [name for name in CASES if name != "firth"])
def test_it_has_the_errors_that_it_was_saved_with(name, errors, reload):
    fit = CASES[name].fitted
    loaded = reload(reload(fit, **errors))
    for use in WITH_ERRORS.values():
        assert_identical(answer(use, loaded), answer(use, fit, **errors))
    assert_identical(loaded.tidy(**errors), loaded.tidy())
    assert np.ravel(loaded.standard_errors)[0] == loaded.tidy().std_error[0]
    with pytest.raises(FitError, match="only the errors that it was saved with"):
        loaded.summary(vcov="HC0")


@EVERY_CASE
def test_every_method_works_or_refuses_clearly(case, reload):
    loaded = reload(case.fitted)
    given = {"add1": ["~ . + z"], "effect": ["x"], "plot_curve": ["x"], "score": [NEW]}
    refused = set()
    for name in set(dir(loaded)) - {"of", "save", "plot_coefficients"}:
        try:
            if not name.startswith("_") and callable(member := getattr(loaded, name)):
                member(*given.get(name, []))
        except PyglmError:
            refused.add(name)
        except TypeError as error:
            assert "required positional argument" in str(error)
    assert refused >= {"predict", "residuals", "fitted_values", "update", "anova", "drop1", "to_r"}
    assert refused >= {"simulate", "model_frame", "model_matrix", "augment", "effect", "add1"}
    with pytest.raises(FitError, match="a loaded model has none"):
        loaded.confint(method="profile", parm=slope(loaded)) if case.model != "lm" else loaded.y


FAMILIES = [
    ("number", pyglm.gaussian()),
    ("amount", pyglm.gaussian("log")),
    *(("event", pyglm.binomial(link)) for link in ("probit", "cloglog", "cauchit")),
    ("cbind(count, w)", pyglm.quasibinomial()),
    ("count", pyglm.poisson("sqrt")),
    ("count", pyglm.quasipoisson()),
    ("count", pyglm.negative_binomial(1 / 3)),
    ("amount", pyglm.Gamma()),
    ("amount", pyglm.inverse_gaussian("log")),
    ("amount", pyglm.quasi(pyglm.power(1 / 3), "mu^1.25")),
    ("sparse", pyglm.quasi("log", "mu^2")),
    ("share", pyglm.quasi("logit", "mu(1-mu)")),
    *(("amount", pyglm.tweedie(*powers)) for powers in [(0,), (2, 0), (1.5,), (1.2, 1 / 3)]),
]


@pytest.mark.parametrize(("response", "family"), FAMILIES, ids=lambda v: getattr(v, "r_call", ""))
def test_every_family(response, family, reload):
    fit = glm(f"{response} ~ f", DATA, family)
    loaded = reload(fit)
    assert loaded.family == family
    for use in (WITH_ERRORS["predict"], WITH_ERRORS["summary"]):
        assert_identical(use(loaded), use(fit))


def test_a_link_of_ones_own_is_refused(tmp_path):
    log = LINKS["log"]
    own = Link("log", log.apply, log.inverse, log.slope, log.relative_curvature, log.means)
    with pytest.raises(FitError, match="a file holds no code"):
        glm("count ~ x", DATA, pyglm.poisson(own)).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_python_formula_is_refused(tmp_path):
    from formulaic import Formula

    with pytest.raises(FitError, match="formulaic"):
        glm(Formula("number ~ np.exp(x)"), DATA).save(tmp_path / "model")


def test_a_model_from_outside_must_be_imported_and_declared(tmp_path, monkeypatch):
    fit = CASES["betareg"].fitted
    fit.save(tmp_path / "model")
    with pytest.raises(PyglmError, match=r"named 'betareg'.*Import the module"):
        pyglm.load(tmp_path / "model")
    monkeypatch.setattr(type(BETAREG.kind), "keeps", None)
    with pytest.raises(FitError, match="does not say what a file keeps"):
        fit.save(tmp_path / "model")


def test_functions_are_asked_for_and_constants_are_kept(reload):
    env = {"bend": np.tanh, "knots": [-0.5, 0.5], "k": 1 / 3, "secret": "unused"}
    fit = glm("number ~ bend(k * z) + ns(x, knots = knots) + exp(shift)", DATA, env=env)
    for wrong in (None, {"bend": 3}):
        with pytest.raises(PyglmError, match=r"uses the function bend.*env=\{'bend'"):
            reload(fit, wrong)
    loaded = reload(fit, {"bend": np.tanh, "k": 5, "exp": np.sin})
    assert_identical(reload(loaded, env).predict(NEW), fit.predict(NEW))


@pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")
@pytest.mark.parametrize(
    "formula",
    [
        "event ~ x + I(2 * x) + f",
        "I(x > 0) ~ x",
        "event ~ 0",
        "event ~ 0 + f:x + offset(shift)",
        "event ~ I(x * 0.12345678901234567) + C(f, contr.helmert) + grade",
    ],
)
def test_unusual_fits(formula, reload):
    fit = glm(formula, DATA.assign(event=DATA.event.mask(DATA.w == 2)), "binomial")
    for use in (WITH_ERRORS["predict"], WITH_ERRORS["summary"], repr):
        assert_identical(use(reload(fit)), use(fit))
    assert reload(fit).separation == fit.separation


def test_a_fit_of_a_dask_frame(reload):
    fit = glm("event ~ poly(x, 2) + f", dd.from_pandas(DATA, 3), "binomial")
    for name in ("predict", "summary", "emmeans"):
        assert_identical(WITH_ERRORS[name](reload(fit)), WITH_ERRORS[name](fit))


@pytest.mark.parametrize("errors", [{}, {"vcov": "HC0"}], ids=str)
def test_an_eliminated_factor(errors, reload):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=6000), "g": rng.integers(0, 300, 6000)})
    fit = glm("y ~ x + factor(g)", data.assign(y=rng.poisson(3, 6000)), "poisson")
    found = reload(fit, **errors).predict(data, se_fit=True)
    assert_identical(found, fit.predict(data, se_fit=True, **errors))


def test_absorbed_effects_keep_their_labels(reload):
    data = DATA.assign(id=DATA.g + 2**60, half=np.where(DATA.z > 0, "p", "q"))
    fit = pyglm.feols("number ~ x | id + f^half", data, cluster="id", weights="w")
    loaded = reload(fit)
    assert_identical(loaded.predict(data), fit.predict(data))
    assert_identical(repr(loaded), repr(fit))
    for name, effects in fit.fixef().items():
        assert_identical(loaded.fixef()[name], effects)
