"""Each Python contender's way from a frame to coefficients and standard errors.

A fitter returns one mapping from names to estimates and, if it has them, one to standard errors.
It imports its own package, so that a worker holds only one contender.
"""

from functools import partial
from importlib import import_module

import numpy as np
from model import SPLINE_DF, TWEEDIE_POWER


def _pyglm(data, model):
    import pyglm

    formula = model.formula()
    match model.family:
        case "gaussian":
            fit = (pyglm.feols if model.absorbed else pyglm.lm)(formula, data)
        case "poisson" if model.absorbed:
            fit = pyglm.fepois(formula, data)
        case "ordinal":
            fit = pyglm.polr(formula, data)
        case "matched":
            fit = pyglm.clogit(formula, data)
        case "zeros":
            fit = pyglm.zeroinfl(formula, data, dist="negbin")
        case "tweedie":
            fit = pyglm.glm(formula, data, pyglm.tweedie(TWEEDIE_POWER, 0))
        case "gamma":
            fit = pyglm.glm(formula, data, pyglm.Gamma("log"))
        case family:
            fit = pyglm.glm(formula, data, family, offset=model.offset)
    return fit.coefficients, fit.standard_errors


def _edi_kernels(data, model):
    import edi_kernels as edi

    terms = model.numeric + model.factors
    has_intercept = model.family not in ("ordinal", "matched")
    x, y = _dense_design(data, terms, has_intercept), data["y"]
    match model.family:
        case "gaussian":
            fit = edi.fast_ols(x, y.to_numpy(), estimate_only=False)
            variance = np.sum((y.to_numpy() - x @ fit["b"]) ** 2) / (len(x) - x.shape[1])
            estimates, vcov = fit["b"], variance * np.linalg.inv(fit["XtWX"])
        case "binomial":
            fit = edi.fast_logistic_regression(x, y.to_numpy())
            estimates, vcov = fit["b"], np.linalg.inv(fit["XtWX"])
        case "ordinal":
            grades = y.cat.codes.to_numpy() + 1.0
            fit = edi.fast_ordinal_regression(x, grades, optimization_alg="newton_raphson")
            cuts = len(fit["alpha"])
            estimates, vcov = fit["b"], fit["vcov"][cuts:, cuts:]
        case "matched":  # with one case in a set, the Cox likelihood is the conditional one
            sets = data["set"].to_numpy(np.int32)
            fit = edi.fast_stratified_coxph_regression(x, np.ones(len(x)), y.to_numpy(), sets)
            estimates, vcov = fit["coefficients"], fit["vcov"]
        case "zeros":
            z = _dense_design(data, model.zero_terms, True)
            fit = edi.fast_zinb_with_var(x, z, y.to_numpy(), optimization_alg="newton_raphson")
            estimates, vcov = fit["params"], fit["vcov"]
    slopes = slice(has_intercept, has_intercept + len(model.numeric))
    return _named(model.numeric, estimates[slopes], np.sqrt(vcov.diagonal())[slopes])


def _dense_design(data, terms, has_intercept):
    """In the column order that the kernels read without a copy."""
    columns = [1.0] if has_intercept else []
    for column in (data[name].values for name in terms):
        if column.dtype == float:
            columns.append(column)
        else:
            columns += [column.codes == code for code in range(1, len(column.categories))]
    design = np.empty((len(data), len(columns)), order="F")
    for j, column in enumerate(columns):
        design[:, j] = column
    return design


def _glmm(data, model):
    import glmm

    link = {"link": "log"} if model.family == "gamma" else {}
    fit = glmm.fit(data, model.formula(), model.family, **link)
    return _named(fit.names, fit.beta, fit.se)


def _fixest_port(package, data, model):
    """fereg and pyfixest take the same arguments."""
    port, formula = import_module(package), model.formula(absorb=True)
    settings = {"vcov": "iid", "lean": True, "copy_data": False, "store_data": False}
    if model.family != "gaussian" and not model.absorbed:  # glm makes no small-sample correction
        settings["ssc"] = port.ssc(k_adj=False)
    data = data.copy(deep=False)  # without copy_data they may drop rows in place
    match model.family:
        case "gaussian":
            fit = port.feols(formula, data, **settings)
        case "poisson":
            fit = port.fepois(formula, data, offset=model.offset, **settings)
        case "binomial":
            fit = port.feglm(formula, data, "logit", **settings)
    return fit.coef(), fit.se()


def _glum(data, model):
    from glum import GeneralizedLinearRegressor

    family = f"tweedie ({TWEEDIE_POWER})" if model.family == "tweedie" else model.family
    settings = {"alpha": 0, "drop_first": True, "robust": False, "expected_information": True}
    fit = GeneralizedLinearRegressor(family=family, link=model.link, **settings)
    inputs = data[model.numeric + model.factors]  # quicker than its formula interface
    fit.fit(inputs, data["y"], offset=data.get(model.offset), store_covariance_matrix=True)
    return _named(fit.feature_names_, fit.coef_, np.sqrt(fit.covariance_matrix_.diagonal()[1:]))


def _rustystats(data, model):
    import rustystats

    terms = {name: {"type": "linear"} for name in model.linear}
    terms |= {name: {"type": "bs", "df": SPLINE_DF + 1} for name in model.splines}
    terms |= {name: {"type": "categorical"} for name in model.factors}
    settings = {"family": model.family, "link": model.link, "var_power": TWEEDIE_POWER}
    fit = rustystats.glm_dict("y", terms, data, **settings).fit()
    return _named(fit.feature_names, fit.params, fit.bse())


def _scikit_learn(data, model):
    from sklearn import linear_model

    if model.family == "binomial":
        estimator = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")
    else:
        power = {"tweedie": TWEEDIE_POWER, "gamma": 2}[model.family]
        estimator = linear_model.TweedieRegressor(power=power, alpha=0, solver="newton-cholesky")
    design, names = _scikit_learn_design(data, model)
    return _named(names, estimator.fit(design, data["y"]).coef_.ravel())


def _scikit_learn_design(data, model):
    from formulaic import model_matrix
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    if model.splines:
        design = model_matrix(model.formula(), data).rhs.iloc[:, 1:]
        return design, design.columns
    if not model.factors:
        return data[model.numeric], model.numeric
    encoder = make_column_transformer(
        ("passthrough", model.numeric),
        (OneHotEncoder(drop="first"), model.factors),
        verbose_feature_names_out=False,
    )
    return encoder.fit_transform(data), encoder.get_feature_names_out()


def _statsmodels(data, model):
    fit = statsmodels_logistic(model.formula(), data)
    return fit.params, fit.bse


def statsmodels_logistic(formula, data):
    import statsmodels.api as sm

    return sm.GLM.from_formula(formula, data, family=sm.families.Binomial()).fit()


def _named(names, *vectors):
    return [dict(zip(names, vector, strict=True)) for vector in vectors]


FITTERS = {
    "pyglm": _pyglm,
    "edi-kernels": _edi_kernels,
    "fereg": partial(_fixest_port, "fereg"),
    "glmm": _glmm,
    "glum": _glum,
    "pyfixest": partial(_fixest_port, "pyfixest"),
    "rustystats": _rustystats,
    "scikit-learn": _scikit_learn,
    "statsmodels": _statsmodels,
}
