"""The arguments of a fit: kept for `update`, turned into a sample, and shown under `Call:`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.blocks.pairing import same_rows
from pyglm.blocks.responses import ResponseReader
from pyglm.blocks.sample import Request, Sample, column_or_expression, draw_sample, scope_of
from pyglm.blocks.source import Tuning
from pyglm.design.formula import FormulaLike, formula_text
from pyglm.design.parts import ModelFormula
from pyglm.design.schema import LevelSurvey
from pyglm.design.selection import Rows
from pyglm.errors import DataError, FormulaError, PyglmError, caller, listing, one_of, suggestion
from pyglm.families import Family, as_family
from pyglm.frames.fingerprints import detached
from pyglm.frames.vectors import Contrast, to_python
from pyglm.optimize.control import DEFAULT_CONTROL, Control, as_control
from pyglm.rformat import as_character
from pyglm.rlang import contrasts as design_contrasts
from pyglm.rlang import syntax
from pyglm.rlang.reader import read
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

NaAction: TypeAlias = Literal["omit", "exclude", "fail", "na.omit", "na.exclude", "na.fail"]
_BY_ROW = ("weights", "offset", "subset")
_R_ORDER = ("family", "data", "weights", "subset", "na_action", "start", "offset", "control")


class Named(NamedTuple):
    """Data with the name to show under `Call:`, where no variable of the caller holds it."""

    data: object
    name: str


class _InScope:
    """Stands in a pickle for an array, whose values on the rows used are in the scope."""


@dataclass(frozen=True, eq=False)
class Call:
    function: str
    formula: ModelFormula
    scope: Scope
    arguments: Mapping[str, Any]
    """Snapshots of those that were given, the formula, the data and `env` aside."""
    names: Mapping[str, str]
    """What the caller calls the data, and any argument given as an array."""
    written: str
    """The formula with its dot, if it has one."""
    known: tuple[str, ...]
    """The arguments that the function takes, for `update`."""

    @classmethod
    def of(
        cls,
        function: str,
        formula: FormulaLike,
        data: object,
        env: Any,
        formula_type: type[ModelFormula] = ModelFormula,
        /,
        **arguments: Any,
    ) -> "Call":
        text = formula_text(formula)  # Swapped arguments are best reported as a bad formula.
        threads = as_control(arguments.get("control")).threads
        scope = scope_of(data.data if isinstance(data, Named) else data, env, threads=threads)
        parsed = formula_type.parse(text, scope.table.names)
        given = {name: _snapshot(value) for name, value in arguments.items() if value is not None}
        arrays = {name: arguments[name] for name in _BY_ROW if _is_array(given.get(name))}
        return cls(
            function,
            parsed,
            scope,
            given,
            _names(data=data, **arrays),
            read(text).label,
            tuple(arguments),
        )

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: _InScope() for name in _BY_ROW if _is_array(self.arguments.get(name))}
        return {**vars(self), "arguments": {**self.arguments, **arrays}}

    def with_formula(self, formula: ModelFormula) -> "Call":
        """Starting values, and the contrasts of variables that leave, do not carry over."""
        arguments = {name: value for name, value in self.arguments.items() if name != "start"}
        if chosen := arguments.pop("contrasts", None):
            labels = {node.label for node in formula.predictors}
            kept = {key: value for key, value in chosen.items() if _label_of(key, labels) in labels}
            arguments |= {"contrasts": kept} if kept else {}
        call = replace(self, formula=formula, arguments=arguments, written=formula.text)
        return replace(call, scope=self.scope.branched())

    def updated(self, formula: FormulaLike | None, changes: Mapping[str, Any]) -> "Call":
        for name in changes:
            one_of(f"an argument of {self.function}", name, ("data", "env", *self.known))
        call = self if formula is None else self.with_formula(self.formula.changed(formula))
        merged = {
            **call.arguments,
            **{k: _snapshot(v) for k, v in changes.items() if k in self.known},
        }
        if "data" in changes:
            threads = as_control(merged.get("control")).threads
            scope = scope_of(changes["data"], changes.get("env", self.scope.env), threads=threads)
            call, columns = replace(call, arguments=merged), self._names_used(self.scope)
            columns |= call._names_used(scope)
            for name in _BY_ROW:
                if name not in changes and _is_array(merged.get(name)):
                    merged[name] = self._carried_over(name, scope, columns)
            if "env" not in changes:
                call._carry_env_over(scope, columns)
        else:
            for name, value in changes.items():
                if name in ("subset", "na_action", "env") or (name in _BY_ROW and _is_array(value)):
                    self.scope.require_all_rows(f"a change of {name}")
            scope = (
                self.scope.with_env(changes["env"]) if "env" in changes else self.scope.branched()
            )
        named = {k: v for k, v in changes.items() if k == "data" or (k in _BY_ROW and _is_array(v))}
        arguments = {name: value for name, value in merged.items() if value is not None}
        return replace(
            call, scope=scope, arguments=arguments, names={**self.names, **_names(**named)}
        )

    def _names_used(self, scope: Scope) -> set[str]:
        given = (self.arguments.get(name) for name in _BY_ROW)
        nodes = [column_or_expression(text, scope) for text in given if isinstance(text, str)]
        nodes += filter(None, (self.formula.main.response, *self.formula.variables))
        return {name for node in nodes for name in node.names()}

    def _carried_over(self, name: str, scope: Scope, columns: set[str]) -> object:
        """An argument with a value for each row, if `scope` has the same rows."""
        values = self.arguments[name]
        if isinstance(values, _InScope) and f"({name})" in self.scope.given:
            values = to_python(self.scope.given[f"({name})"])
        if isinstance(values, _InScope) or not same_rows(self.scope, scope, columns, values):
            _refuse_stale(f"{name}=")
        return values

    def _carry_env_over(self, scope: Scope, columns: set[str]) -> None:
        """Entries with a value for each row reach `scope` only if it has the same rows."""
        for name, values in self.scope.env_by_row().items():
            scope.env.pop(name, None)
            if same_rows(self.scope, scope, columns, values):
                scope.env[name] = values
            elif name in self._names_used(scope) and name not in scope.table.positions:
                _refuse_stale(f"{name} in env")

    def sample(
        self,
        learn_response: Callable[[Node, Scope, LevelSurvey], ResponseReader] | None,
        extra: Callable[[Scope, Rows], NDArray[Any]] | None = None,
        work: int = 0,
    ) -> Sample:
        """`work` is about how many vectors a pass holds, if it is many. Blocks are then shorter."""
        if learn_response and self.formula.main.response is None:
            raise self.formula.main.right.error(
                "the formula needs a response before '~', as in y ~ x"
            )
        scope, nodes = self.scope, dict[str, Node]()
        for name in _BY_ROW:
            value = self.arguments.get(name)
            if isinstance(value, str):
                nodes[name] = column_or_expression(value, scope)
            elif isinstance(value, _InScope):
                nodes[name] = syntax.name(f"({name})")
            elif value is not None:
                scope, nodes[name] = scope.attach(f"({name})", value), syntax.name(f"({name})")
        control = self.control
        request = Request(
            self.formula,
            learn_response,
            na_action=self.na_action,
            contrasts=self._contrasts(),
            tuning=Tuning(control.threads, control.block_rows),
            extra=extra,
            work=work,
            **nodes,
        )
        return draw_sample(scope, request)

    def start(self, names: list[str]) -> Floats | None:
        given = self.arguments.get("start")
        return None if given is None else starting_values(given, names)

    @property
    def control(self) -> Control:
        return as_control(self.arguments.get("control"))

    @property
    def na_action(self) -> str:
        action = self.arguments.get("na_action", "omit")
        action = action.removeprefix("na.") if isinstance(action, str) else action
        return one_of("na_action", action, ("omit", "exclude", "fail"))

    def _contrasts(self) -> dict[str, Contrast]:
        chosen = self.arguments.get("contrasts", {})
        if not isinstance(chosen, Mapping):
            raise PyglmError(
                f"contrasts must be a dict such as {{'wool': 'contr.sum'}}, not {chosen!r}."
            )
        labels = {node.label for node in self.formula.predictors} if chosen else set()
        requests = {}
        for key, value in chosen.items():
            if (label := _label_of(key, labels)) not in labels:
                near = suggestion(str(key), labels)
                raise FormulaError(f"contrasts names {key!r}, which is not in the formula.{near}")
            requests[label] = design_contrasts.requested(value, label)
        return requests

    def __str__(self) -> str:
        """As R would show it, with the arguments in the order of R's `glm`."""
        order = [*_R_ORDER, *(name for name in self.arguments if name not in _R_ORDER)]
        shown = [
            (name, self.spelled(name)) for name in order if name == "data" or name in self.arguments
        ]
        listed = "".join(f", {name.replace('_', '.')} = {text}" for name, text in shown if text)
        return f"{self.function}(formula = {self.written}{listed})"

    def spelled(self, name: str) -> str:
        """An argument as R code, or nothing where it has its default."""
        value: Any = self.arguments.get(name)
        if name == "data" or (name in _BY_ROW and _is_array(value)):
            return self.names[name]
        if name in _BY_ROW:
            return column_or_expression(str(value), self.scope).label
        if name == "family" and not isinstance(value, str):
            family = as_family(value)
            return family.r_call if isinstance(value, Family) else family.name
        if name == "na_action":
            return "" if self.na_action == "omit" else f"na.{self.na_action}"
        if name == "control":
            control = as_control(value)
            changed = [
                k
                for k in ("epsilon", "maxit")
                if getattr(control, k) != getattr(DEFAULT_CONTROL, k)
            ]
            listed = ", ".join(f"{k} = {as_character(float(getattr(control, k)))}" for k in changed)
            return listed and f"glm.control({listed})"
        return r_literal(value)


