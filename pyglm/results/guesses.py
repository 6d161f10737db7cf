"""Hints for the names that users of R, statsmodels and scikit-learn try first."""

import re
from collections.abc import Collection, Mapping

from pyglm.errors import listing, suggestion

RESULT_TYPES: dict[str, type] = {}
"""The class of each model's result, by the name of the function that fits it."""

# What to write after `fit.`, and the guesses that mean it. Case, dots and underscores are ignored.
_OF_A_FIT = {
    "coefficients": "coef coefs coeffs params beta estimates",
    'coefficients["(Intercept)"]': "intercept",
    "standard_errors": "bse se stderr std_err std_error std_errors",
    'tidy()["p_value"]': "pvalues pvalue pvals",
    'tidy()["statistic"]': "tvalues zvalues tstat",
    'summary(vcov="HC0")': "coeftest get_robustcov_results",
    "summary()": "summary2",
    "confint()": "conf_int ci coefci profile",
    'confint(method="wald")': "confint_default",
    "vcov()": "cov cov_params covariance",
    'vcov("HC3")': "vcovHC hccm cov_HC3",
    'vcov("HC0")': "sandwich cov_HC0",
    'vcov("HC1")': "cov_HC1",
    'vcov(cluster="id")': "vcovCL",
    "residuals()": "resid",
    'residuals("deviance")': "resid_deviance",
    'residuals("pearson")': "resid_pearson",
    'residuals("response")': "resid_response",
    'residuals("working")': "resid_working",
    'residuals("quantile")': "qresid qresiduals",
    "fitted_values": "fitted mu",
    'predict(newdata, type="response")': "predict_proba",
    'predict(newdata, type="link")': "decision_function",
    'predict(newdata, interval="confidence")': "get_prediction",
    "log_lik": "llf loglike loglikelihood",
    "aic": "extractAIC",
    "bic": "bic_llf",
    "df_residual": "df df_resid",
    "rank": "df_model",
    "nobs": "n",
    "iter": "n_iter iterations",
    "dispersion": "scale phi",
    "r_squared": "r2",
    "adj_r_squared": "rsquared_adj",
    "fstatistic": "fvalue",
    "pseudo_r2()": "prsquared pseudo_rsquared pR2 r2 r_squared",
    "anova(type=2)": "Anova wald_test_terms",
    "anova()": "anova_lm aov",
    "linear_hypothesis()": "wald_test waldtest t_test f_test",
    "lrtest(other)": "compare_lr_test",
    "step()": "stepAIC",
    "drop1()": "dropterm",
    "add1()": "addterm",
    "hatvalues()": "hat leverage get_hat_matrix_diag get_influence influence influence_measures",
    "vif()": "variance_inflation_factor",
    "roc().auc": "auc roc_auc_score",
    "roc()": "roc_curve",
    "hosmer_lemeshow()": "hoslem_test",
    "avg_slopes()": "get_margeff margins marginaleffects slopes",
    "avg_comparisons()": "comparisons",
    "avg_predictions()": "predictions",
    'emmeans("~ a")': "lsmeans",
    'emmeans("~ a").pairs()': "pairs contrast TukeyHSD glht",
    "regression_table()": "tbl_regression",
    "bootstrap()": "boot",
    "plot_terms()": "termplot",
    "plot_binned()": "binnedplot",
    "plot_rootogram()": "rootogram",
    "plot_coefficients()": "coefplot",
    "plot_curve()": "plot",
    "model_matrix()": "exog",
    "model_frame()": "model data",
    "y": "endog",
    "prior_weights": "weights",
    "formula": "terms",
    "family.link": "link",
    "update()": "fit refit set_params",
}

# The same for what follows `pyglm.`.
_OF_THE_PACKAGE = {
    "glm_nb": "NegativeBinomialP negbin",
    "glm(formula, data, binomial)": "Logit LogisticRegression",
    'glm(formula, data, binomial("probit"))': "Probit",
    "glm(formula, data, poisson)": "PoissonRegressor",
    'glm(formula, data, Gamma("log"))': "GammaRegressor",
    "glm(formula, data, tweedie(1.5, 0))": "TweedieRegressor",
    'glm(formula, data, binomial, method="firth")': "logistf brglm",
    "lm": "OLS WLS LinearRegression",
    "polr": "OrderedModel clm",
    "multinom": "MNLogit",
    "clogit": "ConditionalLogit",
    "zeroinfl": "ZeroInflatedPoisson ZeroInflatedNegativeBinomialP",
    "feols": "felm",
    "anova(fit, type=2)": "Anova",
    "compare": "stargazer modelsummary etable summary_col",
    "cv_glm": "cross_val_score",
    "datasets.load": "data",
}


def _folded(name: str) -> str:
    return re.sub(r"[._]", "", name).casefold()


def _meant(name: str, known: Collection[str], table: Mapping[str, str]) -> str | None:
    """What to write for `name`, where that begins with a known name."""
    listed = [use for use, guesses in table.items() if name in guesses.split()]
    respelled = [other for other in known if _folded(other) == _folded(name)]
    alike = [use for use, guesses in table.items() if _folded(name) in _folded(guesses).split()]
    # Python stops at the first dot of a name such as R's cooks.distance.
    begun = [other for other in known if other.startswith(f"{name}_")]
    uses = [*listed, *respelled, *alike, *(begun if len(begun) == 1 else [])]
    return next((use for use in uses if re.split(r"\W", use)[0] in known), None)


def _of_other_models(name: str) -> str:
    uses = {
        model: use
        for model, kind in RESULT_TYPES.items()
        if (use := _meant(name, [n for n in dir(kind) if n[0] != "_"], _OF_A_FIT))
    }
    if not uses:
        return ""
    first = next(iter(uses.values()))
    models = [model for model, use in uses.items() if use == first]
    if len(models) == len(RESULT_TYPES):
        return f" Use fit.{first}."
    return f" fit.{first} is for fits by {listing(models, len(models))}."


def hint_for_fit(name: str, known: Collection[str]) -> str:
    """A sentence on what to use for `name`, which is not among a fit's names, or nothing."""
    if use := _meant(name, known, _OF_A_FIT):
        return f" Use fit.{use}."
    return _of_other_models(name) or suggestion(name, known)


def hint_for_package(name: str, offered: Collection[str]) -> str:
    """The same for the package, many of whose counterparts of R's functions are methods."""
    if use := _meant(name, offered, _OF_THE_PACKAGE):
        return f" Use pyglm.{use}."
    return _of_other_models(name) or suggestion(name, offered)
