"""All that a file says of a model, field by field. docs/stored-format.md describes each."""

import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from pyglm.blocks.source import Tuning
from pyglm.blocks.spec import DesignSpec
from pyglm.interface.model import Separation
from pyglm.interface.parameters import Parameters, Predictors, spread
from pyglm.linalg import Factorization
from pyglm.margins.reference import Counts, Reference
from pyglm.storage import withholding
from pyglm.storage.contents import CoefficientTable, Contents
from pyglm.storage.design import SCHEMA
from pyglm.storage.fields import (
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    TEXTS,
    Field,
    array,
    listed,
    named,
    optional,
    record,
    require,
)
from pyglm.storage.model import Keeps, StoredCovariance, StoredFormula, StoredModel
from pyglm.storage.values import EXPRESSION, EXPRESSIONS, LEARNED, VECTOR, any_value
from pyglm.version import __version__

_LIST, _BOUNDS = listed(TEXT, list), listed(optional(COUNT))
_RANGE = Field(
    lambda span: _BOUNDS.write([span.start, span.stop]), lambda ends: slice(*_BOUNDS.read(ends)[:2])
)
_PARAMETERS = record(
    Parameters,
    {
        "names": ("names", _LIST),
        "values": ("values", array(1)),
        "estimated": ("estimated", array(1, kinds="b")),
        "coefficients": ("coefficients", _RANGE),
        "tabulated": ("tabulated", _RANGE),
    },
)
_FACTOR = record(
    Factorization,
    {
        "root": ("root", array(2)),
        "diagonal": ("extra", optional(array(1))),
        "estimated": ("estimated", array(1, kinds="b")),
        "pivots": ("pivots", array(1)),
        "null_space": ("null_space", optional(array(2))),
        "well_conditioned": ("is_well_conditioned", FLAG),
    },
)
_MATRIX = array(2)
_MIDDLE = Field(
    lambda meat: meat if getattr(meat, "ndim", 0) else NUMBER.write(meat),
    lambda meat: _MATRIX.read(meat) if hasattr(meat, "ndim") else NUMBER.read(meat),
)
_COVARIANCE = record(
    dict,
    {
        "factor": ("bread", optional(_FACTOR)),
        "middle": ("meat", _MIDDLE),
        "description": ("description", TEXT),
        "label": ("label", TEXT),
        "clusters": ("clusters", NUMBER),
        "df": ("df", NUMBER),
        "vcov": ("vcov", optional(TEXT)),
        "cluster": ("cluster", optional(TEXT)),
    },
)
_TABLE = record(
    CoefficientTable,
    {"columns": ("columns", _LIST), "values": ("values", _MATRIX), "note": ("note", TEXT)},
)
_SEPARATION = record(
    Separation,
    {
        "coefficients": ("coefficients", _LIST),
        "perfectly_predicted": ("perfectly_predicted", COUNT),
        "complete": ("complete", FLAG),
    },
)
_FIT = record(
    dict,
    {
        "description": ("description", TEXT),
        "parameters": ("parameters", _PARAMETERS),
        "standard_errors": ("standard_errors", array(1)),
        "inverse_information": ("bread", _FACTOR),
        "dispersion": ("dispersion", NUMBER),
        "observations": ("nobs", COUNT),
        "incomplete_rows": ("sample.incomplete", COUNT),
        "residual_df": ("df_residual", NUMBER),
        "parameter_count": ("parameter_count", COUNT),
        "deviance": ("deviance", NUMBER),
        "log_likelihood": ("log_lik", NUMBER),
        "aic": ("aic", NUMBER),
        "bic": ("bic", NUMBER),
        "response_total": ("response_total", NUMBER),
        "converged": ("converged", FLAG),
        "iterations": ("iterations", COUNT),
        "separation": ("separation", optional(_SEPARATION)),
        "divergent_directions": ("divergent_directions", optional(_MATRIX)),
        "cluster_type": ("cluster_type", TEXT),
        "whole_predictor": ("has_whole_predictor", FLAG),
        "notes": ("notes", _LIST),
        "response_notes": ("response_notes", _LIST),
    },
)
_COUNTS = record(Counts, {"columns": ("columns", TEXTS), "weights": ("weights", array())})
_MEANS = record(
    Reference,
    {
        "values": ("values", named(listed(any_value(list), list))),
        "factors": ("factors", _LIST),
        "ranges": ("ranges", named(NUMBER)),
        "counts": ("counts", listed(_COUNTS, list)),
        "offset": ("offset", NUMBER),
        "df": ("df", NUMBER),
    },
)
_DESIGN = record(
    SimpleNamespace,
    {
        "formula": ("text", TEXT),
        "sides": ("sides", COUNT),
        "predictors": ("schemas", listed(SCHEMA)),
        "offset": ("offset", optional(EXPRESSION)),
        "groups": ("groups", EXPRESSIONS),
        "learned": ("learned", LEARNED),
        "constants": ("constants", named(VECTOR)),
        "functions": ("functions", TEXTS),
        "withheld": ("withheld", TEXTS),
        "block_rows": ("block_rows", optional(COUNT)),
    },
)


