"""`assert_matches_r` on every model, `predict` and `coeftest`, from recorded/console_models.R."""

import json
import re
import warnings
from functools import cache
from pathlib import Path

import pytest
from pasted import changed_texts, failure

import pyglm
from pyglm import PyglmError, PyglmWarning
from pyglm.testing import assert_matches_r

RECORDED = Path(__file__).parents[1] / "recorded" / "console_models.json"
SESSIONS = json.loads(RECORDED.read_text("utf-8"))
OUTPUTS = [(name, command) for name, session in SESSIONS.items() for command in session["outputs"]]
ARGUMENTS = {
    "glm": {"family": "binomial"},
    "tweedie": {"family": pyglm.tweedie(1.5, 0)},
    "multinom": {"weights": "Freq"},
    "lm_missing": {"weights": "Temp"},
    "polr": {"weights": "Freq"},
    "polr_short": {"weights": "Freq"},
    "polr_probit": {"method": "probit"},
    "zeroinfl": {"dist": "negbin"},
    "hurdle": {"dist": "negbin"},
    "feglm": {"family": "binomial"},
}

pytestmark = pytest.mark.filterwarnings("error::pyglm.PyglmWarning")


@cache
def fit_of(name, which="formula"):
    session = SESSIONS[name]
    d = pyglm.datasets.load(session["data"])
    with warnings.catch_warnings(action="ignore"):
        return getattr(pyglm, session["fitter"])(session[which], d, **ARGUMENTS.get(name, {}))


def subject_of(name, command):
    return [fit_of(name, "smaller"), fit_of(name)] if "small" in command else fit_of(name)


def output(name, command="summary(fit)"):
    return SESSIONS[name]["outputs"][command]


def typed(name, command):
    return f"> {command}\n{output(name, command)}\n"


def is_caught(subject, text):
    try:
        assert_matches_r(subject, text)
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize(("name", "command"), OUTPUTS)
def test_every_number_of_a_recorded_output_is_compared_and_agrees(name, command):
    assert_matches_r(subject_of(name, command), typed(name, command))


def console(name, commands):
    return "".join(typed(name, command) for command in commands)


def knitted(name, commands):
    chunks = (
        "With 2 more, 12.5 of them:\n\n``` r\n"
        + command.replace(", ", ",\n  ", 1)
        + "\n```\n\n```\n"
        + re.sub("(?m)^", "## ", output(name, command))
        + "\n```\n\n"
        for command in commands
    )
    return "".join(chunks)


def unprefixed(name, commands):
    """As Quarto writes it, and as knitr does with comment = ""."""
    return "".join(f"```r\n{c} # A comment\n```\n\n```\n{output(name, c)}\n```\n" for c in commands)


def collapsed(name, commands):
    chunks = (f"{c}\n{re.sub('(?m)^', '#> ', output(name, c))}\n" for c in commands)
    return f"``` r\n{''.join(chunks)}```"


def test_output_in_a_fence_marked_as_r_is_still_output():
    text = f"```r\n{output('lm')}\n```"
    assert_matches_r(fit_of("lm"), text)
    assert len(failure(fit_of("lm"), text.replace("27 degrees", "28 degrees"))) == 1


@pytest.mark.parametrize("paste", [console, knitted, unprefixed, collapsed])
@pytest.mark.parametrize("name", SESSIONS)
def test_a_whole_session_of_each_model(name, paste):
    commands = [c for c in SESSIONS[name]["outputs"] if not re.search("small|confint", c)]
    assert_matches_r(fit_of(name), text := paste(name, commands))
    last = list(re.finditer(r"\.\d{3,}(?!.*Signif)(?!.*0\.1 \W+ 1)", text))[-1].start()
    assert failure(fit_of(name), f"{text[:last]}99{text[last:]}")


