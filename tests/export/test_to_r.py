"""`to_r()`: its text, its refusals and, where R is installed, the models that it fits there."""

import json
import os
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pyglm
from pyglm import PyglmError, PyglmWarning, binomial, datasets, glm, glm_nb, multinom

AWKWARD = ['say "hi"', "back\\slash", "two\nlines", "Zoë", "); stop(", "_x", "a`b"]
STAMPS = ["2020-01-01", "2020-01-01 10:30:00", "2020-01-02 08:00:00.5"]


def births():
    frame, rng = datasets.load("birthwt"), np.random.default_rng(1)

    def drawn(values):
        return rng.choice(np.array(values, dtype=object), len(frame))

    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, len(frame)), unit="D")
    moments = days + pd.to_timedelta(rng.integers(0, 86_400, len(frame)), unit="s")
    return frame.assign(
        text=drawn(["apple", "Banana", "cherry", "_x", None]),
        outcome=np.where(frame["low"], "Small", "normal"),
        awkward=drawn(AWKWARD),
        code=drawn(["01", "02", "10"]),
        digit=drawn(["10", "9", "100000", None]),
        letter=drawn(["T", "F"]),
        country=drawn(["NA", "EU"]),
        chosen=pd.Categorical(drawn(["lo", "mid", "hi"]), ["mid", "unused", "lo", "hi"]),
        ranked=pd.Categorical(drawn(["lo", "mid", "hi"]), ["lo", "mid", "hi"], ordered=True),
        halves=pd.Categorical(drawn([0.5, 1.0, 2.0]), [2.0, 0.5, 1.0]),
        flag=pd.array(drawn([True, False, None]), "boolean"),
        day=days.where(frame["age"] != 20),
        moment=moments,
        zoned=moments.tz_localize("Etc/GMT-3"),
        stamp=pd.Categorical(drawn(list(pd.to_datetime(STAMPS, format="ISO8601")))),
        midnight=pd.Categorical(drawn(list(pd.date_range("2020", periods=3, tz="Etc/GMT-3")))),
        lines=drawn(["a\r\nb", "c\rd,", "e"]),
        band=pd.cut(frame["age"], [10, 20, 25, 50]),
        grams=frame["bwt"] * 1000,
        left=days + pd.to_timedelta(rng.integers(1, 500, len(frame)), unit="h"),
        long=frame["race"] + 15 * 10**17,
        gappy=np.where(frame.index % 7 == 0, np.nan, rng.normal(size=len(frame))),
        **{"my `col`": drawn(["a", "b", "c"]), "x²": frame["age"] ** 2},
    )


d = births()


def logit(formula, **arguments):
    return glm(formula, d, binomial, **arguments)


def stepped():
    return logit("low ~ lwt + gappy + ht", subset="age > 16 | smoke == 1").step()


def stepped_forward():
    with pytest.warns(PyglmWarning, match="missing values"):
        return logit("low ~ lwt").step("~ . + gappy + ht")