def _document(keeps: Keeps) -> Field:
    return record(
        SimpleNamespace,
        {
            "model": ("name", TEXT),
            "written_by": ("version", TEXT),
            "call": ("call", TEXT),
            "design": ("design", _DESIGN),
            "outcome": ("outcome", record(keeps.outcome, keeps.settings)),
            "fit": ("fit", _FIT),
            "statistics": ("statistics", record(dict, keeps.statistics)),
            "wald_df": ("wald_df", NUMBER),
            "covariance": ("covariance", _COVARIANCE),
            "coefficient_table": ("table", _TABLE),
            "means": ("reference", _MEANS),
        },
    )


def described(name: str, keeps: Keeps, contents: Contents, asked: Mapping[str, object]) -> Any:
    """`asked` has the `vcov` and `cluster` that chose the covariance."""
    model, call, covariance, table, reference = contents
    constants, functions, withheld = withholding.split_env(model)
    design = SimpleNamespace(
        text=model.formula.text,
        sides=len(model.formula.parts),
        schemas=model.spec.schemas,
        offset=model.spec.offset,
        groups=withholding.groups_needed(model),
        learned=withholding.learned_without_rows(model),
        constants=constants,
        functions=functions,
        withheld=withheld,
        block_rows=model.spec.tuning.block_rows,
    )
    is_text = all(isinstance(value, str | None) for value in asked.values())
    errors = {"label": "Custom"} | {k: v if is_text else None for k, v in asked.items()}
    errors |= vars(covariance) | ({"bread": None} if covariance.bread is model.bread else {})
    whole = SimpleNamespace(
        name=name,
        version=f"pyglm {__version__}",
        call=call,
        design=design,
        outcome=model.outcome,
        fit=model,
        statistics=model,
        wald_df=model.wald_df(math.inf),
        covariance=SimpleNamespace(**errors),
        table=table,
        reference=withholding.reference_without_rows(model, reference),
    )
    return _document(keeps).write(whole)


def rebuilt(keeps: Keeps, document: Any, env: Mapping[str, Any]) -> Contents:
    """`env` has the entries that the file names and does not hold."""
    found = _document(keeps).read(document)
    design, outcome = found.design, found.outcome
    require(0 < design.sides <= len(design.schemas), "the formula does not match the design")
    require(design.block_rows is None or design.block_rows > 0, "a block has no rows")
    tuning, schemas = Tuning(None, design.block_rows), design.schemas
    spec = DesignSpec(schemas, design.offset, design.learned, {**design.constants, **env}, tuning)
    parts = tuple(schema.formula for schema in schemas[: design.sides])
    widths = [schema.width for schema in spread(schemas, len(outcome.parts))]
    covariance = found.covariance | {"bread": found.covariance["bread"] or found.fit["bread"]}
    own = {
        "spec": spec,
        "formula": StoredFormula(parts, design.groups, design.text),
        "sample.schemas": schemas,
        "sample.schema": schemas[0],
        "outcome": outcome,
        "predictors": Predictors.of(widths, len(outcome.extras)),
        "covariance": StoredCovariance(**covariance),
        "own_df": found.wald_df,
    }
    model = StoredModel(found.fit | found.statistics | own)
    contents = Contents(model, found.call, model.covariance, found.table, found.reference)
    _check_sizes(contents)
    return contents


def _check_sizes(contents: Contents) -> None:
    model, _, covariance, table, reference = contents
    by_parameter = [
        *model.parameters[:3],
        model.standard_errors,
        model.divergent_directions,
        table.values,
    ]
    for factor in (model.bread, covariance.bread):
        by_parameter += [factor.root, factor.extra, factor.estimated, factor.null_space]
    sizes = {len(values) for values in by_parameter if values is not None}
    require(sizes == {model.predictors.size}, "the parameters do not match the design")
    require(len(table.columns) == table.values.shape[1] == 4, "the table has other columns")
    root, extra = covariance.bread[:2]
    side = root.shape[1] + (0 if extra is None else int((extra != 0).sum()))
    is_square = getattr(covariance.meat, "shape", (side, side)) == (side, side)
    require(
        is_square and bool(covariance.description or not hasattr(covariance.meat, "shape")),
        "the covariance does not match the parameters",
    )
    for columns, weights in reference.counts:
        shape = tuple(len(reference.values[name]) for name in columns)
        require(weights.shape == shape, "the counts do not match the levels")
