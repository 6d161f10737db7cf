"""Marginal means as a result, and the comparisons among them."""

import itertools
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.source import quietly
from pyglm.errors import DataError, PyglmError, flag, listing, one_of
from pyglm.frames.vectors import label_of, parsed
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.margins.adjustments import ADJUSTMENTS, adjusted
from pyglm.margins.scales import Scale
from pyglm.margins.table import EXP, BackTransform, MarginalTable, Undetermined
from pyglm.rformat import format_number

Levels = Mapping[str, Sequence[Any]]
_DEFAULT_ADJUSTMENTS = {
    "pairwise": "tukey",
    "revpairwise": "tukey",
    "trt.vs.ctrl": "mvt",
    "consec": "mvt",
    "poly": "none",
    "eff": "fdr",
}
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")
_OPERATOR = re.compile(r"[-+*/]")


def _crossed(levels: Levels) -> dict[str, list[Any]]:
    """Every combination, with the first column varying fastest."""
    cells = list(itertools.product(*reversed(list(levels.values()))))
    return {name: [cell[-1 - k] for cell in cells] for k, name in enumerate(levels)}


def _cell_labels(levels: Levels) -> list[str]:
    """As in emmeans, levels that are numbers get their column's name."""
    texts = {}
    for name, values in levels.items():
        own = list(map(label_of, values))
        is_numeric = not any(math.isnan(parsed(text)) for text in own)
        texts[name] = [name + text for text in own] if is_numeric else own
    return [" ".join(cell) for cell in zip(*_crossed(texts).values(), strict=True)]


