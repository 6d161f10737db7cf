"""The scikit-learn estimators. Its own models and pyglm's functions are the references."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic import Formula
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pyglm import DataError, FormulaError, PyglmError, binomial, datasets, glm, multinom, poisson
from pyglm.sklearn import GLMClassifier, GLMRegressor

LOOMS, IRIS = datasets.load("warpbreaks"), datasets.load("iris")
X, Y = LOOMS[["wool", "tension"]].astype({"wool": str}), LOOMS.breaks
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")  # The checks' data is separated.
@pytest.mark.parametrize("estimator", [GLMRegressor, GLMClassifier])
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator(), on_skip=None)


@pytest.mark.parametrize(
    "formula", ["~ .", "breaks ~ .", "wool + tension", Formula("C(wool) + C(tension, contr.sum)")]
)
def test_a_frame_with_text_and_categories_gives_glms_fit(formula):
    weights = pd.Series(np.arange(1.0, 55), index=np.arange(54)[::-1])
    model = clone(GLMRegressor(formula, poisson)).fit(X, Y, sample_weight=weights)
    expected = glm("breaks ~ wool + tension", LOOMS, poisson, weights=weights.to_numpy())
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), expected.fitted_values)
    assert model.fit_.deviance == pytest.approx(expected.deviance)
    assert list(X) == ["wool", "tension"]


def test_other_frames():
    expected, records = GLMRegressor().fit(X, Y).predict(X), X.to_dict("records")
    for other in (records, pl.DataFrame(records)):
        assert_allclose(GLMRegressor().fit(other, Y).predict(other), expected)
    reordered = [{"tension": "L", "wool": "A"}]
    assert_allclose(GLMRegressor().fit(X, Y).predict(reordered), expected[0])


def test_a_column_named_y_is_a_predictor():
    frame = pd.DataFrame({"y": [1.0, 2, 4]})
    assert_allclose(GLMRegressor().fit(frame, [3, 5, 9]).fit_.coefficients, [1, 2])


def test_a_pipeline_on_arrays_scores_as_least_squares_does():
    values, target = IRIS.iloc[:, :3].to_numpy(), IRIS.iloc[:, 3]
    pipeline = make_pipeline(StandardScaler(), GLMRegressor("~ x0 + x1 + x2"))
    expected = cross_val_score(LinearRegression(), values, target, cv=FOLDS)
    assert_allclose(cross_val_score(pipeline, values, target, cv=FOLDS), expected)


def test_a_grid_search_over_formulas_and_families():
    grid = {"formula": ["~ 1", Formula("Species")], "family": ["gaussian", "Gamma"]}
    search = GridSearchCV(GLMRegressor(), grid, cv=FOLDS, error_score="raise")
    assert search.fit(IRIS[["Species"]], IRIS["Petal.Length"]).best_params_["formula"] != "~ 1"


def test_classes_are_sorted_as_scikit_learn_sorts_them():
    names = IRIS.Species.astype(str).replace({"virginica": "Virginica"})
    model = GLMClassifier().fit(IRIS[["Sepal.Width"]], names)
    expected = multinom("Species ~ Sepal.Width", IRIS).predict(type="probs")
    assert list(model.classes_) == ["Virginica", "setosa", "versicolor"]
    assert_allclose(model.predict_proba(IRIS[["Sepal.Width"]]), expected.iloc[:, [2, 0, 1]], 1e-5)


def test_two_classes_take_any_link():
    labels = np.where(Y > 25, "many", "few")
    expected = glm("breaks > 25 ~ wool + tension", LOOMS, binomial("cloglog")).fitted_values
    assert_allclose(GLMClassifier(link="cloglog").fit(X, labels).predict_proba(X)[:, 1], expected)


def test_refusals():
    holed = X.assign(wool=X.wool.mask(X.index == 4))
    with pytest.raises(DataError, match="wool is missing"):
        GLMRegressor().fit(holed, Y)
    with pytest.raises(DataError, match="row 4 of X"):
        GLMRegressor().fit(X, Y).predict(holed)
    with pytest.raises(FormulaError, match="TransformedTargetRegressor"):
        GLMRegressor("log(breaks) ~ .").fit(X, Y)
    with pytest.raises(PyglmError, match="must be 'logit'"):
        GLMClassifier(link="probit").fit(X[["wool"]], X.tension)


def test_pyglm_does_without_scikit_learn():
    code = (
        "import sys; sys.modules['sklearn'] = None; import pyglm; from pyglm import *;"
        "[getattr(pyglm, name) for name in dir(pyglm)]; pyglm.sklearn"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stderr.endswith("pip install 'pyglm-stats[sklearn]'\n")
