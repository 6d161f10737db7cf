"""Adds to storage/version_1 a file for each model that has none, with what its fit answered.

A file there is a promise, and is never written again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from contract_cases import CASES, DATA

import pyglm

FOLDER = Path(__file__).parent / "storage/version_1"
ENV = {"bend": np.tanh, "middle": np.median, "knots": [-0.5, 0.5]}
TYPES = {"f": "category", "grade": "category", "day": "datetime64[ns]", "small": "float32"}


def answers(fit, rows):
    """The numbers, and the text, that must never change."""
    kind = "link" if fit.call.startswith("clogit") else "response"
    numbers = fit.predict(rows, kind, se_fit=not fit.call.startswith("fe"))
    found = {"predictions": np.ravel(numbers).tolist(), "summary": str(fit.summary())}
    if fit.formula.endswith("~ x + f") and not fit.call.startswith("multinom"):
        means = fit.emmeans("~ x", weights="proportional").table
        found["means"] = np.ravel(means[["estimate", "std_error"]]).tolist()
    return found


def new_rows():
    return pd.read_csv(FOLDER / "new.csv").astype(TYPES)


def fits(data):
    yield from ((name.replace(" ", "_"), case.fitted, {}) for name, case in CASES.items())
    learning = {
        "bases": "poly(x, 2) + ns(z, 3) + bs(shift, df = 4) + scale(amount) + polym(share, count)",
        "factors": "relevel(factor(w), ref = 2) * grade + interaction(f, event, drop = TRUE)"
        " + C(text, contr.sum) + as.numeric(ordered(g)) + addNA(factor(x > 0), ifany = TRUE)",
        "summaries": "I((x - mean(x)) / sd(x)) + cut(z, 3) + cut(shift, quantile(shift) * 2)"
        " + ave(amount, f) + reorder(text, x) + factor(w, levels = unique(w))"
        " + I(share / length(x)) + I(-count^2 * (f %in% levels(f)[1]))",
        "dates": "day + cut(day, 2) + as.numeric(day - min(day)):x + I(small > 0.3) + factor(id)"
        " + difftime(day, as.Date('2020-01-01')):z + format(day, '%Y')",
        "env": "bend(x) + I(z - middle(z)) + ns(share - 0.5, knots = knots / 4)",
    }
    for name, terms in learning.items():
        yield name, pyglm.lm(f"number ~ {terms}", data, offset="shift", env=ENV), {}
    family = pyglm.quasi(pyglm.power(1 / 3), "mu^1.5")
    yield "clustered", pyglm.glm("amount ~ x + f", data, family), {"cluster": "g"}
    yield "combined_effects", pyglm.feols("number ~ x | id + f^text", data), {"vcov": "hetero"}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    data = DATA.assign(
        text=rng.choice(["é", "B", "a"], len(DATA)),
        day=pd.Timestamp("2021-06-01") + pd.to_timedelta(rng.integers(0, 400, len(DATA)), "D"),
        small=rng.choice([0.3, 0.7], len(DATA)).astype("float32"),
        id=2**60 + rng.integers(0, 3, len(DATA)),
    )
    if not (FOLDER / "new.csv").exists():
        data[::40].to_csv(FOLDER / "new.csv", index=False)
    for name, fit, errors in fits(data):
        if not (path := FOLDER / f"{name}.pyglm").exists():
            fit.save(path, **errors)
            expected = answers(pyglm.load(path, ENV) if errors else fit, new_rows())
            path.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