def _polynomials(count: int) -> Floats:
    """The orthogonal polynomials on equally spaced points, in the smallest whole numbers."""
    x = np.array([Fraction(2 * k - count + 1, 2) for k in range(count)])
    previous, current, rows = x * 0 + 1, x, []
    for degree in range(1, min(count - 1, len(_DEGREES)) + 1):
        whole = [int(v) for v in current * math.lcm(*(value.denominator for value in current))]
        divisor = math.gcd(*whole)
        rows.append([value // divisor for value in whole])
        weight = Fraction(degree**2 * (count**2 - degree**2), 4 * (4 * degree**2 - 1))
        previous, current = current, x * current - weight * previous
    return np.array(rows, float)


def _named_weights(
    method: str, cells: list[str], control: int, sign: str
) -> tuple[list[str], Floats]:
    count = len(cells)
    cells = [f"({cell})" if _OPERATOR.search(cell) else cell for cell in cells]
    if method == "poly":
        return list(_DEGREES[: count - 1]), _polynomials(count)
    if method == "eff":
        return [f"{cell} effect" for cell in cells], np.eye(count) - 1 / count
    if method == "pairwise":
        pairs = list(itertools.combinations(range(count), 2))
    elif method == "revpairwise":
        pairs = [(i, j) for i in range(count) for j in range(i)]
    elif method == "consec":
        pairs = [(i + 1, i) for i in range(count - 1)]
    else:
        pairs = [(i, control) for i in range(count) if i != control]
    first, second = np.transpose(pairs)
    return [f"{cells[i]} {sign} {cells[j]}" for i, j in pairs], np.eye(count)[first] - np.eye(
        count
    )[second]


def _given_weights(method: Mapping[str, Any], cells: list[str]) -> Floats:
    try:
        weights = np.array(list(method.values()), float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (len(method), len(cells)) or not np.isfinite(weights).all():
        raise DataError(f"each contrast needs {len(cells)} finite weights, for {listing(cells)}.")
    return weights


def _marks(
    estimand: Estimand, undetermined: Undetermined, diverges: Bools | None
) -> tuple[Bools, Bools] | None:
    return None if diverges is None else (estimand.depends_on(undetermined.aliased), diverges)


def _title(what: str, scale: str) -> str:
    return what[0].upper() + what[1:] + (f", on the {scale} scale" if scale else "")


class MarginalMeans(MarginalTable):
    """Marginal means or trends. `pairs` and `contrast` compare them within each by-group."""

    def __init__(
        self,
        compared: Levels,
        by: Levels,
        estimand: Estimand,
        covariance: Covariance,
        level: float,
        undetermined: Undetermined,
        scale: Scale,
        is_back: bool,
        what: str,
        notes: Sequence[str],
        diverges: Bools | None,
    ) -> None:
        """`diverges` marks what rests on separation, where the gradient cannot show it."""
        self._diverges = diverges
        self._compared, self._by, self._what, self._context = compared, by, what, notes
        self._scale, self._is_back = scale, is_back and scale.back is not None
        super().__init__(
            _crossed({**compared, **by}) or {"1": ["overall"]},
            estimand,
            covariance,
            level,
            undetermined,
            back=scale.back if self._is_back else None,
            title=_title(what, scale.result if self._is_back else scale.name),
            notes=[*notes, *self._scale_notes(scale.back if self._is_back else None)],
            marks=_marks(estimand, undetermined, diverges),
        )

    def _scale_notes(self, back: BackTransform | None) -> list[str]:
        if back is None:
            return []
        null = format_number(back.inverse(np.zeros(1))[0], 4)
        return [f"Intervals, and tests against {null}, are formed on the {self._scale.name} scale."]

    def pairs(
        self, adjust: str = "tukey", *, reverse: bool = False, level: float | None = None
    ) -> "Contrasts":
        """Each mean less each later one, or with `reverse` each earlier one."""
        method = "revpairwise" if flag("reverse", reverse) else "pairwise"
        return self.contrast(method, adjust, level=level)

    @quietly
    def contrast(
        self,
        method: str | Mapping[str, Sequence[float]] = "eff",
        adjust: str | None = None,
        *,
        ref: Any = None,
        level: float | None = None,
    ) -> "Contrasts":
        """Weighted sums of the means, with p-values and intervals adjusted for their number.

        `method` is "pairwise", "revpairwise", "trt.vs.ctrl" (against the level `ref`, or else the
        first), "consec", "poly", "eff", or a dict of weights by name. `adjust` is "tukey", "sidak",
        "bonferroni", "holm", "fdr", "mvt" or "none", and each method has R's default. Where no
        level is a number, `ref` may be a position, counted from 1 as in R.
        """
        cells, scale = _cell_labels(self._compared) or ["overall"], self._scale
        as_ratios = self._is_back and bool(scale.ratio)
        control = self._control(ref, method, cells)
        if isinstance(method, Mapping):
            names, weights, default = list(map(str, method)), _given_weights(method, cells), "none"
            as_ratios &= bool((np.abs(weights.sum(axis=1)) <= 1e-10 * np.abs(weights).max()).all())
        else:
            default = _DEFAULT_ADJUSTMENTS[one_of("method", method, _DEFAULT_ADJUSTMENTS)]
            self._check_count(len(cells), default == "tukey")
            names, weights = _named_weights(method, cells, control, "/" if as_ratios else "-")
        adjust = one_of("adjust", default if adjust is None else adjust, ADJUSTMENTS)
        if adjust == "tukey" and default != "tukey":
            adjust = "sidak"  # Tukey's method is only for all the pairs.
        weights = weights * (math.log(scale.log_base) if as_ratios else 1.0)
        groups = [
            Estimand(*(part[start : start + len(cells)] for part in self._estimand))
            for start in range(0, len(self._values), len(cells))
        ]
        what = f"{scale.ratio if as_ratios else 'contrasts'} of the {self._what}"
        by = {f"{name}_" if name == "contrast" else name: v for name, v in self._by.items()}
        estimand = Estimand.stacked([self._combined(group, weights) for group in groups])
        if (diverges := self._diverges) is not None:
            diverges = (diverges.reshape(len(groups), -1) @ np.abs(weights.T)).ravel() > 0
        return Contrasts(
            len(names),
            adjust,
            _crossed({"contrast": names, **by}),
            estimand,
            self._covariance,
            self._level if level is None else level,
            self._undetermined,
            back=EXP if as_ratios else None,
            title=_title(what, "" if as_ratios else scale.name),
            notes=[*self._context, *self._scale_notes(EXP if as_ratios else None)],
            is_comparison=True,
            marks=_marks(estimand, self._undetermined, diverges),
        )

    def _combined(self, means: Estimand, weights: Floats) -> Estimand:
        """Where the model makes means equal, what is left of a contrast is rounding: it goes."""
        result, errors = means.combined(weights), self._covariance.errors
        is_fixed = errors(result.gradient) <= 1e-8 * np.abs(weights) @ errors(means.gradient)
        is_fixed &= ~np.logical_or(*self._undetermined.marks(result))
        is_zero = np.abs(result.values) <= 1e-8 * np.abs(weights) @ np.abs(means.values)
        result.gradient[is_fixed], result.values[is_fixed & is_zero] = 0.0, 0.0
        return result

    def _control(self, ref: Any, method: object, cells: list[str]) -> int:
        if ref is None:
            return 0
        if not isinstance(method, str) or method != "trt.vs.ctrl":
            raise PyglmError("ref names the control of 'trt.vs.ctrl'. Leave it out.")
        columns = _crossed(self._compared).values()
        plain = [" ".join(map(label_of, cell)) for cell in zip(*columns, strict=True)]
        known = cells if label_of(ref) in cells else plain
        # Among levels that are numbers, a number could be a level as well as a position.
        is_position = isinstance(ref, numbers.Integral) and not isinstance(ref, bool)
        if (
            is_position
            and 1 <= int(ref) <= len(cells)
            and all(math.isnan(parsed(t)) for t in plain)
        ):
            return int(ref) - 1
        return known.index(one_of("ref", label_of(ref), known))

    def _check_count(self, count: int, is_pairwise: bool) -> None:
        if count < 2:
            raise DataError(
                "there is only one mean in each group, so nothing to compare. Name a factor "
                "before any bar, or give a number several values with at=."
            )
        rows = len(self._values) * ((count - 1) / 2 if is_pairwise else 1)
        if problem := limits.shortfall(4 * rows * (count + self._estimand.gradient.shape[1])):
            raise DataError(f"comparing {count:,} means {problem}. Choose fewer with at=.")


class Contrasts(MarginalTable):
    """Comparisons of marginal means. Those of one by-group are adjusted as one family."""

    def __init__(self, family: int, adjust: str, *table: Any, **options: Any) -> None:
        self._family, self._adjust = family, adjust
        super().__init__(*table, **options)
        if adjust != "none" and family > 1:
            groups = ", within each group" if len(self._values) > family else ""
            self._notes.append(f"{ADJUSTMENTS[adjust]}{groups}.")

    def _inference(self, statistic: Floats) -> tuple[Floats, Floats]:
        """What cannot be estimated does not count towards the size of a family."""
        p_value, reach = super()._inference(statistic)
        reaches = np.full(len(statistic), reach)
        for family in np.arange(len(statistic)).reshape(-1, self._family):
            if len(rows := family[~np.isnan(statistic[family])]) > 1:
                gradient = self._estimand.gradient[rows]
                p_value[rows], reaches[rows] = adjusted(
                    self._adjust, statistic[rows], gradient, self._covariance, self._level
                )
        return p_value, reaches
