"""Samples with several linear predictors, and the learned design without its rows."""

import pickle
from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import DataError, FormulaError, glm, model_matrix, poisson
from pyglm.blocks.responses import family_response
from pyglm.blocks.whole_rows import collected
from pyglm.design.parts import TwoPartFormula
from pyglm.interface.call import Call
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row

FRAMES = pytest.mark.parametrize("kind", [pd.DataFrame, partial(dd.from_pandas, npartitions=3)])


@pytest.fixture
def d():
    rng = np.random.default_rng(1)
    x, z, w = rng.normal(size=(3, 60))
    columns = {"x": x, "z": z, "w": w, "t": rng.uniform(1, 5, 60), "f": list("abc") * 20}
    return pd.DataFrame(columns).assign(y=rng.poisson(3, 60), name="PRIVATE")


def sample_of(formula, data, *parts, env=None, groups=(), **arguments):
    text = " | ".join([formula, *(part.removeprefix("~") for part in parts)])
    call = Call.of("glm", text, data, env, TwoPartFormula, control={"block_rows": 16})
    call = replace(call, formula=replace(call.formula, groups=tuple(groups)))
    return call.sample(partial(family_response, poisson()), **arguments)


def matrix(source, part=None):
    def visit(block):
        own = block if part is None else block.parts[part]
        return own.columns(np.arange(own.layout.width))

    return collected(source, visit)


@FRAMES
def test_each_part_has_its_own_design_and_offset_on_the_same_rows(d, kind):
    d.loc[3, "z"] = d.loc[5, "x"] = np.nan
    sample, whole = sample_of("y ~ x", kind(d), "~ z + f + offset(log(t))"), d.dropna()
    assert sample.incomplete == 2
    assert [s.width for s in sample.schemas] == [a.width for a in sample.source.layouts] == [2, 4]
    for source in sample.source, sample.spec.rows(kind(d)):
        assert_allclose(matrix(source), model_matrix("~ x", whole), atol=1e-12)
        assert_allclose(matrix(source, 0), model_matrix("~ z + f", whole), atol=1e-12)
        assert_allclose(collected(source, lambda b: b.parts[0].offset), np.log(whole.t))
        assert source.total(lambda block: int(block.offset is not None)) == 0


@FRAMES
def test_parts_follow_a_new_formula(d, kind):
    sample = sample_of("y ~ x", kind(d), "~ I(z^2)")
    formula = sample.request.model_formula
    assert sample.with_formula(formula.updated(". ~ w | .")).schemas[1].names[1] == "I(z^2)"
    other = sample.with_formula(formula.updated(". ~ . | w"))
    assert_allclose(matrix(other.source, 0)[:, 1], d.w, atol=1e-12)


@FRAMES
def test_groups_choose_rows_and_travel_with_the_blocks(d, kind):
    d.loc[7, "w"], node = np.nan, syntax.name("w")

    def keys(scope, rows):
        return per_row(node, scope).data[slice(None) if rows.used is None else rows.used]

    sample = sample_of("y ~ x", kind(d), groups=[node], extra=keys)
    assert_allclose(collected(sample.source, lambda block: block.extra), d.w.dropna())


@FRAMES
def test_a_spec_holds_no_rows_and_gives_the_fitted_design(d, kind):
    sample = sample_of("y ~ poly(x, k) + f + v", d, env={"k": 2, "v": d.z, "token": "PRIVATE"})
    stored = pickle.dumps(sample.spec)
    assert b"PRIVATE" not in stored
    assert not any(d[name].to_numpy()[9:10].tobytes() in stored for name in "xz")
    spec = pickle.loads(stored)
    assert spec.columns == ["x", "f", "v"]
    new = kind(d.assign(v=d.z).head(9))
    assert_allclose(matrix(spec.rows(new)), matrix(sample.source)[:9], atol=1e-12)


@FRAMES
def test_rows_for_some_terms_need_only_their_variables(d, kind):
    sample = sample_of("y ~ x + f + offset(t)", d)
    source = sample.spec.rows(kind(d[["f"]]), terms=sample.formula.terms[1:])
    assert_allclose(matrix(source), matrix(sample.source) * [1, 0, 1, 1], atol=1e-12)


@FRAMES
def test_an_offset_for_new_rows_is_never_added_to_the_formulas_own(d, kind):
    with pytest.raises(DataError, match="count it twice"):
        glm("y ~ x + offset(log(t))", d, poisson).predict(kind(d), offset=0.5)
    fit = glm("y ~ x", d, poisson, offset="log(t)")
    assert_allclose(np.asarray(fit.predict(kind(d), offset=np.log(2))), fit.predict(d.assign(t=2)))


@pytest.mark.parametrize("function", [lambda v: v - v.mean(), lambda v: v / v.max(), np.cumsum])
def test_a_function_that_looks_across_rows_fits_but_does_not_predict(d, function):
    d["k"] = np.arange(60) % 4
    fit = glm("y ~ g(k) + x", d, poisson, env={"g": function})
    plain = glm("y ~ k + x", d.assign(k=function(d.k.to_numpy())), poisson)
    assert_allclose(fit.coefficients, plain.coefficients)
    assert_allclose(fit.effect("x"), plain.effect("x"))
    for use in partial(fit.predict, d[:2]), partial(fit.predict, dd.from_pandas(d, 1)):
        with pytest.raises(FormulaError, match="looks across rows"):
            use()
    with pytest.raises(FormulaError, match="looks across rows"):
        fit.effect("k")


@FRAMES
@pytest.mark.parametrize(
    "term", ["f", "o", "factor(s)", "interaction(s, f)", "relevel(f, 'b')", "I(f == 'a')", "f:s"]
)
def test_a_spec_keeps_no_level_that_only_other_rows_have(d, kind, term):
    d["s"] = ["u"] * 25 + ["v"] * 30 + ["PRIVATE"] * 5
    d["f"] = pd.Categorical(d.f.where(d.s != "PRIVATE", "PRIVATE"))
    d["o"] = d.f.cat.as_ordered()
    fit = glm(f"y ~ {term}", d, poisson, subset="s != 'PRIVATE'")
    assert b"PRIVATE" not in pickle.dumps(fit._model.sample.spec)
    assert_allclose(np.asarray(fit.predict(kind(d[20:55]))), fit.predict()[20:])


@FRAMES
@pytest.mark.parametrize("term", ["addNA({}, ifany = TRUE)", "factor({}, exclude = NULL)"])
def test_a_column_may_have_any_name(d, kind, term):
    d["k"] = d["missing"] = np.where(d.x > 1, np.nan, d.index % 3)
    named, plain = (glm("y ~ " + term.format(name), kind(d)) for name in ("missing", "k"))
    assert_allclose(named.coefficients, plain.coefficients)