def _refuse_stale(what: str) -> NoReturn:
    raise DataError(
        f"{what} has a value for each of the fitted rows, and this data has other rows or values. "
        "Give update() new ones along with data=, or keep them in a column of the data."
    )


def starting_values(start: Any, names: list[str], what: str = "start") -> Floats:
    """One number for each coefficient, by position or, from a Series or a dict, by name."""
    if isinstance(start, Mapping | pd.Series) and set(start.keys()) == set(names):
        start = [start[name] for name in names]
    try:
        is_misnamed = isinstance(start, pd.Series) and start.index.inferred_type == "string"
        values = np.array([] if is_misnamed else start, dtype=float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if len(values) != len(names) or np.isinf(values).any():
        raise DataError(f"{what} needs {len(names)} finite number(s), for {listing(names)}.")
    return np.where(np.isnan(values), 0.0, values)


def r_literal(value: Any) -> str:
    """Text, numbers, a matrix or a dict of those, as R code."""
    if isinstance(value, str):
        return syntax.quoted(value)
    if isinstance(value, Mapping):
        entries = (
            f"{syntax.as_name(str(key))} = {r_literal(entry)}" for key, entry in value.items()
        )
        return f"list({', '.join(entries)})"
    array = np.asarray(value, dtype=float)
    numbers = [as_character(number) for number in array.ravel(order="F").tolist()]
    vector = numbers[0] if len(numbers) == 1 else f"c({', '.join(numbers)})"
    return f"matrix({vector}, {len(array)})" if array.ndim == 2 else vector


def _label_of(key: object, labels: set[str]) -> str:
    text = str(key)
    squeezed = {label.replace(" ", "").replace('"', "'"): label for label in labels}
    if text in labels or syntax.as_name(text) in labels:
        return text if text in labels else syntax.as_name(text)
    return squeezed.get(text.replace(" ", "").replace('"', "'"), text)


def _is_array(value: object) -> bool:
    return value is not None and not isinstance(value, str)


def _snapshot(value: Any) -> Any:
    if isinstance(value, str) or callable(value):
        return value
    if isinstance(value, dict):
        return {key: _snapshot(entry) for key, entry in value.items()}
    return detached(value)


def _names(**values: object) -> dict[str, str]:
    return {name: syntax.as_name(_name_of(value) or name) for name, value in values.items()}


def _name_of(value: object) -> str | None:
    """The caller's variable that holds `value`."""
    if isinstance(value, Named):
        return value.name
    frame = caller()[0]
    for space in (frame.f_locals, frame.f_globals):
        for name, held in list(space.items()):
            if held is value and not name.startswith("_"):
                return name
    return None
