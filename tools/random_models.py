"""Random models, each decided by its number alone, with the R call that fits the same one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import pyglm
from tools.oracles import UNIT_LINKS, Problem, mean_of

_BINOMIAL_LINKS = ("logit", "logit", "probit", "cloglog", "cauchit", "log", "identity")
_COUNT_LINKS = ("log", "log", "sqrt", "identity")
_AMOUNT_LINKS = ("inverse", "log", "identity")
FAMILIES = [
    *(("binomial", link, "mu(1-mu)") for link in _BINOMIAL_LINKS * 2),
    *(("quasibinomial", link, "mu(1-mu)") for link in ("logit", "probit", "cloglog")),
    *((name, link, "mu") for name in ("poisson", "quasipoisson") for link in _COUNT_LINKS),
    *(("gaussian", link, "constant") for link in (*_AMOUNT_LINKS, "identity")),
    *(("Gamma", link, "mu^2") for link in _AMOUNT_LINKS),
    *(("inverse_gaussian", link, "mu^3") for link in (*_AMOUNT_LINKS, "1/mu^2")),
    *(("negative_binomial", link, 1.5) for link in _COUNT_LINKS[1:]),
    ("quasi", "logit", "mu(1-mu)"),
    ("quasi", "sqrt", "constant"),
    ("quasi", "log", "mu"),
    ("quasi", "sqrt", "mu^2"),
    ("quasi", "log", "mu^3"),
]
_TERMS = ("a", "b", "c", "f", "g", "a + b", "f * g", "a * f", "a:b", "f:g", "I(a^2)", "log(c)")
_ALIASED = ("a + b + I(a - 2 * b)", "f + I(f == 'l1')", "c + I(0 * c + 3)")


@dataclass
class Case:
    formula: str
    data: pd.DataFrame
    name: str
    link: str
    variance: str | float
    options: dict

    @property
    def family(self):
        if self.name == "quasi":
            return pyglm.quasi(self.link, self.variance)
        theta = [self.variance] if self.name == "negative_binomial" else []
        return getattr(pyglm, self.name)(*theta, self.link)

    def fit(self, **options):
        return pyglm.glm(self.formula, self.data, self.family, **self.options, **options)

    def r_call(self):
        options = "".join(f", {name} = {column}" for name, column in self.options.items())
        return f"glm({self.formula}, {self.family.r_call}, rows{options})"

    def problem(self, names):
        """On the named columns of the design."""
        rows = self.data.dropna()
        x = pyglm.model_matrix("~" + self.formula.split("~")[1], rows)[names].to_numpy()
        y, weights = rows["y"].to_numpy(), np.array(rows.get("w", np.ones(len(rows))))
        if "failures" in rows:
            trials = y + rows["failures"].to_numpy()
            y, weights = y / np.maximum(trials, 1), weights * trials
        parts = x, y, weights, np.array(rows.get("o", np.zeros(len(rows))))
        return Problem(*(part[weights > 0] for part in parts), self.link, self.variance)


def _means(rng, link, variance, signal):
    if link in UNIT_LINKS:
        return mean_of(link, signal)
    if variance == "mu(1-mu)":
        return np.clip(0.35 + 0.15 * signal, 0.02, 0.98)
    return rng.choice([0.7, 3, 40]) * np.exp(np.clip(0.4 * signal, -4, 4))


def _responses(rng, variance, mu):
    if variance == "mu(1-mu)":
        if rng.random() < 0.6:
            return {"y": rng.binomial(1, mu)}
        trials = rng.integers(rng.integers(2), 12, len(mu))
        successes = rng.binomial(trials, mu)
        return {"y": successes, "failures": trials - successes}
    if variance == "constant":
        return {"y": mu + rng.normal(size=len(mu)) * rng.choice([0.03, 0.3]) * np.median(mu)}
    if variance in ("mu^2", "mu^3"):
        shape = rng.choice([2, 20])
        return {"y": rng.gamma(shape, mu / shape)}
    return {"y": rng.poisson(mu if variance == "mu" else rng.gamma(variance, mu / variance))}


def random_case(number, sizes=(12, 25, 60, 150, 500, 3000, 20_000)):
    rng = np.random.default_rng(number)
    name, link, variance = FAMILIES[rng.integers(len(FAMILIES))]
    shares = np.array([15, 20, 25, 20, 12, 6, 2][: len(sizes)])
    n = int(rng.choice(sizes, p=shares / shares.sum()))
    a, b, c = rng.normal(size=n), rng.standard_t(rng.choice([2, 30]), n), rng.uniform(1, 60, n)
    levels = {"f": rng.integers(2, 6), "g": rng.integers(2, 4), "h": 50}
    codes = {key: rng.permutation(n) % count for key, count in levels.items()}
    signal = 0.8 * a - 0.4 * b + rng.normal(0, 0.5, 5)[codes["f"]]
    mu = _means(rng, link, variance, rng.choice([0.3, 1, 1, 3]) * signal)
    columns = {"a": a, "b": b, "c": c} | {k: [f"l{v}" for v in code] for k, code in codes.items()}
    responses = _responses(rng, variance, mu)
    data = pd.DataFrame(columns | {key: v.astype(float) for key, v in responses.items()})
    terms = list(rng.choice(_TERMS, rng.integers(1, 4), replace=False))
    terms += [rng.choice(_ALIASED)] * (rng.random() < 0.15)
    terms += ["h"] * (n >= 3000 and rng.random() < 0.6) + ["0"] * (rng.random() < 0.12)
    options = {}
    if rng.random() < 0.35:
        options["weights"], data["w"] = "w", rng.integers(rng.integers(2), 5, n).astype(float)
        data["w"] *= 1 if name == "binomial" else rng.uniform(0.5, 2, n)
    if rng.random() < 0.25:
        size = 0.3 if link in (*UNIT_LINKS, "log") else 0.02
        options["offset"], data["o"] = "o", rng.normal(0, size, n)
    if rng.random() < 0.25:
        for column in {"y", "w", "o"} & set(data) | set("abf") & set(" ".join(terms).split()):
            data.loc[np.random.default_rng([number, ord(column)]).random(n) < 0.04, column] = None
    left = "cbind(y, failures)" if "failures" in data and name != "quasi" else "y"
    if left == "y" and "failures" in data:
        data["y"] /= np.maximum(data["y"] + data.pop("failures"), 1)
    return Case(f"{left} ~ {' + '.join(terms)}", data, name, link, variance, options)
