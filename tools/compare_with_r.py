"""Fit random models here and in R, and account for every disagreement.

    python -m tools.compare_with_r --models 3000 --rscript Rscript

Each verdict rests on `oracles`, not on pyglm's own word. The exit status is 1 if any is a BUG.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import pyglm
from tools.oracles import mean_of
from tools.random_models import random_case

TOLERANCE = 1e-6
MOST_ROWS_FOR_PROGRAMMES = 500


def answers_of_r(count, folder, rscript):
    answers = folder / "answers.jsonl"
    if not answers.exists():
        calls = []
        for number in range(count):
            case = random_case(number)
            case.data.to_csv(folder / f"{number}.csv", index=False)
            calls.append(case.r_call() + "\n")
        (folder / "calls.txt").write_text("".join(calls))
        script = Path(__file__).with_suffix(".R")
        subprocess.run([*shlex.split(rscript), script, folder], check=True)
    return [json.loads(line) for line in answers.read_text().splitlines()[:count]]


def differences(fit, r):
    """The quantities that differ. Coefficients near zero are judged on their standard errors."""
    errors = fit.summary().coefficients.iloc[:, 1].reindex(fit.coefficients.index)
    ours = {name: getattr(fit, name) for name in r.keys() - {"errors", "halved"}}
    ours["errors"] = errors
    floors = {"coefficients": 1e-8 * np.nan_to_num(r["errors"]), "deviance": 1e-10}
    return {
        name
        for name, value in ours.items()
        if not np.isclose(value, r[name], TOLERANCE, floors.get(name, 0), equal_nan=True).all()
    }


def is_minimum(problem, coefficients, floor=1e-7):
    deviance = problem.deviance(coefficients)
    slack = 1e-4 * deviance + floor
    if len(problem.y) > MOST_ROWS_FOR_PROGRAMMES and problem.score_statistic(coefficients) < slack:
        return True
    return problem.least_deviance_near(coefficients) > deviance - slack


def runs_off(problem, coefficients):
    """Whether a continuous response has a mean that has all but reached 0 or infinity."""
    means = np.abs(mean_of(problem.link, problem.x @ coefficients + problem.offset))
    ratios = means / (np.abs(problem.y).mean() or 1)
    return problem.variance in ("constant", "mu^3") and not 1e-5 < ratios.min() < ratios.max() < 1e9


def fault_of(fit, problem):
    """What is wrong with our fit, whatever R says."""
    estimates = fit.coefficients.dropna()
    if fit.separation or len(problem.y) <= MOST_ROWS_FOR_PROGRAMMES:
        rows, columns = problem.separation()
        found = fit.separation
        claimed = (found.perfectly_predicted, found.coefficients) if found else (0, [])
        if claimed != (rows, list(estimates.index[columns])):
            return "separation misjudged"
    if not fit.separation and not fit.converged:
        return None if runs_off(problem, estimates.to_numpy()) else "no convergence"
    rounding = 1e-9 + 1e-15 * (np.abs(problem.x) @ np.abs(estimates.to_numpy())).max()
    if not np.isclose(fit.deviance, problem.deviance(estimates.to_numpy()), TOLERANCE, rounding):
        return "the deviance is not that of the coefficients"
    floor = 1e-3 if fit.separation else 1e-7  # Separation leaves only a limit to approach.
    return None if is_minimum(problem, estimates.to_numpy(), floor) else "not a maximum"


def null_deviance_is_right(fit, case, r):
    problem = case.problem(["(Intercept)"] if "(Intercept)" in fit.coefficients else [])
    if not problem.has_valid_coefficients():
        return True
    if not problem.x.size:
        return np.isclose(fit.null_deviance, problem.deviance(np.empty(0)))
    null = replace(case, formula=case.formula.split("~")[0] + "~ 1", data=case.data.dropna()).fit()
    is_no_worse = not fit.null_deviance > r["null_deviance"][0] * (1 + TOLERANCE)
    return (
        is_no_worse and np.isclose(fit.null_deviance, null.deviance) and not fault_of(null, problem)
    )


def without_weightless_rows(case):
    data = case.data
    trials = data["y"] + data["failures"] if "failures" in data else 1
    return replace(case, data=data[data.get("w", 1) * trials + 0 * data["a"] != 0])


def explanation(case, fit, problem, r):
    """Why R's answer differs from ours, which is known to be a maximum."""
    if not fit.converged and not fit.separation:
        return "a mean runs off to 0 or infinity; pyglm reports no convergence"
    if r is None:
        return "R stops with an error; pyglm reaches the maximum"
    differing = differences(fit, r)
    if not differing:
        return "agree"
    if fit.separation:
        return "separation: no finite estimate to agree on"
    if not r["converged"][0]:
        return "R does not converge; pyglm reaches the maximum"
    theirs = np.nan_to_num(r["coefficients"])
    deviance = case.problem(list(fit.coefficients.index)).deviance(theirs)
    if not deviance <= fit.deviance * (1 + TOLERANCE):
        return "R reports convergence short of the maximum; pyglm reaches it"
    if not np.isclose(deviance, r["deviance"][0], TOLERANCE, 1e-9):
        return "R's clamps understate the deviance of a misfitted row"
    if fit.df_residual == 0 and differing <= {"aic", "errors"}:
        return "perfect fit: AIC is rounding error"
    if differing == {"aic"} and np.isinf(r["aic"][0]):
        is_as_if_absent = np.isclose(fit.aic, without_weightless_rows(case).fit().aic)
        return "zero weights: R's AIC is infinite" if is_as_if_absent else "BUG: AIC"
    if "null_deviance" in differing and differing <= {"null_deviance", "aic"}:
        is_right = null_deviance_is_right(fit, case, r)
        return "R's null fit stops short" if is_right else "BUG: null deviance"
    eta = problem.x @ fit.coefficients.dropna().to_numpy() + problem.offset
    if np.abs(eta[:, None] - problem.bounds).min() < 1e-4 * np.ptp(eta):
        return "same maximum on the boundary, where errors and iterations depend on rounding"
    if r["halved"][0] and np.isclose(fit.deviance, r["deviance"][0], TOLERANCE):
        return "same maximum by other iterates, after R's overflow"
    if (fit.linear_predictors < problem.bounds[0]).any() and differing == {"iter"}:
        return "same maximum by other iterates: a row of zero weight has an invalid mean"
    return f"BUG: {', '.join(sorted(differing))}"


def verdict(case, r):
    try:
        fit = case.fit()
    except pyglm.FitError:
        names = pyglm.model_matrix(case.formula, case.data.dropna()).columns
        if case.problem(list(names)).has_valid_coefficients():
            return "BUG: refused a model that has valid coefficients"
        return "no valid coefficients exist; both refuse" if r is None else "BUG: only R fits"
    problem = case.problem(list(fit.coefficients.dropna().index))
    fault = fault_of(fit, problem)
    return f"BUG: {fault}" if fault else explanation(case, fit, problem, r)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=3000)
    parser.add_argument("--rscript", default="Rscript", help="the command that runs an R script")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse R's answers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        answers = answers_of_r(arguments.models, folder, arguments.rscript)
    warnings.simplefilter("ignore")
    numbers = defaultdict(list)
    for number, r in enumerate(answers):
        numbers[verdict(random_case(number), r)].append(number)
    for name, found in sorted(numbers.items(), key=lambda item: -len(item[1])):
        print(f"{len(found):6,}  {name}", found[:20] if name.startswith("BUG") else "")
    return any(name.startswith("BUG") for name in numbers)


if __name__ == "__main__":
    sys.exit(main())