MODELS = {
    "simple": lambda: logit("low ~ age"),
    "text": lambda: logit("outcome ~ text + awkward"),
    "text that looks like something else": lambda: logit("low ~ code + digit + letter + halves"),
    "text in expressions": lambda: logit(
        'low ~ as.numeric(digit) + ifelse(smoke == 1, code, "other")', subset='text != "apple"'
    ),
    "text both ways": lambda: logit('low ~ text + I(toupper(text) == "X")'),
    "releveled": lambda: logit('low ~ relevel(text, "cherry") + C(chosen, sum)'),
    "categories": lambda: logit("low ~ chosen + ranked + as.numeric(chosen):age"),
    "logical": lambda: logit("low ~ flag + I(flag * age)", na_action="exclude"),
    "dates": lambda: logit("low ~ day"),
    "times": lambda: logit("low ~ scale(as.numeric(moment)) + I(as.numeric(zoned) %% 86400)"),
    "times as levels": lambda: logit("low ~ stamp + midnight"),
    "line breaks": lambda: logit("low ~ lines"),
    "line breaks in text": lambda: logit("low ~ age", subset=r'lines != "a\r\nb"'),
    "bands": lambda: logit("low ~ band"),
    "integer overflow": lambda: glm("age ~ I(grams * lwt * race/1e9)", d),
    "a time less a date": lambda: logit("low ~ as.numeric(left - day)"),
    "a difference of times": lambda: logit("low ~ as.numeric(left - moment)"),
    "superscript": lambda: logit("low ~ `x²`"),
    "logit": lambda: logit("low ~ logit(age/100)"),
    "tweedie": lambda: glm("ftv ~ age", d, pyglm.tweedie(1.5, 0)),
    "power variance": lambda: glm("bwt ~ age", d, pyglm.quasi("sqrt", "mu^2.5")),
    "names": lambda: logit(r"low ~ `my \`col\``", contrasts={"my `col`": "sum"}),
    "contrasts": lambda: logit(
        "low ~ chosen + factor(race)",
        contrasts={
            "chosen": pd.DataFrame({"p": [1, -1, 0], "q": [1 / 3, 1 / 3, -2 / 3]}),
            "factor(race)": "contr.helmert",
        },
    ),
    "few contrasts": lambda: logit("low ~ chosen", contrasts={"chosen": [1, -1, 0]}),
    "splines and env": lambda: logit(
        "low ~ ns(lwt, knots = at) + bs(age, k) + exp(z) + I(text %in% some)",
        env={"at": [110, 140.5], "k": 4, "z": np.sin(np.arange(189)), "some": ["apple", "_x"]},
    ),
    "arrays": lambda: glm(
        "ftv ~ age",
        d,
        "poisson",
        weights=d["race"].iloc[::-1],
        offset=np.log(d["lwt"].to_numpy()),
        subset=(d["age"] > 17).to_numpy(),
    ),
    "every argument": lambda: glm(
        "bwt ~ lwt + offset(smoke/10)",
        d,
        pyglm.Gamma("log"),
        weights="race",
        offset="ht/10",
        na_action="fail",
        start={"lwt": 0.0, "(Intercept)": 7.0},
        control={"epsilon": 1e-3},
    ),
    "gaussian": lambda: glm("bwt ~ lwt", d),
    "inverse gaussian": lambda: glm("age ~ lwt", d, pyglm.inverse_gaussian),
    "quasi": lambda: glm("bwt ~ lwt", d, pyglm.quasi(pyglm.power(1 / 3), "mu^2")),
    "known theta": lambda: glm("ftv ~ age", d, pyglm.negative_binomial(2.5)),
    "step": stepped,
    "step, pickled": lambda: pickle.loads(pickle.dumps(stepped())),
    "step forward": stepped_forward,
    "firth": lambda: logit("outcome ~ factor(ptl) + chosen", method="firth", weights="race"),
    "firth offset": lambda: logit("low ~ age", method="firth", offset="smoke/2"),
    "glm_nb": lambda: glm_nb("ftv ~ chosen", d, link="sqrt", init_theta=2, subset="age > 16"),
    "glm_nb offset": lambda: glm_nb("ftv ~ smoke", d, offset="log(age)"),
    "multinom": lambda: multinom("chosen ~ text", d, weights="race", contrasts={"text": "sum"}),
}
# logistf and nnet stop their searches sooner than glm does.
TOLERANCES = {"firth": 1e-5, "firth offset": 1e-5, "multinom": 1e-3}
TOLERANCES |= dict.fromkeys(["glm_nb", "glm_nb offset"], 1e-6)

RUNNER = """
results <- lapply(jsonlite::read_json("code.json"), function(code) tryCatch({
  invisible(Sys.setlocale("LC_COLLATE", "C"))
  for (package in intersect(search(), paste0("package:", c("splines", "nnet", "logistf", "MASS"))))
    detach(package, character.only = TRUE, force = TRUE)
  here <- new.env()
  here$d <- read.csv("d.csv", check.names = FALSE, encoding = "UTF-8")
  fit <- eval(parse(text = code), here)
  again <- eval(parse(text = code), here)
  flat <- function(fit) I(as.vector(t(coef(fit))))
  list(values = flat(fit), again = flat(again), names = I(colnames(rbind(coef(fit)))))
}, error = function(e) list(error = conditionMessage(e))))
jsonlite::write_json(results, "results.json", auto_unbox = TRUE, digits = NA, na = "null")
"""


def rscript():
    for command in (["Rscript"], ["micromamba", "run", "-n", "r", "Rscript"]):
        probe = [*command, "-e", "library(jsonlite)"]
        if shutil.which(command[0]) and not subprocess.run(probe, capture_output=True).returncode:
            return command
    pytest.skip("R is not installed")


