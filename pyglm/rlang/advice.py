"""What to use in place of the syntax and functions that people bring from other packages."""

from collections.abc import Collection

_FOR_GROUPS = (
    "Use lme4 in R, or the mixed models of statsmodels. For standard errors that allow for the "
    "groups, pass cluster= to summary(). For matched sets, use clogit()."
)
_FOR_OR = "For 'or', write I(a | b)."
RANDOM_EFFECT = f"pyglm does not fit random effects. {_FOR_GROUPS} {_FOR_OR}"
BAR = (
    "this model takes no '|' among its terms. For fixed effects, use feglm(), fepois() or "
    "feols(), or write + factor(g) where each group has many rows. For counts with a second part "
    "for the zeros, use zeroinfl() or hurdle(). For matched sets, use clogit(). For random "
    f"effects, use lme4 in R or statsmodels. {_FOR_OR}"
)
ACROSS_ROWS = "It depends on the other rows, so compute it as a column."

_REMEDIES = {
    # Terms of other models
    "s lo pb pbc ps pspline bbs sm smooth loess": (
        "pyglm fits no penalized smooths. For a curve with fixed degrees of freedom, write "
        "ns(x, df = 4). For a GAM, use mgcv in R."
    ),
    "te ti t2": (
        "pyglm fits no penalized smooths. For a surface with fixed degrees of freedom, write "
        "ns(x, 3) * ns(z, 3). For a GAM, use mgcv in R."
    ),
    "rcs rcspline.eval cr nsk naturalSpline": (
        "A restricted cubic spline with k knots is ns(x, df = k - 1). Its default knots differ: "
        "set them with knots= and Boundary.knots=."
    ),
    "bSpline": "For B-splines, write bs(x, df = 5).",
    "lsp lspline": "For a linear spline, write bs(x, knots = c(2, 5), degree = 1).",
    "cc harmonic fourier": "For a cycle, write sin(2*pi*x/period) + cos(2*pi*x/period).",
    "pol": "For powers of x, write poly(x, 2, raw = TRUE).",
    "fp": "Write out the powers of a fractional polynomial, as in log(x) + I(x^-2).",
    "strata strat": "For matched sets or strata, use clogit('case ~ x + strata(set)', data).",
    "cluster": "Leave it out of the formula, and pass cluster= to summary(), confint() or vcov().",
    "frailty frailty.gamma frailty.gaussian Error re random gr mm us ar1": (
        f"pyglm does not fit random effects. {_FOR_GROUPS}"
    ),
    "Surv tt cens": (
        "pyglm fits no survival models: use survival in R, or lifelines. For a constant hazard, "
        "fit event ~ x + offset(log(time)) with the poisson family."
    ),
    "ridge lasso": "pyglm has no ridge or lasso penalty: use glmnet in R, or scikit-learn.",
    "Exp Mult MultHomog Inv": "pyglm fits no nonlinear terms: use gnm in R.",
    "fe absorb": "For fixed effects, use feglm(), fepois() or feols() with y ~ x | g.",
    "i": "Write factor(g), or relevel(factor(g), ref = 'a'). For a slope in each, factor(g):x.",
    "sw sw0 csw csw0 mvbind": "Fit one model at a time, and change it with update().",
    "mo": "pyglm has no monotonic effects. For an effect of each level, write factor(x).",
    "me mi": "pyglm does not model errors of measurement or missing values: use brms in R.",
    "trials": "Write the response as cbind(successes, trials - successes).",
    "weights": "Pass weights= beside the formula.",
    "exposure rate": "Write offset(log(exposure)).",
    "car::logit": "Write logit(p). It takes proportions, and does not move 0 or 1 inwards.",
    "probit": "Write qnorm(p). For a probit model, pass family=binomial('probit').",
    "cloglog": "Write log(-log(1 - p)). For the link, pass family=binomial('cloglog').",
    (
        "l L f d lag Lag lead shift diff pct_change rank order cumsum cumprod cummax cummin "
        "seq_along seq_len row_number rep jitter rolling rollmean duplicated sample np.sort np.flip"
    ): ACROSS_ROWS,
    # Other spellings of what formulas have
    "Q": "Put the name in backticks, as in `body mass`.",
    "Treatment fct_relevel": "To choose the reference level, write relevel(factor(g), ref = 'a').",
    "Sum": "For sum contrasts, write C(g, sum).",
    "Helmert": "For Helmert contrasts, write C(g, helmert).",
    "Poly": "For polynomial contrasts, write C(g, poly). For a curve, write poly(x, 2).",
    "Diff contr.sdif": "Pass the contrasts as a matrix, in C() or contrasts=.",
    "Categorical get_dummies catg dummy": "Write factor(g).",
    "center centre": "Write scale(x, scale = FALSE).",
    "standardize zscore": "Write scale(x), which divides by sd(x).",
    "std": "Write sd(x), which divides by n - 1.",
    "np.var": "Write var(x), which divides by n - 1.",
    "ln": "Write log(x).",
    "power pow square": "Write a power as I(x^2).",
    "ceil": "Write ceiling(x).",
    "absolute fabs": "Write abs(x).",
    "maximum fmax": "Write pmax(a, b).",
    "minimum fmin": "Write pmin(a, b).",
    "clip": "Write pmin(pmax(x, low), high).",
    "where if if_else fifelse case_when recode": "Write ifelse(condition, yes, no).",
    "fillna coalesce replace_na nan_to_num": "Write ifelse(is.na(x), value, x).",
    "isna isnull isnan is.nan": "Write is.na(x).",
    "isfinite": "Write is.finite(x).",
    "isin": "Write I(x %in% c(1, 2)).",
    "between": "Write I(x >= low & x <= high).",
    "astype int float str": "Convert with as.numeric(), as.integer(), as.character() or factor().",
    "qcut cut2 ntile cut_number": "Write cut(x, quantile(x, 0:4/4), include.lowest = TRUE).",
    "digitize": "Write findInterval(x, c(2, 5)).",
    "to_datetime ymd": "Write as.Date(x).",
    "year": "Write as.numeric(format(x, '%Y')).",
    "month": "Write months(x), or as.numeric(format(x, '%m')).",
    "wday weekday day_name": "Write weekdays(x).",
}
_REMEDY_FOR = {name: remedy for names, remedy in _REMEDIES.items() for name in names.split()}
_PYTHON_MODULES = ("np", "numpy", "math", "pd", "pandas", "special", "scipy.special")
_NO_TYPOS = frozenset(
    {"Gamma", "dgamma", "gamm", "dlnorm", "plnorm", "qlnorm", "qqnorm", "polr", "formatC", "grep"}
    | {"grepv", "lengths", "nzchar", "rowsum", "uniqueN", "amin", "sinc", "pmap", "meat"}
)
"""Other functions, which are one letter from a known one."""


