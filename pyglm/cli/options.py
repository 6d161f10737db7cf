"""The options. Nothing here imports NumPy or pandas, so that `--help` answers at once."""

import argparse
import contextlib
import math
import os
import time
from collections.abc import Sequence
from typing import NoReturn

from pyglm import __version__
from pyglm.cli.console import UsageError, flag_of
from pyglm.errors import PyglmError, one_of, suggestion

FAMILIES = (
    *("gaussian", "binomial", "poisson", "Gamma", "inverse_gaussian", "quasibinomial"),
    *("quasipoisson", "quasi", "tweedie", "negative_binomial", "multinomial"),
)
FORMATS = ("text", "markdown", "latex", "html", "json")
_WRITTEN = {
    "plot": (".png", ".pdf", ".svg", ".jpg", ".jpeg"),
    "output": (".csv", ".parquet"),
    "save": (),
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_EXAMPLES = """examples:
  pyglm "low ~ age" birthwt --family binomial
  pyglm "low ~ age + smoke" births.csv --family binomial --odds-ratios
  pyglm "Claims ~ Age" Insurance --family poisson --offset "log(Holders)"
  pyglm "Sat ~ Infl" housing --model polr --weights Freq --method probit
  pyglm "art ~ fem | ment" bioChemists --model zeroinfl --dist negbin
  pyglm "low ~ age" birthwt --family binomial --save low.pyglm
  pyglm --load low.pyglm --predict mothers.csv --format csv
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}{'.' * (message[-1] not in '.?')} See pyglm --help.")


def _family(text: str) -> str:
    by_folded = {name.casefold(): name for name in FAMILIES}
    folded = text.casefold().translate(str.maketrans(".- ", "___"))
    try:
        return one_of("the family", by_folded.get(folded, text), FAMILIES)
    except PyglmError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _vcov(text: str) -> str:
    return text.upper() if text.upper().startswith("HC") else text.lower()


def _value(text: str) -> object:
    """A number or a logical value if it reads as one."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"expected a count such as 2, not {text!r}")
    return int(text)


def _separator(text: str) -> str:
    sep = _SEPARATOR_NAMES.get(text, text)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return sep


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{text!r} is not known; try cp1252 or utf-16") from None
    return text


def _date_format(text: str) -> str:
    try:
        time.strptime(time.strftime(text), text)
        is_format = "%" in text
    except Exception:  # Besides ValueError, a repeated code gives the error of `re`.
        is_format = False
    if not is_format:
        raise argparse.ArgumentTypeError(f"expected codes as in %d/%m/%Y, not {text!r}")
    return text


def _add_model(parser: _Parser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--model", metavar="NAME", help="glm (default), lm, polr, ...; see --list-models")
    add("--family", type=_family, help=f"{', '.join(FAMILIES)}; by default the first")
    add("--link", help="logit, probit, cloglog, log, identity, inverse, sqrt, ...")
    add("--variance", help="of quasi: constant, mu(1-mu), mu, or a power such as mu^1.5")
    add("--theta", type=float, help="of negative_binomial; estimated if not given")
    add("--var-power", type=float, metavar="P", help="of tweedie: the variance is mu^P")
    add("--link-power", type=float, metavar="Q", help="of tweedie: 0 is the log link")
    add("--method", help="of glm: firth stays finite under separation; of polr: probit, ...")
    add("--dist", help="of zeroinfl and hurdle: poisson, negbin or geometric")
    add("--weights", metavar="EXPR", help="a column, or an R expression over the columns")
    add("--offset", metavar="EXPR", help='as in "log(time)"')
    add("--subset", metavar="EXPR", help='the rows to use, as in "age > 17"')
    add("--maxit", type=_count, metavar="N", help="the most iterations")
    add("--vcov", type=_vcov, metavar="TYPE", help="robust errors: HC0 to HC4")
    add("--cluster", metavar="EXPR", help="errors clustered by a column, by a:b, or two ways: a+b")
    add("--scheduler", metavar="ADDRESS", help="the Dask cluster on which to fit a folder")


def _add_output(parser: _Parser) -> None:
    add = parser.add_argument_group("what to show after the summary").add_argument
    add("--confint", action="store_true", help="confidence intervals")
    add("--odds-ratios", action="store_true", help="odds ratios, for the logit link")
    add("--rate-ratios", action="store_true", help="rate ratios, for the log link")
    add("--anova", action="store_true", help="the sequential analysis of deviance")
    add("--level", type=float, default=0.95, help="of every interval (default: 0.95)")
    add(
        "--plot",
        metavar="FILE",
        help="save diagnostics, or else the estimates, as .png, .pdf or .svg",
    )
    add("--curve", metavar="COLUMN", help="have --plot draw the fitted curve along this column")
    add(
        "--format",
        choices=(*FORMATS, "csv"),
        default="text",
        help="default: text; csv has the predictions only",
    )


def _add_serving(parser: _Parser) -> None:
    add = parser.add_argument_group("keeping a model, and predicting").add_argument
    add("--save", metavar="FILE", help="keep the model, without its rows")
    add("--load", metavar="FILE", help="a saved model, in place of FORMULA and DATA")
    add("--predict", metavar="FILE", help="predictions for the rows of another file")
    add(
        "--new-levels", choices=("error", "na", "reference"), help="for a level that was not fitted"
    )
    add("--output", metavar="FILE", help="write the predictions to a .csv or .parquet file")


def _add_reading(parser: _Parser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--sep", type=_separator, metavar="CHAR", help="the separator, or tab, or space")
    add("--decimal", choices=[".", ","], metavar="CHAR", help=". or , (the other marks thousands)")
    add("--skip", type=_count, metavar="N", help="lines above the header")
    add("--skip-footer", type=_count, metavar="N", help="rows below the data, empty ones aside")
    add("--fill", action="store_true", help="rows differ only in empty cells at the end")
    add("--na", action="append", default=[], metavar="TEXT", help="also missing; may be repeated")
    add("--date-format", type=_date_format, metavar="CODES", help="as in %%d/%%m/%%Y")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--sheet", metavar="NAME", help="an Excel sheet's name, or its number from 1")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pyglm",
        usage="pyglm FORMULA DATA [options]\n       pyglm --load FILE [options]",
        description="Fit a regression model and print R's summary of it.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("formula", nargs="?", metavar="FORMULA", help='an R formula in quotes, as in "y ~ x + z"')
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help="a CSV, TSV, Excel, Parquet, Stata or .rds file, a folder of Parquet files, "
        "- for standard input, or a bundled data set",
    )
    add("--list-models", action="store_true", help="list the models and their own options")
    add("--list-datasets", action="store_true", help="list the bundled data sets")
    add("--describe", metavar="NAME", help="show the columns and source of one")
    add("--version", action="version", version=f"pyglm {__version__}")
    _add_model(parser)
    _add_output(parser)
    _add_serving(parser)
    _add_reading(parser)
    return parser


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    options, extra = parser.parse_known_intermixed_args(arguments)
    own = []
    if extra and options.model:  # Only the model knows its options, and it is slow to import.
        from pyglm.cli.fitting import own_arguments

        own = [name for name in own_arguments(options.model) if name not in options]
        for name in own:
            parser.add_argument(flag_of(name), type=_value)
        options, extra = parser.parse_known_intermixed_args(arguments)
    if extra:
        parser.error(_about_extra(extra, options))
    options.own = own
    is_fit = not (options.list_datasets or options.list_models or options.describe)
    if is_fit and (
        problem := _source_problem(options) or _conflict(options) or _file_problem(options)
    ):
        parser.error(problem)
    return options


def _about_extra(extra: Sequence[str], options: argparse.Namespace) -> str:
    if unknown := next((word for word in extra if word.startswith("--")), None):
        return f"there is no option {unknown}.{suggestion(unknown, map(flag_of, vars(options)))}"
    return f"unexpected {extra[0]!r}. Put quotes around the formula and any name with spaces"


def _source_problem(options: argparse.Namespace) -> str | None:
    """A model is either fitted or loaded."""
    if options.load is None:
        if options.data is None:
            return 'give a formula and data, as in: pyglm "low ~ age" birthwt --family binomial'
        is_swapped = "~" in options.data and "~" not in options.formula
        return "the formula comes first, then the data" if is_swapped else None
    if options.formula is not None:
        return "--load takes the place of FORMULA and DATA. Give the new rows with --predict"
    of_a_fit = _Parser(add_help=False)
    _add_model(of_a_fit)
    given = [name for name in vars(of_a_fit.parse_args([])) if getattr(options, name) is not None]
    return f"{flag_of(given[0])} belongs to the fit, and cannot go with --load" if given else None


def _conflict(options: argparse.Namespace) -> str | None:
    is_csv = options.format == "csv"
    problems = {
        "--new-levels, --output and --format csv need --predict FILE": not options.predict
        and (is_csv or options.new_levels or options.output),
        "--format csv prints the predictions alone: for more, give --output instead": is_csv
        and any(
            getattr(options, name)
            for name in ("output", "confint", "odds_ratios", "rate_ratios", "anova")
        ),
        "--theta must be above 0": options.theta is not None and not 0 < options.theta < math.inf,
        "--level must be between 0 and 1, as in 0.95": not 0 < options.level < 1,
        "--curve needs --plot FILE": options.curve and not options.plot,
        "only one of DATA and --predict can be standard input": options.data
        == options.predict
        == "-",
        "--predict takes one file, not a folder": options.predict
        and os.path.isdir(options.predict),
        "--scheduler needs a folder of Parquet files as DATA": (
            options.scheduler and not os.path.isdir(options.data)
        ),
    }
    return next((message for message, applies in problems.items() if applies), None)


def _file_problem(options: argparse.Namespace) -> str | None:
    """Of the files to write, found before any work is done."""
    taken = {path: "input" for path in (options.data, options.predict, options.load) if path}
    for name, suffixes in _WRITTEN.items():
        if (path := getattr(options, name)) is None:
            continue
        for other, role in taken.items():
            if _is_same_file(path, other):
                return f"--{name} would overwrite the {role} {path}"
        if suffixes and os.path.splitext(path)[1].lower() not in suffixes:
            return f"--{name} takes a file name that ends in {', '.join(suffixes)}, not {path!r}"
        if not os.path.isdir(folder := os.path.dirname(path) or "."):
            return f"there is no folder {folder!r} for --{name}"
        taken[path] = "output"
    return None


def _is_same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
