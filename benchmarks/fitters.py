"""Each Python contender's way from a frame to coefficients and standard errors.

A fitter returns one mapping from names to estimates and, if it has them, one to standard errors.
It imports its own package, so that a worker holds only one contender.
"""

import numpy as np
from model import SPLINE_DF


def pyglm_fit(data, model):
    import pyglm

    family = getattr(pyglm, "Gamma" if model.family == "gamma" else model.family)(model.link)
    if model.cbind:
        return pyglm.glm(model.formula("cbind(successes, failures)"), data, family)
    return pyglm.glm(model.formula(), data, family, weights=model.weights, offset=model.offset)


def _pyglm(data, model):
    fit = pyglm_fit(data, model)
    return fit.coefficients, fit.standard_errors


def _statsmodels(data, model):
    import statsmodels.api as sm

    link = getattr(sm.families.links, model.link.title())()
    family = getattr(sm.families, model.family.title())(link)
    extras = _per_row(data, offset=model.offset, var_weights=model.weights)
    fit = sm.GLM.from_formula(model.formula(), data, family=family, **extras).fit()
    return fit.params, fit.bse


def _glum(data, model):
    from glum import GeneralizedLinearRegressor

    _refuse("probit link", model.link == "probit")
    data = data.dropna() if model.missing else data
    settings = {"family": model.family, "link": model.link, "alpha": 0, "drop_first": True}
    settings |= {"robust": False, "expected_information": True}
    extras = _per_row(data, offset=model.offset, sample_weight=model.weights)
    if model.is_additive:  # quicker than its formula interface
        inputs = data[model.numeric + model.factors]
        if model.text:
            inputs = inputs.astype(dict.fromkeys(model.factors, "category"))
        extras["y"] = data["y"]
    else:
        inputs, settings["formula"] = data, model.formula()
    fit = GeneralizedLinearRegressor(**settings)
    fit.fit(inputs, store_covariance_matrix=True, **extras)
    errors = np.sqrt(fit.covariance_matrix_.diagonal()[1:])
    return _named(fit.feature_names_, fit.coef_, errors)


def _rustystats(data, model):
    import rustystats

    _refuse("probit link", model.link == "probit")
    terms = {name: {"type": "linear"} for name in model.linear}
    terms |= {name: {"type": "bs", "df": SPLINE_DF + 1} for name in model.splines}
    terms |= {name: {"type": "categorical"} for name in model.factors}
    crossed = [{a: terms[a], b: terms[b], "include_main": False} for a, b in model.interactions]
    fit = rustystats.glm_dict(
        "y",
        terms,
        data.drop_nulls() if model.missing else data,
        interactions=crossed,
        family=model.family,
        link=model.link,
        offset=model.offset,
        weights=model.weights,
    ).fit()
    return _named(fit.feature_names, fit.params, fit.bse())


def _scikit_learn(data, model):
    from sklearn import linear_model

    _refuse("probit link", model.link == "probit")
    _refuse("binomial counts", model.cbind)
    data = data.dropna() if model.missing else data
    y, weights = data["y"], data[model.weights] if model.weights else None
    if model.offset:  # its manual's way: a rate, weighted by the exposure
        exposure = np.exp(data[model.offset])
        y, weights = y / exposure, exposure if weights is None else weights * exposure
    if model.family == "binomial":
        estimator = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")
    else:
        regressor = getattr(linear_model, f"{model.family.title()}Regressor")
        estimator = regressor(alpha=0, solver="newton-cholesky")
    design, names = _scikit_learn_design(data, model)
    return _named(names, estimator.fit(design, y, sample_weight=weights).coef_.ravel())


def _scikit_learn_design(data, model):
    from formulaic import model_matrix
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    if not model.is_additive:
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


def _pyfixest(data, model):
    import pyfixest

    _refuse("Gamma family", model.family == "gamma")
    _refuse("binomial counts", model.cbind)
    formula = model.formula(absorb=True)
    settings = {"vcov": "iid", "ssc": pyfixest.ssc(k_adj=False), "lean": True}
    settings |= {"copy_data": False, "store_data": False}
    data = data.copy(deep=False)  # without copy_data it drops rows in place
    if model.family == "poisson":
        fit = pyfixest.fepois(formula, data, weights=model.weights, offset=model.offset, **settings)
    else:
        fit = pyfixest.feglm(formula, data, model.link, **settings)
    return fit.coef(), fit.se()


def _refuse(what, needed):
    if needed:
        raise NotImplementedError(f"no {what}")


def _per_row(data, **columns):
    return {argument: data[name] for argument, name in columns.items() if name}


def _named(names, *vectors):
    return [dict(zip(names, vector, strict=True)) for vector in vectors]


FITTERS = {
    "pyglm": _pyglm,
    "statsmodels": _statsmodels,
    "glum": _glum,
    "rustystats": _rustystats,
    "scikit-learn": _scikit_learn,
    "pyfixest": _pyfixest,
}