def _is_typo(typed: str, known: str) -> bool:
    """Whether two letters are swapped, or in a longer name one is wrong, missing or extra."""
    if typed[:1] != known[:1] or any(map(str.isdigit, typed + known)):
        return False  # These tell functions apart: rnorm from pnorm, exp2 from expit.
    at = next(k for k in range(len(known) + 1) if typed[k : k + 1] != known[k : k + 1])
    a, b = typed[at:], known[at:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    return is_swap or (len(known) > 3 and (a[1:] in (b, b[1:]) or a == b[1:]))


def if_misspelled(name: str, known: Collection[str]) -> str:
    """' Did you mean ...?' where `name` is a slip of the keyboard for just one known name."""
    typed = name.lower().replace("_", ".")
    spellings = {candidate: candidate.lower().replace("_", ".") for candidate in known}
    near = [candidate for candidate, spelling in spellings.items() if spelling == typed]
    near = near or [c for c, spelling in spellings.items() if _is_typo(typed, spelling)]
    return f" Did you mean {near[0]!r}?" if len(near) == 1 else ""


def instead_of(function: str, known: Collection[str]) -> str:
    """What to do about a call of `function`, which is not among the `known` ones."""
    name = function.rpartition("::")[2]
    owner, _, method = name.rpartition(".")
    if owner in _PYTHON_MODULES:
        name = method.replace("arc", "a", 1) if method.startswith("arc") else method
    if remedy := _REMEDY_FOR.get(function) or _REMEDY_FOR.get(name):
        return remedy
    if name in known:
        return f"Did you mean {name!r}?"
    if owner and len(method) > 2 and method in _REMEDY_FOR:  # A method, such as x.shift().
        return _REMEDY_FOR[method]
    # With its package's name, a function was looked up and not mistyped.
    is_meant = name in _NO_TYPOS or "::" in function or owner in _PYTHON_MODULES
    near = "" if is_meant else if_misspelled(name, known)
    return f"{near} Compute it as a column, or pass your own function in env=.".lstrip()
