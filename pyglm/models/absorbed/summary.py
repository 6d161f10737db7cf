"""fixest's printed form, which serves for the fit and for its summary."""

import math
import textwrap

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import listing
from pyglm.inference.covariance import Covariance
from pyglm.models.absorbed.factors import Dropped
from pyglm.models.absorbed.model import AbsorbedModel
from pyglm.models.absorbed.tests import AbsorbedTests
from pyglm.results.summary import Summary, paragraphs
from pyglm.rformat import format_number, format_numbers, matrix, round_to, stars

_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class AbsorbedSummary(Summary):
    """fixest's summary. `measures` holds the numbers below its table."""

    def __init__(self, tests: AbsorbedTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self.measures, self.bic = model.measures, model.bic
        self._heading, self._warnings = _heading(model, covariance), model.notes
        self._removals = _removals(model.dropped, self.incomplete)
        self.notes = [*self._heading[1:], *self._removals, *self._aliasing(), *model.notes]

    def _aliasing(self) -> list[str]:
        shown = self.parameters.tabulated
        pairs = zip(self.parameters.names[shown], self.parameters.estimated[shown], strict=True)
        *others, last = [name for name, is_kept in pairs if not is_kept] or [""]
        count = f"{len(others) + 1} variables were" if others else "1 variable was"
        names = f"{listing(others)} and {last}" if others else last
        return [f"... {count} removed because of collinearity ({names})"] if last else []

    def table_text(self) -> str:
        table = self.coefficients
        aliasing = [line for note in self._aliasing() for line in textwrap.wrap(note, 71)]
        if table.empty:
            return "\n".join(aliasing)
        *numbers, p_values = table.to_numpy().T
        columns = [format_numbers(_rounded(values), 7) for values in numbers]
        columns += [_p_cells(p_values), [stars(p).ljust(3) for p in p_values]]
        text = matrix(table.index, [*self.columns, ""], list(zip(*columns, strict=True)))
        return "\n".join([text, *aliasing, "---", _LEGEND])

    def totals(self) -> str:
        known = self.measures
        if "rmse" in known:
            lead = f"RMSE: {_number(known['rmse'])}   "
            right = [known["adj_r_squared"], known.get("within_r_squared")]
            cells = _aligned(*(value for value in right if value is not None))
            lines = [
                f"{lead}  Adj. R2: {cells[0]}" if len(cells) > 1 else f"{lead}Adj. R2: {cells[0]}"
            ]
            lines += [f"{' ' * len(lead)}Within R2: {cell}" for cell in cells[1:]]
        elif math.isnan(self.log_lik):
            lines = [f"  Squared Cor.: {_number(known['squared_correlation'])}"]
        else:
            left = [_number(self.log_lik), _number(self.bic)]
            left = [cell.rjust(max(map(len, left))) for cell in left]
            right_cells = _aligned(known["adj_pseudo_r_squared"], known["squared_correlation"])
            lines = [
                f"Log-Likelihood: {left[0]}   Adj. Pseudo R2: {right_cells[0]}",
                f"           BIC: {left[1]}     Squared Cor.: {right_cells[1]}",
            ]
        return "".join(f"{line}\n" for line in lines)

    def __str__(self) -> str:
        top = "\n".join(filter(None, [*self._heading, self.table_text()]))
        removals = "".join(f"{line}\n" for line in self._removals)
        return f"{top}\n{self.totals()}{removals}{paragraphs(self._warnings)}"


def _heading(model: AbsorbedModel, covariance: Covariance) -> list[str]:
    response, label = model.formula.main.response, getattr(covariance, "label", "Custom")
    outcome = f"Dep. Var.: {response.label if response else ''}"
    lines = {
        "Observations": f"{model.nobs:,}",
        **model.shown_arguments,
        "Fixed-effects": ",  ".join(f"{name}: {size:,}" for name, size in model.levels.items()),
        "Standard-errors": label if model.parameters.rank else "",
    }
    title = model.title + ("\n" if len(model.title + outcome) > 70 else ", ") + outcome
    return [title, *(f"{k}: {text}" for k, text in lines.items() if text)]


def _removals(dropped: Dropped, incomplete: int) -> list[str]:
    causes = {
        "missing values": incomplete,
        "zero weights": dropped.weightless,
        "groups that are fitted perfectly": dropped.perfect,
        "fixed-effect singletons": dropped.singletons,
    }
    return [
        f"NOTE: {count:,} observation{'s' * (count != 1)} removed because of {cause}."
        for cause, count in causes.items()
        if count
    ]


def _rounded(values: Floats) -> Floats:
    """The smallest keeps six digits, within six decimals unless it would then lose them all."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    power = math.floor(math.log10(sizes.min())) if len(sizes) else 0
    return round_to(values, 2 - power if power < -5 else min(max(5 - power, 0), 6))


def _p_cells(p_values: Floats) -> list[str]:
    is_tiny = p_values < 2.2e-16
    others = iter(format_numbers(p_values[~is_tiny], 5))
    return ["< 2.2e-16" if tiny else next(others) for tiny in is_tiny]


def _number(value: float) -> str:
    if not math.isfinite(value) or not value:
        return format_number(value)
    if abs(value) >= 10:
        return f"{value:,.1f}"
    if abs(value) < 1e-3:
        digits, power = f"{value:.3e}".split("e")
        return f"{digits.rstrip('0').rstrip('.')}e{int(power)}"
    return format_number(round(value, 6), 6)


def _aligned(*values: float) -> list[str]:
    """A space stands for the sign where another value is negative."""
    has_sign = any(value < 0 for value in values)
    return [" " * (has_sign and not value < 0) + _number(value) for value in values]
