"""`assert_matches_r` on sessions recorded at R's console by tests/recorded/console.R."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pasted import changed_texts, failure
from recorded_fits import MODELS, fitted

import pyglm
from pyglm import PyglmError, PyglmWarning
from pyglm.testing import assert_matches_r

RECORDED = Path(__file__).parents[1] / "recorded"
SESSIONS = json.loads((RECORDED / "console.json").read_text("utf-8"))
OUTPUTS = [(name, command) for name, session in SESSIONS.items() for command in session["outputs"]]
OLD = "print(summary(fit), show.residuals = TRUE)"


@cache
def fit_of(name):
    session = SESSIONS[name]
    arguments = dict(session["arguments"])
    if family := session["family"]:
        arguments["family"] = getattr(pyglm, family["family"].replace(".", "_"))(family["link"])
    d = pyglm.datasets.load(session["data"])
    return getattr(pyglm, session["fitter"].replace(".", "_"))(session["formula"], d, **arguments)


def subject_of(name, command):
    fit = fit_of(name)
    return [fit.update(SESSIONS[name]["smaller"]), fit] if "small" in command else fit


def output(name, command="summary(fit)"):
    return SESSIONS[name]["outputs"][command]


def typed(name, command):
    return f"> {command}\n{output(name, command)}\n"


@pytest.mark.parametrize(("name", "command"), OUTPUTS)
def test_recorded_output_passes_with_and_without_its_command(name, command):
    assert_matches_r(subject_of(name, command), typed(name, command))
    if not re.search(r'\[|"age"|0\.683|~ age', command):  # These need the command to be read.
        assert_matches_r(subject_of(name, command), output(name, command))


@pytest.mark.parametrize("name", MODELS)
def test_the_tables_recorded_for_other_tests_pass(name):
    kinds = ["summary", "printed", "anova", "anova_f", "drop1", "drop1_f", "type_two", "type_two_f"]
    assert_matches_r(fitted(name), "\n".join(MODELS[name].get(kind, "") for kind in kinds))


OTHER_MODELS = json.loads((RECORDED / "other_models.json").read_text("utf-8"))


@pytest.mark.parametrize(
    ("fitter", "name"), [(fitter, name) for fitter in OTHER_MODELS for name in OTHER_MODELS[fitter]]
)
def test_the_summaries_recorded_for_glm_nb_and_multinom_pass(fitter, name):
    case = OTHER_MODELS[fitter][name]
    data = pyglm.datasets.load(case["data"])
    fit = getattr(pyglm, fitter)(case["formula"], data, **dict(case["arguments"]))
    assert_matches_r(fit, case["printed"]["fit"] + "\n" + case["printed"]["summary"])
    if fitter == "glm_nb":
        assert_every_change_is_named(fit, case["printed"]["summary"])


def assert_every_change_is_named(subject, text, prompt="", has_noise=False):
    count = 0
    for changed, new, line in changed_texts(text):
        if has_noise and 0 < abs(float(new)) < 1e-11 and not line.rstrip(" *").endswith(new):
            continue
        mismatches = failure(subject, prompt + changed)
        assert any(re.search(rf"R has (< ?)?{re.escape(new)},", m) for m in mismatches), line
        assert len(mismatches) == 1 or "Deviance:" in line, line
        count += 1
    assert count


def is_swept(name, command):
    """Every kind of output once, and the summary of every model. Refitting is slow."""
    return command == OLD or name in ("lecture", "near_perfect", "theta_wide")


@pytest.mark.parametrize(("name", "command"), [pair for pair in OUTPUTS if is_swept(*pair)])
def test_any_number_changed_by_two_units_fails_and_is_named(name, command):
    subject, has_noise = subject_of(name, command), name in ("noise", "saturated")
    assert_every_change_is_named(subject, output(name, command), f"> {command}\n", has_noise)


@pytest.mark.parametrize("name", MODELS)
def test_any_change_in_the_summaries_recorded_for_other_tests_is_named(name):
    assert_every_change_is_named(fitted(name), MODELS[name]["summary"])


def each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n")))


def knitted(prefix):
    return each_line(lambda line: line[2:] if line.startswith("> ") else prefix + line)


PASTES = {
    "as it is": str,
    "knitr": knitted("## "),
    "reprex": knitted("#> "),
    "commented out": each_line(lambda line: "## " + line),
    "indented": each_line(lambda line: "    " + line),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text),
    "non-breaking spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    "single spaces": lambda text: re.sub(r"[ \t]+", " ", text),
    "straight quotes": lambda text: re.sub("[\u2018\u2019]", "'", text),
    "continued commands": lambda text: text.replace("(fit", "(\n+ fit"),
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("name", ["aliased", "few_df", "wide", "spaces", "stars_alone", "classes"])
def test_a_whole_session_however_it_was_pasted(name, paste):
    text = "".join(typed(name, command) for command in SESSIONS[name]["outputs"])
    assert_matches_r(fit_of(name), PASTES[paste](text))
    wrong = re.sub(r"(Residual [Dd]eviance: +)", r"\g<1>9", text)
    assert all(
        "residual deviance" in m.lower() for m in failure(fit_of(name), PASTES[paste](wrong))
    )


@pytest.mark.parametrize("name", ["aliased", "wide", "missing", "classes", "theta"])
def test_outputs_run_together_without_commands(name):
    outputs = [
        text for command, text in SESSIONS[name]["outputs"].items() if "small" not in command
    ]
    assert_matches_r(fit_of(name), "\n".join(outputs))
    assert_matches_r(fit_of(name), "\n".join(reversed(outputs)))


def test_every_mismatch_is_listed_by_name():
    text = output("null", OLD).replace("-0.790", "-0.792").replace("236.67", "236.69")
    assert [m.partition(":")[0] for m in failure(fit_of("null"), text)] == [
        "Estimate of (Intercept)",
        "AIC",
    ]


@pytest.mark.parametrize("command", ["summary(fit)", "fit", "coef(fit)", "confint(fit)"])
def test_a_coefficient_on_one_side_only_is_a_mismatch(command):
    fit, text = fit_of("lecture"), typed("lecture", command)
    assert "smoke: R has it, pyglm has none" in failure(fit.update(". ~ . - smoke"), text)
    assert "ht: R has none, pyglm has it" in failure(fit.update(". ~ . + ht"), text)


def test_an_unknown_name_with_spaces_is_a_mismatch():
    mismatches = failure(fit_of("null"), output("spaces", "fit"))
    assert "I(age > 25)TRUE: R has it, pyglm has none" in mismatches


def test_another_family_is_a_mismatch():
    quasi = fit_of("lecture").update(family="quasibinomial")
    for command in ("summary(fit)", "fit", "anova(fit, test = FALSE)"):
        assert "family: R has binomial, pyglm has quasibinomial" in failure(
            quasi, output("lecture", command)
        )
    assert failure(fit_of("null"), output("two_classes")) == [
        "model: R has multinom, pyglm has glm"
    ]


def test_a_bound_must_hold():
    text = "    Estimate Pr(>|z|)\n(Intercept) -0.79 {}"
    assert_matches_r(fit_of("null"), text.format("<1e-04"))
    assert "Pr(>|z|) of (Intercept)" in failure(fit_of("null"), text.format("< 2e-16"))[0]


def test_noise_is_zero_on_both_sides_or_a_mismatch():
    noisy = re.compile(r"(factor\(treatment\)2 +)\S+")
    assert_matches_r(fit_of("noise"), noisy.sub(r"\g<1>1.338e-15", output("noise")))
    assert len(failure(fit_of("noise"), noisy.sub(r"\g<1>1.338e-09", output("noise")))) == 1


def test_the_command_settles_what_the_numbers_are():
    fit = fit_of("lecture")
    assert failure(fit, "> coef(fit)\n" + output("lecture", "exp(coef(fit))"))
    wald = output("lecture", "confint.default(fit, level = 0.9)")
    assert failure(fit, "Waiting for profiling to be done...\n" + wald)


def test_multinom_allows_only_for_where_nnet_stops():
    fit, text = fit_of("classes"), output("classes")
    assert "Estimate of InflHigh for High" in failure(fit, text.replace("1.612", "1.622"))[0]
    assert "Std. Error of InflHigh for High" in failure(fit, text.replace("0.167", "0.177"))[0]
    assert "AIC" in failure(fit, text.replace("3498.084", "3498.086"))[0]


def test_old_names_of_columns():
    text = output("lecture", "anova(fit)").replace("Pr(>Chi)", "P(>|Chi|)")
    assert_matches_r(fit_of("lecture"), text)
    assert failure(fit_of("lecture"), text.replace("0.09", "0.08"))


def test_models_compared_need_all_the_fits_or_the_table():
    small, fit = subject_of("lecture", "small")
    text = output("lecture", "anova(small, fit)")
    assert_matches_r(small.anova(fit), text)
    assert failure(fit.anova(small), text)
    assert_matches_r([fit, small], output("lecture"))
    with pytest.raises(PyglmError, match="several models"):
        assert_matches_r(fit, text)


@pytest.mark.parametrize(
    "text", ["", " \n", "> summary(fit)", "[1] 235.9", "Call:\nglm(y ~ x, family = binomial)", "hi"]
)
def test_nothing_to_compare_is_an_error(text):
    with pytest.raises(PyglmError, match="nothing to compare"):
        assert_matches_r(fit_of("lecture"), text)


@pytest.mark.parametrize(
    "command", [OLD, "fit", "anova(fit)", "drop1(fit)", "confint(fit)", "coef(fit)"]
)
def test_a_damaged_number_is_never_passed_over(command):
    damaged = {
        text.replace(new, new + "?", 1)
        for text, new, _ in changed_texts(output("lecture", command))
        if "." in new and text.count(new) == 1
    }
    assert damaged
    for text in damaged:
        with pytest.raises((PyglmError, AssertionError)):
            assert_matches_r(fit_of("lecture"), output("lecture", "logLik(fit)") + "\n" + text)


@pytest.mark.parametrize(
    "line",
    [
        "[1] 12.5",
        "X-squared = 9.1, df = 8, p-value = 0.33",
        "Null deviance : 999 on 188 degrees of freedom",
        '[ reached getOption("max.print") -- omitted 3 rows ]',
    ],
)
def test_numbers_of_unknown_outputs_are_pointed_out(line):
    with pytest.warns(PyglmWarning, match=f"not compared: '{re.escape(line)}'"):
        assert_matches_r(fit_of("lecture"), f"{output('lecture')}\n> other(fit)\n{line}")


@pytest.mark.parametrize(
    ("function", "right", "wrong"),
    [
        ("AIC", "235.912", "235.914"),
        ("BIC", "242.3955", "242.3957"),
        ("deviance", "231.912", "231.91201"),
        ("df.residual", "187", "188"),
        ("nobs", "189", "188"),
    ],
)
def test_a_single_number_is_known_by_its_command(function, right, wrong):
    fit = fit_of("lecture").update("low ~ age")
    assert_matches_r(fit, f"> {function}(fit)\n[1] {right}")
    assert failure(fit, f"> {function}(fit)\n[1] {wrong}")


def test_earlier_commands_say_nothing_about_an_output():
    fit = fit_of("lecture").update("low ~ age")
    before = "> d <- d[d$age > 0, ]\n> d$z <- exp(d$age)\n> coef(fit)\n"
    assert_matches_r(fit, before + "(Intercept) age\n0.38458192 -0.05115294")
    assert failure(fit, before + "(Intercept)\n0.38458192") == ["age: R has none, pyglm has it"]


def test_the_call_does_not_hide_what_follows_it():
    text = 'Call:\nglm(formula = low ~ I(x == "("),\n data = d)\nAIC: 1\n' + output("null")
    assert [m.partition(":")[0] for m in failure(fit_of("null"), text)] == ["AIC"]


def test_wrong_arguments():
    with pytest.raises(PyglmError, match="order is"):
        assert_matches_r(output("lecture"), fit_of("lecture"))
    with pytest.raises(PyglmError, match="as a str"):
        assert_matches_r(fit_of("lecture"), b"AIC: 1")


def test_numpy_may_be_set_to_raise():
    with np.errstate(all="raise"):
        assert_matches_r(fit_of("aliased"), output("aliased"))


def test_r_prints_a_backslash_twice():
    fit = pyglm.glm("y ~ f", {"y": [1, 3, 4, 6], "f": ["a", "a", "b\\c", "b\\c"]})
    assert_matches_r(fit, "(Intercept) fb\\\\c\n2 3")
