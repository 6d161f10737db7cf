"""Whatever the formula, the answer is a fit or a pyglm error, within a small memory."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyglm import FormulaError, PyglmError, binomial, glm
from pyglm.design.formula import parse_formula
from pyglm.rlang.arguments import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def numbers(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns + 2))
    return pd.DataFrame(values, columns=["y", "x", *(f"x{j}" for j in range(columns))])


def fitting(side, rows=100, columns=60):
    return lambda: glm(f"y ~ {side}", numbers(rows, columns))


def with_ids(formula, kind, **arguments):
    def fit():
        ids = pd.Series(np.arange(10**6))
        ids = "id" + ids.astype(str) if kind == "text" else ids.astype(kind)
        return glm(formula, pd.DataFrame({"y": 1.0, "id": ids}), **arguments)

    return fit


def updating(change):
    def repeat():
        fit = glm("y ~ x", numbers(20, 0))
        for _ in range(2_000):
            fit = fit.update(change)

    return repeat


def factors(count, levels, wrap="{}"):
    return [wrap.format(f"cut(x{j}, {levels})") for j in range(count)]


ABUSES = {
    "high order": (fitting(".^10"), "too many terms"),
    "huge order": (fitting(".^1e300"), "too many terms"),
    "all crossed": (fitting("*".join(f"x{j}" for j in range(60))), "too many terms"),
    "wide term": (fitting(":".join(f"x{j}" for j in range(60))), "30 variables"),
    "wide nesting": (fitting("x/./."), "30 variables"),
    "idle products": (fitting("(.^2)" + "*1" * 50_000), "too many terms"),
    "many dots": (fitting("+".join("." * 50_000)), "too many terms"),
    "long text": (fitting("x + " * 100_000 + "x"), "characters"),
    "brackets": (fitting("(" * 10_000 + "x" + ")" * 10_000), "nested"),
    "calls": (fitting("log(" * 10_000 + "x" + ")" * 10_000), "nested"),
    "powers": (fitting("I(" + "x^" * 10_000 + "x)"), "nested"),
    "signs": (fitting("-" * 10_000 + "x"), "nested"),
    "negations": (fitting("!" * 10_000 + "x"), "nested"),
    "precedence": (fitting("I" + "(" * 60 + "x" + "^1%%9*1+1>0&x|x)" * 60), "nested"),
    "open quote": (fitting('"' + "\\\\" * 90_000), "never closed"),
    "open operator": (fitting("x %" + "a" * 190_000), "unexpected '%'"),
    "long name": (fitting("x" * 190_000), "no column"),
    "long number": (fitting("1" * 190_000 + "e"), "expected an operator"),
    "degree": (fitting("poly(x, 1e9)"), "limit of 50"),
    "joint degree": (fitting("poly(x, x1, x2, x3, x4, degree = 40)"), "limit of 1,000"),
    "long basis": (fitting("bs(x, 1000)", 10**6, 0), "GB"),
    "many bases": (fitting("+".join(f"I(x + {j})" for j in range(9_000)), 10**6, 0), "GB"),
    "long design": (fitting(".^2", 200_000), "GB"),
    "ns": (fitting("ns(x, 1e9)"), "limit"),
    "knots": (fitting("bs(x, knots = seq(-1, 1, length.out = 1e5))"), "limit"),
    "cut": (fitting("cut(x, 1e9)"), "limit"),
    "range": (fitting("I(x %in% 1:1e12)"), "limit"),
    "bare range": (fitting("1:1e12"), "only numbers that are terms"),
    "seq": (fitting("cut(x, seq(0, 1, 1e-12))"), "limit"),
    "joined ranges": (fitting(f"cut(x, c({'1:1e5, ' * 20_000} 1))"), "limited"),
    "contrast": (fitting("C(x > 0, contr.sum(1e9))"), "limit"),
    "contrast levels": (fitting("C(x > 0, contr.treatment(1:1e5))"), "limit"),
    "ordered": (fitting("ordered(x)", 1_000), "limited to 95"),
    "interaction": (fitting(f"interaction({', '.join(factors(9, 20))})"), "limit"),
    "factor product": (fitting(":".join(factors(9, 20))), "limit"),
    "coded product": (fitting("*".join(factors(2, 170, "C({}, sum)")), 30_000, 2), "GB|limit"),
    "text id": (with_ids("y ~ id", "text"), "1,000,000 levels"),
    "digits id": (with_ids("y ~ id", str), "1,000,000"),
    "category id": (with_ids("y ~ id", "category"), "1,000,000 levels"),
    "factor id": (with_ids("y ~ factor(id)", float), "1,000,000 levels"),
    "factor text id": (with_ids("y ~ factor(id)", "text"), "1,000,000 levels"),
    "response id": (with_ids("id ~ 1", "text", family=binomial), "1,000,000 levels"),
    "deepening update": (updating("I(.) ~ ."), "nested"),
    "doubling update": (updating("I(. + .) ~ ."), "limit"),
}


def outcomes():
    found = {}
    for name, (abuse, _) in ABUSES.items():
        try:
            found[name] = repr(type(abuse()))
        except Exception as error:
            found[name] = f"{isinstance(error, PyglmError)} {str(error)[:300]}"
    return found


@pytest.fixture(scope="module")
def capped_outcomes():
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    environment = os.environ | threads | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run([sys.executable, __file__], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", ABUSES)
def test_abuse_is_refused_with_its_cause_within_2_gb(name, capped_outcomes):
    assert capped_outcomes[name].startswith("True")
    assert any(cause in capped_outcomes[name] for cause in ABUSES[name][1].split("|"))


def test_two_thousand_columns():
    frame = numbers(2_100, 1_999)
    frame["y"] = frame.iloc[:, 1:] @ np.arange(2_000.0)
    np.testing.assert_allclose(glm("y ~ .", frame).coefficients[1:], np.arange(2_000), atol=1e-6)


@pytest.mark.parametrize(
    "wrap", ["scale({})", "poly({}, 1)", "ns({}, 1)", "as.numeric(factor({}))"]
)
def test_nested_calls_that_learn_are_evaluated_once_each(wrap):
    calls, term = [], "counted(x)"
    for _ in range(30):
        term = wrap.format(term)
    glm(f"y ~ {term}", numbers(20, 0), env={"counted": lambda x: calls.append(len(x)) or x})
    assert calls.count(20) == 1


def test_repeated_updates_do_not_grow_the_formula():
    fit = glm("y ~ x", numbers(20, 1))
    for _ in range(100):
        fit = fit.update(". ~ . + x0").update(". ~ . - x0")
    assert fit.formula == "y ~ x"


@pytest.mark.parametrize(
    "code",
    ["open('{}', 'w')", 'I(eval(\'open("{}", "w")\'))', "I(__import__('os').mkdir('{}'))"],
)
def test_formula_text_is_never_executed(code, tmp_path):
    with pytest.raises(FormulaError):
        glm("y ~ " + code.format((tmp_path / "made").as_posix()), numbers(20, 0))
    assert not list(tmp_path.iterdir())


SMALL = numbers(12, 0).assign(
    k=[0, 1, 2] * 4,
    s=["a", "b", None, "1"] * 3,
    b=[True, False] * 6,
    o=pd.Categorical(list("uvw") * 4, ordered=True),
    day=pd.date_range("2020", periods=12),
    gap=[np.nan, *range(11)],
)
ATOMS = [*SMALL, ".", "0", "1", "2", "-1", "0.5", "1e300", "Inf", "NA", "NULL", "TRUE", "'a'", "''"]
ATOMS += ["c(1, 2)", "c('a', 'b')", "1:3", "cbind(x, k)", "factor(k)", "contr.sum(3)"]
OPERATORS = ["+", "-", "*", "/", "^", ":", "%in%", "%%", "%/%", "==", "<", "&", "|", "~"]
TOKENS = [*ATOMS, *OPERATORS, *"(),=!`'#", *(f"{name}(" for name in sorted(FUNCTIONS))]


@st.composite
def calls(draw, inner):
    name = draw(st.sampled_from(sorted(FUNCTIONS)))
    keywords = st.sampled_from(["", *(f"{p} = " for p in FUNCTIONS[name].parameters)])
    rest = draw(st.lists(st.tuples(keywords, inner).map("".join), max_size=3))
    return f"{name}({', '.join([draw(inner), *rest])})"


def operations(inner):
    return st.tuples(inner, st.sampled_from(OPERATORS), inner).map(lambda t: f"I({' '.join(t)})")


expressions = st.recursive(st.sampled_from(ATOMS), lambda e: calls(e) | operations(e), max_leaves=6)
token_strings = st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join)


@seeded
@given(st.sampled_from(["", "y ~ "]), st.text() | token_strings)
def test_any_text_is_a_formula_or_a_formula_error(start, text):
    try:
        formula = parse_formula(start + text, list(SMALL))
    except FormulaError as error:
        assert 0 <= error.position <= len(start + text)
    else:
        assert parse_formula(formula.text, list(SMALL)).text == formula.text


@seeded
@given(st.just("y") | expressions, token_strings | expressions)
def test_fitting_any_formula_raises_nothing_but_pyglm_errors(left, right):
    try:
        fit = glm(f"{left} ~ {right}", SMALL)
    except PyglmError as error:
        assert str(error)
    else:
        assert len(fit.predict(SMALL)) == len(SMALL)


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    print(json.dumps(outcomes()))