@pytest.mark.parametrize("name", [n for n, command in OUTPUTS if command == "summary(fit)"])
def test_a_wrong_number_in_a_summary_is_caught(name):
    """By two units in its last place or, where R stops short of the maximum, by a quarter."""
    fit = fit_of(name)
    is_exact = fit._type.r_shortfall(fit._model) < 1e-6
    changes = list(changed_texts(output(name), steps=[2] if is_exact else None))
    assert changes
    assert [line for text, _, line in changes if not is_caught(fit, text)] == []


@pytest.mark.parametrize(
    ("name", "command"),
    [(n, c) for n, c in OUTPUTS if n in ("glm", "lm") and re.search("predict|fitted|coeftest", c)],
)
def test_a_wrong_prediction_or_robust_test_is_caught(name, command):
    changes = [change for change in changed_texts(output(name, command), [2]) if "." in change[1]]
    assert changes
    for text, _, line in changes[::3]:
        assert is_caught(fit_of(name), f"> {command}\n{text}"), line


def test_a_wrong_class_is_caught():
    text = typed("polr", "predict(fit, d[c(1, 9, 70), ])").replace("[1] Low", "[1] Medium")
    assert failure(fit_of("polr"), text) == ["fit of row 1: R has Medium, pyglm has Low"]


def test_another_model_is_a_mismatch():
    assert failure(fit_of("hurdle"), output("zeroinfl")) != []
    assert failure(fit_of("lm"), output("polr")) == ["model: R has polr, pyglm has lm"]
    geometric = fit_of("zeroinfl").update(dist="geometric")
    assert "title" in failure(geometric, output("zeroinfl", "fit"))[0]


def test_a_coefficient_of_one_part_on_one_side_only_is_a_mismatch():
    smaller = fit_of("zeroinfl").update(". ~ . - kid5 | .")
    expected = "Estimate of kid5 under Count model coefficients: R has it, pyglm has none"
    assert expected in failure(smaller, output("zeroinfl"))


def test_new_rows_that_the_text_does_not_hold_are_given_or_asked_for():
    fit, command = fit_of("glm"), 'predict(fit, d[5:7, ], type = "resp", se.fit = TRUE)'
    text = typed("glm", command).replace("d[5:7, ]", "new")
    assert_matches_r(fit, text, newdata=pyglm.datasets.load("birthwt")[4:7])
    with pytest.raises(PyglmError, match="pass newdata="):
        assert_matches_r(fit, text)
    with pytest.warns(PyglmWarning, match="pass newdata="):
        assert_matches_r(fit, text + typed("glm", "coeftest(fit)"))


def test_a_frame_or_a_covariance_may_be_assigned_first():
    command = next(c for c in SESSIONS["glm"]["outputs"] if "data.frame" in c)
    frame = command[command.index("data.frame") : -1]
    assert_matches_r(
        fit_of("glm"), f"> new <- {frame}\n> predict(fit, new)\n{output('glm', command)}"
    )
    clustered = output("lm", "coeftest(fit, vcovCL(fit, ~carb))")
    assert_matches_r(fit_of("lm"), f"> V <- vcovCL(fit, ~carb)\n> coeftest(fit, V)\n{clustered}")


@pytest.mark.parametrize("command", ["", "> coeftest(fit, V)\n", "> coeftest(fit, vcov = V)\n"])
def test_a_covariance_that_the_text_does_not_name_is_given(command):
    text = command + output("lm", "coeftest(fit, vcovCL(fit, ~carb))")
    assert_matches_r(fit_of("lm"), text, cluster="carb")
    assert failure(fit_of("lm"), text, cluster="gear")


def test_a_covariance_that_pyglm_does_not_know_is_asked_for():
    text = "> coeftest(fit, NeweyWest(fit))\n" + output("lm", "coeftest(fit, vcovHC)")
    with pytest.raises(PyglmError, match="pass vcov= or cluster="):
        assert_matches_r(fit_of("lm"), text)


def test_robust_errors_end_with_their_command():
    assert_matches_r(fit_of("lm"), console("lm", ["coeftest(fit, vcovHC)", "summary(fit)"]))
