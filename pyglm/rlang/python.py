"""Has formulaic evaluate a variable of a formulaic.Formula. Imported when one is met."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts
from formulaic.utils.cast import as_columns
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from pyglm.errors import DataError, FormulaError, PyglmError, listing, suggestion, warn
from pyglm.frames import vectors
from pyglm.frames.conversion import as_vector
from pyglm.frames.vectors import Vector
from pyglm.rlang.contrasts import Coding
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Name, Node, PythonCall

_SPEC = ModelSpec(formula=[], output="pandas")
_DEFAULTS = {**TRANSFORMS, "pd": pd}
_EXTENDED_BS: Any = partial(TRANSFORMS["bs"], extrapolation="extend")
_EXTENDED_BS.__is_stateful_transform__ = True


@dataclass(eq=False)
class _State:
    """What is learned of one variable."""

    categories: dict[str, dict[str, Any]]
    """By column and label, the categories that are not text, as the expression must see them."""
    transforms: dict[str, Any] = field(default_factory=dict)
    """formulaic's own state: knots, means and the like."""
    shape: Vector | None = None
    """The variable on no rows."""
    levels: dict[str, Any] = field(default_factory=dict)
    """The variable's own categories, by label."""
    contrasts: Any = None
    spans_intercept: bool = True


def evaluate_python(node: PythonCall, scope: Scope) -> Vector:
    if not scope.is_whole:
        raise DataError(
            f"formulaic needs all the rows in memory to evaluate {node.label}. With a Dask frame, "
            "write the formula as text in R's spelling, or call .compute() on the frame."
        )
    names = (name for name in node.arguments if isinstance(name, Name))
    given = {name.name: scope.lookup(name) for name in names if _is_column(name.name, scope)}
    state = scope.learn(node.key, lambda: _learn(node, given, scope))

    def result_for(rows: slice) -> Vector:
        cut = {name: vector._replace(data=vector.data[rows]) for name, vector in given.items()}
        return _on_rows(node, cut, len(range(scope.rows)[rows]), scope, state)

    return scope.apply(node, result_for)


def _is_column(name: str, scope: Scope) -> bool:
    if name in scope.env and name not in scope.table.positions:
        return name in scope.env_by_row()
    is_shown = name in scope.table.positions and not scope.is_new_data
    return is_shown or name in scope.given or scope.is_per_row(name)


def _learn(node: PythonCall, given: dict[str, Vector], scope: Scope) -> _State:
    factors = [name for name in given if given[name].kind == "factor"]
    dtypes = {name: scope.table.column(name).dtype for name in factors if name in scope.table.names}
    state = _State({name: _by_label(getattr(t, "categories", ())) for name, t in dtypes.items()})
    result = _on_rows(node, given, scope.rows, scope, state)
    state.shape = result._replace(data=result.data[:0].copy())
    return state


def _by_label(categories: Any) -> dict[str, Any]:
    return {vectors.label_of(value): value for value in categories}


def _on_rows(
    node: PythonCall, given: dict[str, Vector], rows: int, scope: Scope, state: _State
) -> Vector:
    """The expression sees missing values, as x.fillna(0) must, unless they spoil every row."""
    complete = np.ones(rows, bool)
    for vector in given.values():
        complete &= ~vector.missing()
    if rows and complete.all():
        return _evaluated(node, given, rows, scope, state)
    try:
        trial = state if state.shape else copy.deepcopy(state)
        if rows and not (result := _evaluated(node, given, rows, scope, trial)).missing().all():
            vars(state).update(vars(trial))
            return result
    except FormulaError:
        pass  # If the missing values are not the cause, it is raised again below.
    kept = {name: vector._replace(data=vector.data[complete]) for name, vector in given.items()}
    if state.shape and not complete.any():
        result = state.shape
    else:
        result = _evaluated(node, kept, int(complete.sum()), scope, state)
    data = np.full((rows, *result.data.shape[1:]), -1 if result.is_coded else np.nan)
    data[complete] = result.data
    return result._replace(data=data)


def _evaluated(
    node: PythonCall, given: dict[str, Vector], rows: int, scope: Scope, state: _State
) -> Vector:
    columns = {name: _column(v, state.categories.get(name, {})) for name, v in given.items()}
    layers = (LayeredMapping(columns, name="data"), scope.env)
    try:
        vector = _vector(_run(node, layers, state), node.label, state)
    except PyglmError:
        raise
    except Exception as error:
        advice = ""
        if isinstance(error, NameError):
            near = suggestion(error.name or "", [*scope.table.names, *scope.env])
            advice = near or " Pass your own values, functions and modules in env=."
        raise node.error(
            f"formulaic could not evaluate {node.label}: {error!r}.{advice}"
        ) from error
    if len(vector.data) != rows:
        raise node.error(f"{node.label} must give one value for each row.")
    return vector


