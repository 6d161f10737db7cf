"""The function spellings of marginaleffects and gtsummary. Each calls the method of its name."""

from typing import Any

from pyglm.errors import short_traceback
from pyglm.margins.table import MarginalTable
from pyglm.results.generics import _part
from pyglm.results.regression_table import RegressionTable


@short_traceback
def avg_predictions(fit: Any, *args: Any, **kwargs: Any) -> MarginalTable:
    """Average predictions. See `fit.avg_predictions`."""
    table: MarginalTable = _part(fit, "avg_predictions")(*args, **kwargs)
    return table


@short_traceback
def avg_comparisons(fit: Any, *args: Any, **kwargs: Any) -> MarginalTable:
    """Differences or ratios of average predictions. See `fit.avg_comparisons`."""
    table: MarginalTable = _part(fit, "avg_comparisons")(*args, **kwargs)
    return table


@short_traceback
def avg_slopes(fit: Any, *args: Any, **kwargs: Any) -> MarginalTable:
    """Average derivatives of the response. See `fit.avg_slopes`."""
    table: MarginalTable = _part(fit, "avg_slopes")(*args, **kwargs)
    return table


@short_traceback
def regression_table(fit: Any, *args: Any, **kwargs: Any) -> RegressionTable:
    """The table of a fit for a paper. See `fit.regression_table`."""
    table: RegressionTable = _part(fit, "regression_table")(*args, **kwargs)
    return table
