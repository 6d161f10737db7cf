"""Slow, plain answers about a generalized linear model that share no code with pyglm.

Nothing here clamps a mean, so a grossly misfitted row costs what it really costs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

UNIT_LINKS = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.cauchy}
UNIT_LINKS["cloglog"] = stats.gumbel_l
POWERS = {"identity": 1.0, "sqrt": 2.0, "inverse": -1.0, "1/mu^2": -0.5}
VARIANCE_POWERS = {"constant": 0, "mu": 1, "mu^2": 2, "mu^3": 3}


def mean_of(link, eta):
    if link in UNIT_LINKS:
        return UNIT_LINKS[link].cdf(eta)
    return np.exp(eta) if link == "log" else eta ** POWERS[link]


def _times(factor, values):
    return np.where(factor == 0, 0.0, factor * values)


@dataclass
class Problem:
    """Rows of positive weight. `variance` is named as in `quasi`, or is a theta."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    link: str
    variance: str | float

    @property
    def bounds(self):
        """Of the linear predictor."""
        if self.variance == "mu(1-mu)":
            return {"log": (-np.inf, 0), "identity": (0, 1)}.get(self.link, (-np.inf, np.inf))
        is_free = self.variance == "constant" and self.link in ("identity", "inverse")
        return (-np.inf if is_free or self.link == "log" else 0, np.inf)

    def _rows(self, eta):
        """Each row's half deviance, score and expected information, at unit weight."""
        y, link = self.y, self.link
        if link in UNIT_LINKS:
            law = UNIT_LINKS[link]
            yes, no, density = law.logcdf(eta), law.logsf(eta), law.logpdf(eta)
            up, down = np.exp(density - yes), np.exp(density - no)
            halves = -special.entr(y) - special.entr(1 - y) - _times(y, yes) - _times(1 - y, no)
            return halves, _times(y, up) - _times(1 - y, down), _times(up, down)
        mu = mean_of(link, eta)
        slope = mu if link == "log" else POWERS[link] * eta ** (POWERS[link] - 1)
        halves, variance = self._by_mean(mu, eta if link == "log" else np.log(mu))
        gain = np.where(mu == 0, 1.0, slope / variance)
        return halves, (y - mu) * gain, slope * gain

    def _by_mean(self, mu, log_mu):
        y, kind = self.y, self.variance
        own = special.xlogy(y, y) - _times(y, log_mu)
        if kind == "mu(1-mu)":
            return own + special.rel_entr(1 - y, 1 - mu), mu * (1 - mu)
        if kind not in VARIANCE_POWERS:
            return own - (y + kind) * np.log((y + kind) / (mu + kind)), mu + mu**2 / kind
        halves = {
            "constant": (y - mu) ** 2 / 2,
            "mu": own - y + mu,
            "mu^2": y / mu - 1 - np.log(y) + log_mu,
            "mu^3": (y / mu - 1) ** 2 / (2 * y),
        }
        return halves[kind], mu ** VARIANCE_POWERS[kind]

    @np.errstate(all="ignore")
    def deviance(self, coefficients):
        eta = self.x @ coefficients + self.offset
        inside = np.clip(eta, self.bounds[0] + 1e-300, self.bounds[1] - 2e-16)
        eta = np.where(np.abs(eta - inside) < 1e-12, inside, eta)  # Rounding at the boundary.
        return 2 * self.weights @ self._rows(eta)[0]

    @np.errstate(all="ignore")
    def score_statistic(self, coefficients):
        """The score, squared and over the information: 0 exactly where the score is."""
        _, scores, information = self._rows(self.x @ coefficients + self.offset)
        rooted = self.x * np.sqrt(self.weights * information)[:, None]
        lengths = np.linalg.norm(rooted, axis=0) + 1e-300
        score = self.x.T @ (self.weights * scores) / lengths
        return np.sum(np.linalg.lstsq((rooted / lengths).T, score, rcond=1e-12)[0] ** 2)

    @np.errstate(all="ignore")
    def least_deviance_near(self, coefficients):
        """What a general constrained optimizer reaches from these coefficients."""
        start = self.x @ coefficients + self.offset
        basis = np.linalg.svd(self.x, full_matrices=False)[0][:, : np.linalg.matrix_rank(self.x)]
        basis = basis * np.median(np.abs(start))
        low, high = self.bounds
        least = first = self.deviance(coefficients)

        def relative(move):
            nonlocal least
            eta = start + basis @ move
            halves, scores, _ = self._rows(eta)
            deviance = 2 * self.weights @ halves
            if not (low < eta.min() and eta.max() < high and np.isfinite(deviance)):
                return 1e10, np.zeros(len(move))
            least = min(least, deviance)
            return deviance / first, -2 * basis.T @ (self.weights * scores) / first

        room = 1e-11 * np.abs(start).max()
        inside = optimize.LinearConstraint(basis, low - start + room, high - start - room)
        optimize.minimize(
            relative,
            np.zeros(basis.shape[1]),
            jac=True,
            method="SLSQP",
            constraints=[inside] if np.isfinite([low, high]).any() else [],
            options={"ftol": 1e-12, "maxiter": 50},
        )
        return least

    def has_valid_coefficients(self):
        low, high = self.bounds
        ends = [(sign, end) for sign, end in ((-1, low), (1, high)) if np.isfinite(end)]
        if not ends:
            return True
        rows = np.vstack([np.c_[sign * self.x, np.ones(len(self.y))] for sign, _ in ends])
        limits = np.concatenate([sign * (end - self.offset) for sign, end in ends])
        gains = np.r_[np.zeros(self.x.shape[1]), -1]
        return -optimize.linprog(gains, rows, limits, bounds=(None, 1e6)).fun > 1e-7

    def _sides(self):
        """The way that each row's predictor can go for ever while its fit improves, or 0."""
        if self.link in UNIT_LINKS:
            return 1.0 * (self.y == 1) - (self.y == 0)
        has_zeros = self.variance not in ("constant", "mu^2", "mu^3")
        return {"log": -1.0, "inverse": 1.0}.get(self.link, 0.0) * has_zeros * (self.y == 0)

    def separation(self):
        """How many rows can be predicted perfectly, and which columns the rest leave open.

        One linear programme over all distinct rows. The columns must be independent.
        """
        table, counts = np.unique(np.c_[self._sides(), self.x], axis=0, return_counts=True)
        sides, x = table[:, 0], table[:, 1:] / np.abs(self.x).max(axis=0)
        edge, width = sides != 0, x.shape[1]
        if not edge.any():
            return 0, []
        size = edge.sum()
        answer = optimize.linprog(
            np.r_[np.zeros(width), -np.ones(size)],
            np.c_[-sides[edge, None] * x[edge], np.eye(size)],
            np.zeros(size),
            np.c_[x[~edge], np.zeros((len(x) - size, size))],
            np.zeros(len(x) - size),
            [(None, None)] * width + [(0, 1)] * size,
        )
        perfect = edge.copy()
        perfect[edge] = answer.x[width:] > 0.5
        if not perfect.any():
            return 0, []
        rest = np.vstack([x[~perfect], np.zeros(width)])
        rank = np.linalg.matrix_rank(rest)
        units = np.eye(width)
        open_ = [
            j for j in range(width) if np.linalg.matrix_rank(np.vstack([rest, units[j]])) > rank
        ]
        return int(counts[perfect].sum()), open_