def _run(node: PythonCall, layers: Sequence[Any], state: _State) -> Any:
    """formulaic's bs() refuses values beyond the fitted ones, which slopes and steps must reach."""

    def run(functions: dict[str, Any]) -> Any:
        context = LayeredMapping(*layers, functions)
        return stateful_eval(node.code, context, {}, state.transforms, _SPEC)

    try:
        return run(_DEFAULTS)
    except ValueError:
        if not state.shape or "bs" not in node.identifiers:
            raise
    values = run(_DEFAULTS | {"bs": _EXTENDED_BS})
    warn(f"{node.label} is extrapolated: some values lie beyond its boundary knots.")
    return values


def _column(vector: Vector, categories: dict[str, Any]) -> Any:
    """A copy of a column, in the type that pandas would have for it."""
    if vector.data.ndim == 2:
        return vector.floats.copy()
    if vector.seconds:
        times = pd.Series(pd.to_datetime(np.rint(vector.floats * vector.seconds * 1e6), unit="us"))
        return times.dt.tz_localize("UTC").dt.tz_convert(vector.zone) if vector.zone else times
    if vector.span:
        return pd.Series(pd.to_timedelta(vector.floats * vector.span, unit="s"))
    if vector.kind == "number" and vector.data.dtype.kind != "f":
        return pd.Series(
            vector.data, dtype=np.int64 if vector.data.itemsize < 8 else None, copy=True
        )
    column = pd.Series(vectors.to_python(vector._replace(per_row=True)))
    if vector.kind == "factor":
        return column.cat.rename_categories([categories.get(k, k) for k in vector.levels])
    return column


def _vector(values: Any, label: str, state: _State) -> Vector:
    about = getattr(values, "__formulaic_metadata__", None)
    if about and about.encoder and about.kind.value == "categorical":
        column = pd.Series(values.__wrapped__)
        if not state.shape:
            _learn_coding(column, about, state)
        return vectors.on_levels(as_vector(column, label), tuple(state.levels), extend=True)
    values = as_columns(values)
    values = getattr(values, "__wrapped__", values)
    if not isinstance(values, dict):
        return as_vector(values, label)
    columns = {f"[{k}]": np.asarray(v) for k, v in values.items() if not str(k).startswith("__")}
    return as_vector(pd.DataFrame(columns), label)


def _learn_coding(column: "pd.Series[Any]", about: Any, state: _State) -> None:
    """C() shows its levels and contrasts only by encoding, which needs no rows."""
    found: dict[str, Any] = {}
    no_rows = column.astype("category").iloc[:0]
    about.encoder(no_rows, reduced_rank=False, drop_rows=[], encoder_state=found, model_spec=_SPEC)
    state.levels = _by_label(found.get("categories", no_rows.cat.categories))
    state.contrasts = found["contrasts"].contrasts if found else None
    state.spans_intercept = about.spans_intercept


def _state_of(node: Node, scope: Scope) -> _State:
    state: _State = scope.learned.values[node.key] if isinstance(node, PythonCall) else _State({})
    return state


def spans_intercept(node: Node, scope: Scope) -> bool:
    return _state_of(node, scope).spans_intercept


def python_coding(node: Node, scope: Scope, labels: Sequence[str], in_full: bool) -> Coding:
    """formulaic's contrasts for the levels in use, with its names for the columns."""
    state = _state_of(node, scope)
    if state.contrasts and (others := [label for label in labels if label not in state.levels]):
        raise DataError(
            f"{node.label} holds {listing(others)}, which its levels= lacks. "
            "Add them, or leave such rows out."
        )
    contrasts = state.contrasts or TreatmentContrasts()
    levels = [state.levels.get(label, label) for label in labels]
    try:
        fields = contrasts.get_coding_column_names(levels, reduced_rank=not in_full)
        form = contrasts.get_factor_format(levels, reduced_rank=not in_full)
        names = tuple(form.format(name="", field=name) for name in fields)
        if isinstance(contrasts, TreatmentContrasts) or (
            in_full and not isinstance(contrasts, CustomContrasts)
        ):
            places = {level: place for place, level in enumerate(levels)}
            return Coding(len(levels), names, np.array([places[name] for name in fields]))
        matrix = contrasts.get_coding_matrix(levels, reduced_rank=not in_full)
    except ValueError as error:
        raise DataError(f"the contrasts of {node.label} do not fit its levels: {error}") from error
    return Coding(len(levels), names, matrix=np.array(matrix, dtype=float))
