"""scikit-learn estimators that take a formula."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.design.formula import FormulaLike, formula_text
from pyglm.errors import DataError, PyglmError
from pyglm.families import FamilyLike, binomial, gaussian
from pyglm.frames.reading import as_table
from pyglm.frames.tables import is_dask, library_of
from pyglm.interface.call import Named
from pyglm.models.glm.fit import glm
from pyglm.models.multinom.fit import multinom
from pyglm.optimize.control import DEFAULT_CONTROL
from pyglm.rlang.reader import read, variables_in, with_variables
from pyglm.rlang.syntax import Chain, Name, Prefix, as_name

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "pyglm.sklearn needs scikit-learn 1.6 or later: pip install 'pyglm-stats[sklearn]'"
    ) from error

__all__ = ["GLMClassifier", "GLMRegressor"]


class _FormulaEstimator(BaseEstimator):  # type: ignore[misc]
    formula: FormulaLike
    fit_: Any

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A frame keeps its names and types. The columns of an array are x0, x1 and so on."""
        if is_dask(X):
            raise DataError("scikit-learn needs X in memory. Call .compute(), or use pyglm.glm().")
        if _is_records(X):  # Their keys have no order.
            X = as_table(X).to_pandas()
            X = X if reset else X.reindex(columns=getattr(self, "feature_names_in_", X.columns))
        elif library_of(X) in ("polars", "pyarrow"):
            X = as_table(X).to_pandas()
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = X.reset_index(drop=True)
        else:
            dtype = None if hasattr(self, "feature_names_in_") and not reset else "numeric"
            frame = pd.DataFrame(validate_data(self, X, reset=reset, dtype=dtype))
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(frame.shape[1])])
        return frame.set_axis(list(names), axis="columns")

    def _target(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        target: NDArray[Any] = column_or_1d(y, warn=True)
        assert_all_finite(target, input_name="y")
        return target

    def _fit(self, function: Any, frame: pd.DataFrame, y: Any, weights: Any, **more: Any) -> Self:
        check_consistent_length(frame, y)
        formula, response = _with_response(formula_text(self.formula), frame)
        data = Named(frame.assign(**{response: y}), "X")
        # Dropping a row in silence would leave scores and folds out of step with X.
        self.fit_ = function(formula, data, weights=weights, na_action="fail", **more)
        return self

    def _predicted(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "fit_")
        frame = self._frame(X, reset=False)
        predicted = np.array(self.fit_.predict(frame, type="response"), dtype=float)
        if np.isnan(predicted).any():
            raise DataError(
                f"row {np.argwhere(np.isnan(predicted))[0, 0]} of X has no prediction: a variable "
                "is missing (NaN) or undefined there. Impute it, or leave the row out."
            )
        return predicted


class GLMRegressor(RegressorMixin, _FormulaEstimator):  # type: ignore[misc]
    """`glm` as a regressor. `formula` is over the columns of X, and `fit_` is the pyglm result.

    >>> from pyglm import datasets, poisson
    >>> looms = datasets.load("warpbreaks")
    >>> model = GLMRegressor("~ wool", poisson).fit(looms[["wool"]], looms.breaks)
    >>> model.predict(pd.DataFrame({"wool": ["A", "B"]})).round(2)
    array([31.04, 25.26])
    """

    def __init__(self, formula: FormulaLike = "~ .", family: FamilyLike = gaussian) -> None:
        self.formula = formula
        self.family = family

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is `glm`'s `weights`."""
        frame = self._frame(X, reset=True)
        target = check_array(self._target(y), ensure_2d=False, dtype=np.float64, input_name="y")
        weights = _weights(sample_weight, len(frame))
        return self._fit(glm, frame, target, weights, family=self.family)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean, on the scale of y."""
        return self._predicted(X)


class GLMClassifier(ClassifierMixin, _FormulaEstimator):  # type: ignore[misc]
    """A binomial `glm` for two classes, and `multinom` for more. `fit_` is the pyglm result.

    >>> from pyglm import datasets
    >>> birthwt = datasets.load("birthwt")
    >>> GLMClassifier().fit(birthwt[["age"]], birthwt.low).fit_.coefficients.round(5).to_dict()
    {'(Intercept)': 0.38458, 'age': -0.05115}
    """

    def __init__(self, formula: FormulaLike = "~ .", link: str = "logit") -> None:
        self.formula = formula
        self.link = link

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is the model's `weights`."""
        frame, target = self._frame(X, reset=True), self._target(y)
        check_classification_targets(target)
        family, weights = binomial(self.link), _weights(sample_weight, len(frame))
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y has only one class, and a classifier needs two or more.")
        if len(self.classes_) == 2:
            return self._fit(glm, frame, codes, weights, family=family)
        if self.link != "logit":
            raise PyglmError(
                f"y has {len(self.classes_)} classes, for which the link must be 'logit', "
                f"not {self.link!r}."
            )
        classes = pd.Categorical.from_codes(codes, pd.Index(self.classes_.astype(str)))
        # Weights count as repeated rows, so separated classes must stop at the same iterate.
        repeats = 1.0 if weights is None else max(weights.sum() / np.count_nonzero(weights), 1.0)
        control = {"epsilon": DEFAULT_CONTROL.epsilon / repeats} if repeats > 1 else None
        return self._fit(multinom, frame, classes, weights, control=control)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        found = self._predicted(X)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def _is_records(X: Any) -> bool:
    return isinstance(X, list) and bool(X) and isinstance(X[0], dict)


def _weights(sample_weight: Any, rows: int) -> NDArray[Any] | None:
    """By position, as scikit-learn matches them, even if they are a Series."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if not weights.any():
        raise DataError("every sample_weight is zero, so no rows are left to fit.")
    return weights if weights.ndim else np.full(rows, weights)


def _with_response(text: str, frame: pd.DataFrame) -> tuple[str, str]:
    """The formula with y as its response, and the name of the column that is to hold y."""
    node = read(text)
    if isinstance(node, Chain) and node.operators == ("~",):
        left, right = node.operands
        if not isinstance(left, Name):
            raise left.error(
                "the response is y as it is given to fit(). Leave the left side empty, and "
                "transform y with TransformedTargetRegressor"
            )
        name, taken = left.name, set(right.names())
    else:
        right = node.operand if isinstance(node, Prefix) and node.operator == "~" else node
        name, taken = "y", {*frame.columns, *right.names()}
    while name in taken:
        name += "_"
    return with_variables(f"{as_name(name)} ~ {right.label}", variables_in(text)), name
