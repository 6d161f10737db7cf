"""R's function spellings take what R's take."""

import pytest

from pyglm import binomial, coef, confint, datasets, glm, glm_nb, multinom, summary

BIRTHWT = datasets.load("birthwt")
FIT = glm("low ~ age + lwt", BIRTHWT, binomial)


@pytest.mark.parametrize(
    "fit", [FIT, glm_nb("ftv ~ age", BIRTHWT), multinom("factor(race) ~ age", BIRTHWT)]
)
def test_coef_of_a_summary_is_its_table(fit):
    assert coef(summary(fit)).equals(fit.summary().coefficients)


def test_confint_takes_names_before_the_level():
    everything = FIT.confint(level=0.9)
    assert confint(FIT, "age", 0.9).equals(everything.loc[["age"]])
    assert confint(FIT, ["lwt", "age"], level=0.9).equals(everything.loc[["lwt", "age"]])
    assert confint(FIT, 0.9).equals(everything)
