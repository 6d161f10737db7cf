"""Finds each of R's outputs in a paste and compares it with a fit."""

import re
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

from pyglm.blocks.source import quietly
from pyglm.errors import PyglmError, PyglmWarning, listing, warn
from pyglm.inference.sandwich import Vcov
from pyglm.testing import deviance_tables, estimates, own_form, predictions, totals
from pyglm.testing.commands import Unchecked
from pyglm.testing.paste import Paste, has_number
from pyglm.testing.printed import Comparison
from pyglm.testing.subject import Subject

Reader: TypeAlias = Callable[[Paste, Subject], list[Comparison]]

_BY_START: dict[str, Reader] = {
    "Call:": totals.call,
    own_form.RESIDUALS: own_form.residuals,
    "[zt] test of coefficients:": estimates.coeftest,
    "Coefficients:": estimates.coefficients,
    "No [Cc]oefficients$": estimates.no_coefficients,
    r"Std\. Errors:": estimates.standard_errors,
    "Value/SE .Wald": estimates.wald_ratios,
    "Likelihood ratio tests of": deviance_tables.likelihood_ratios,
    "Correlation of Coefficients:": estimates.correlations,
    r"\(Dispersion parameter": totals.dispersion,
    "Null Deviance:": totals.short_totals,
    "Model: .*, link: ": totals.family_and_link,
    r"\(\S+ observations? deleted": totals.deleted,
    r".log Lik\.. ": totals.log_likelihood,
    "Standard-errors: |VCOV type: ": totals.kind_of_errors,
}
# Lines that hold a number but state no result: the legend, progress, code and formulas.
_REMARK = re.compile(
    r"0 \S+ 0\.001|.*0\.1 \W+ 1$|Response:|Levels:|(?:iter|initial|final|# weights:) "
    r"|[\w.:]+\(.*\)$|.*(?:~|<-| [-+] )"
)
# The fit prints lines like these, but the steps of pscl's search are not pyglm's.
_NO_RESULT = re.compile("Number of iterations in |Signif")
_SHORTFALL_ADVICE = (
    "R's search can stop far from the maximum, and misjudge the errors, when predictors differ "
    "much in size: scale() them and set reltol = 1e-14, maxit = 1000"
)


def _reader(paste: Paste, subject: Subject) -> Reader | None:
    line = paste.peek()
    if subject.fits and predictions.starts(paste):
        return predictions.predictions
    for start, reader in _BY_START.items():
        if re.match(start, line):
            return reader
    if line.startswith("[1] ") and totals.asked_for(paste):
        return totals.single_number
    if estimates.tests_header(line):
        return estimates.tests
    if estimates.intervals_header(line):
        return estimates.intervals
    if deviance_tables.starts_table(line):
        return deviance_tables.table
    if not subject.fits or not line or _NO_RESULT.match(line):
        return None
    if estimates.starts_part(line, subject.fit):
        return estimates.one_part
    if own_form.starts_table(paste, subject.fit):
        return own_form.table
    if estimates.starts_with_names(paste, subject):
        return estimates.untitled
    if own_form.starts_section(line, subject.fit):
        return own_form.section
    return own_form.sentence if own_form.starts_sentence(line, subject.fit) else None


@quietly
def _read(paste: Paste, subject: Subject) -> tuple[list[Comparison], list[str], list[str]]:
    """The comparisons, the lines of numbers from no known output, and what other outputs need."""
    found: list[Comparison] = []
    skipped: list[str] = []
    needed: list[str] = []
    while paste:
        try:
            if reader := _reader(paste, subject):
                found += reader(paste, subject)
                if reader is not totals.family_and_link:
                    paste.preamble = ""
                continue
            line = paste.peek()
            if has_number(line) and not (_REMARK.match(line) or _NO_RESULT.match(line)):
                skipped.append(line)
            paste.pass_over()
            if not line:
                subject.heed(paste.command)
        except Unchecked as reason:
            needed += [str(reason)] * bool(paste.peek())
            while paste.peek():
                paste.take()
    return found, skipped, needed


def assert_matches_r(
    fit: object, text: str, *, newdata: Any = None, vcov: Vcov = None, cluster: Any = None
) -> None:
    """Check every number in `text`, pasted from R's console, to the digits that R printed.

    `text` holds any of: a summary, a printed fit, `anova`, `drop1`, `add1`, `car::Anova`, `coef`,
    `coef(summary())`, `coeftest`, `vcov`, `logLik`, `confint` and, under their commands, `predict`
    or a number such as `AIC`. For an `anova` between models, `fit` is a list of the fits or
    pyglm's own table. `newdata`, `vcov` and `cluster` stand for R's where the text does not spell
    them out. The AssertionError lists every mismatch. Text with nothing to compare, or with an
    output that cannot be read, raises a PyglmError.

    >>> assert_matches_r(fit, '''
    ... > coef(fit)
    ... (Intercept)         age
    ...  0.38458192 -0.05115294
    ... ''')
    >>> assert_matches_r(fit, "AIC: 235.93")
    Traceback (most recent call last):
    AssertionError: pyglm and R differ in 1 of 1 comparisons:
      AIC: R has 235.93, pyglm has 235.912
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    subject = Subject(fit, {"vcov": vcov, "cluster": cluster}, newdata)
    if not isinstance(text, str):
        raise PyglmError(f"text must be R's output as a str, not a {type(text).__name__}.")
    # The fit has given its own warnings, and R's choice of test is not the caller's.
    with warnings.catch_warnings(action="ignore", category=PyglmWarning):
        found, skipped, needed = _read(Paste(text), subject)
    found = list(dict.fromkeys(found))
    if mismatches := [f"\n  {each}" for each in found if not each.agrees]:
        count = f"{len(mismatches)} of {len(found)} comparisons"
        if subject.shortfall > 1e-4:
            count += f" ({_SHORTFALL_ADVICE})"
        raise AssertionError(f"pyglm and R differ in {count}:{''.join(mismatches)}")
    if all(each.name in ("family", "link") for each in found):
        advice = "; ".join(needed) or (
            "paste R's output of summary(fit), print(fit), anova(fit), coef(fit) or confint(fit), "
            "with its headings and line breaks"
        )
        raise PyglmError(f"the text has nothing to compare: {advice}.")
    if needed:
        warn(f"some outputs were not compared: {'; '.join(needed)}.")
    if skipped:
        lines = listing([repr(line) for line in skipped], 3)
        warn(f"these lines belong to no output that pyglm knows, and were not compared: {lines}.")