@pytest.fixture(scope="module")
def in_r(tmp_path_factory):
    """What R makes of each model's code, on the data as it comes from a CSV file."""
    command, folder = rscript(), tmp_path_factory.mktemp("r")
    codes = {name: make().to_r("d") for name, make in MODELS.items()}
    codes["lost level"] = logit("low ~ country").to_r("d")
    codes["locale"] = logit('low ~ ifelse(smoke == 1, "Yes", "no")').to_r("d")
    d.to_csv(folder / "d.csv", index=False)
    (folder / "code.json").write_text(json.dumps(codes))
    (folder / "run.R").write_text(RUNNER)
    settings = os.environ | {"LANG": "en_US.UTF-8"}
    subprocess.run([*command, "run.R"], cwd=folder, env=settings, check=True, capture_output=True)
    return json.loads((folder / "results.json").read_text("utf-8"))


@pytest.mark.parametrize("name", MODELS)
def test_r_fits_the_same_model(name, in_r):
    result, ours = in_r[name], MODELS[name]().coefficients
    if "there is no package" in result.get("error", ""):
        pytest.skip(result["error"])
    assert "error" not in result, result["error"]
    assert result["names"] == list(ours.axes[-1])
    tolerance = TOLERANCES.get(name, 1e-8)
    theirs = np.array(result["values"], dtype=float)
    np.testing.assert_allclose(np.ravel(ours), theirs, rtol=tolerance, atol=tolerance / 10)
    assert result["again"] == result["values"]


def test_r_stops_where_reading_the_file_lost_a_level(in_r):
    assert "is.na(d$country)" in in_r["lost level"]["error"]


def test_r_stops_where_its_locale_would_reorder_the_levels(in_r):
    assert "is.unsorted" in in_r["locale"]["error"]


def test_the_simple_case_is_one_call():
    birthwt = datasets.load("birthwt")
    fit = glm("low ~ age", birthwt, family=binomial)
    assert fit.to_r() == "glm(low ~ age, family = binomial, data = birthwt)"
    assert fit.to_r("my data") == "glm(low ~ age, family = binomial, data = `my data`)"


def test_levels_come_first_in_their_order():
    assert logit("low ~ ranked").to_r("d").splitlines() == [
        'd$ranked <- factor(d$ranked, levels = c("lo", "mid", "hi"), ordered = TRUE)',
        "glm(low ~ ranked, family = binomial, data = d)",
    ]


def test_glm_nb_takes_its_offset_in_the_formula():
    code = MODELS["glm_nb offset"]().to_r("d")
    assert code.endswith("glm.nb(ftv ~ smoke + offset(log(age)), data = d)")


def test_step_keeps_its_rows():
    fit = stepped()
    assert "gappy" not in fit.formula
    assert "(complete.cases(gappy) | NA)" in fit.to_r()


def test_a_dask_fit_gives_the_same_code():
    dd = pytest.importorskip("dask.dataframe")
    parts = dd.from_pandas(d[["low", "text", "ranked", "day"]], npartitions=3)
    formula = "low ~ text + ranked + day"
    assert glm(formula, parts, binomial).to_r("d") == logit(formula).to_r("d")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: logit("low ~ log(age)", env={"log": np.log2}), "Python function"),
        (lambda: glm("y ~ 1", {"y": np.arange(3000)}, weights=np.ones(3000)), "in a column"),
        (lambda: logit("low ~ age", method="firth", subset="race > 1"), "a subset"),
        (lambda: glm("ftv ~ age", d, "poisson", method="firth"), "family poisson"),
        (lambda: glm("y ~ t", {"y": [1, 2, 4], "t": pd.to_timedelta([1, 2, 3], "h")}), "spans"),
        (lambda: logit("low ~ factor(long)"), "15 digits"),
        (lambda: logit("low ~ I(age^d)", env={"d": 2}), "names the data"),
    ],
)
def test_what_cannot_be_written_is_refused(make, message):
    fit = make()
    with pytest.raises(PyglmError, match=message):
        fit.to_r("d")


def test_the_phrase_books_negative_subset():
    trees = datasets.load("trees")
    kept = ~np.isin(np.arange(len(trees)), [0, 3])
    fit = glm("Volume ~ poly(Girth, 2) + ns(Height, 2)", trees, subset=kept)
    # R: coef(glm(Volume ~ poly(Girth, 2) + ns(Height, 2), data = trees, subset = -c(1, 4)))
    expected = [25.415348438, 79.965818737, 15.646530667, 10.612529789, 6.964064106]
    np.testing.assert_allclose(fit.coefficients, expected, rtol=1e-9)
