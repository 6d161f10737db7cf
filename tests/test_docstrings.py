"""Every public name, and every method and property of a result, shows how it is used."""

import inspect

import pytest

import pyglm
from pyglm import datasets, teaching, testing


def has_example(thing):
    return ">>>" in (inspect.getdoc(thing) or "")


def results():
    fit = pyglm.glm("low ~ age", datasets.load("birthwt"), pyglm.binomial)
    classes = pyglm.multinom("race ~ age", datasets.load("birthwt"))
    counts = pyglm.glm_nb("Days ~ Eth", datasets.load("quine"))
    fits = [fit, classes, counts]
    tables = [fit.anova(), fit.roc(), fit.hosmer_lemeshow(), fit.confint(), pyglm.compare(fit)]
    return [*fits, *(each.summary() for each in fits), *tables, fit.linear_hypothesis("age = 0")]


@pytest.mark.parametrize("module", [pyglm, teaching, testing, datasets])
def test_public_names_have_examples(module):
    named = {name: getattr(module, name) for name in module.__all__}
    assert [n for n, v in named.items() if not inspect.ismodule(v) and not has_example(v)] == []


def test_methods_of_results_have_examples():
    taught = filter(inspect.isclass, (getattr(teaching, name) for name in teaching.__all__))
    kinds = {base for kind in [*map(type, results()), *taught] for base in kind.__mro__}
    lacking = [
        f"{kind.__name__}.{name}"
        for kind in kinds
        if kind.__module__.startswith("pyglm.")
        for name, member in vars(kind).items()
        if not name.startswith("_")
        and (callable(member) or isinstance(member, property))
        and not has_example(getattr(kind, name))
    ]
    assert sorted(lacking) == []
