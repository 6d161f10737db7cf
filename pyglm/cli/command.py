"""One run of the command line: read, fit, answer, print."""

import contextlib
import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from pyglm.cli import console
from pyglm.cli.answers import answers, errors_asked, save_plot
from pyglm.cli.extras import require
from pyglm.cli.fitting import fit_model, request_of
from pyglm.cli.output import rendered
from pyglm.cli.predictions import Predictions
from pyglm.cli.reading import Data, Needs, Settings, load, name_of
from pyglm.errors import PyglmError, PyglmWarning
from pyglm.interface.call import Named
from pyglm.results import loading
from pyglm.storage.withholding import groups_needed

_ROW = r"the row with index (\d+)"


def run(options: Namespace) -> None:
    """Nothing is printed until all has worked, so that an error stands alone."""
    if options.plot:
        require("matplotlib", "plot", "--plot")
    if options.output and not options.output.lower().endswith(".csv"):
        require("pyarrow", "parquet", "writing Parquet files")
    with warnings.catch_warnings(record=True) as caught, _cluster(options.scheduler):
        warnings.simplefilter("always", PyglmWarning)
        fit, sections = _analyse(options)
    notes = list(dict.fromkeys(console.reworded(str(warning.message)) for warning in caught))
    is_csv = options.format == "csv"
    text = sections["predictions"].as_csv() if is_csv else rendered(fit, sections, notes, options)
    for note in notes:
        console.tell("warning", note)
    (console.show_utf8 if is_csv else console.show)(text)


def _analyse(options: Namespace) -> tuple[Any, dict[str, Any]]:
    settings = Settings(**{field.name: getattr(options, field.name) for field in fields(Settings)})
    if options.load is None:
        fit, sections = _fitted(options, settings)
        settings = settings.for_another_file()
    else:
        fit = loading.load(options.load)
        sections = answers(fit, options)
    if options.predict:
        formula = replace(fit._model.formula, groups=groups_needed(fit._model))
        needs = Needs.to_predict(formula, fit._model.spec)
        new = load(options.predict, needs, settings)
        with _rows_named(new, f"{options.predict}: "):
            predictions = Predictions(fit, new, needs, options)
        if not options.output:
            sections["predictions"] = (
                predictions if options.format == "csv" else predictions.shown()
            )
    if options.plot:
        save_plot(fit, options)
    if options.save:
        fit.save(options.save, **errors_asked(options))
    if options.output:
        predictions.write(options.output)
    return fit, sections


def _fitted(options: Namespace, settings: Settings) -> tuple[Any, dict[str, Any]]:
    request = request_of(options)
    by_row = [text for text in (options.weights, options.offset, options.subset) if text]
    syntax = request.model.kind.formula_type
    data = load(options.data, Needs(options.formula, by_row, options.cluster, syntax), settings)
    with _rows_named(data):
        fit = fit_model(request, options.formula, Named(data.frame, name_of(options.data)))
        return fit, answers(fit, options)


@contextlib.contextmanager
def _rows_named(data: Data, lead: str = "") -> Iterator[None]:
    """The library names a row by its index; the user knows it by its line in the file."""
    try:
        yield
    except PyglmError as error:
        message, place = console.described(error), data.place
        if place:
            message = console.replaced(_ROW, lambda found: place(int(found[1])), message)
        raise console.CommandError(lead + message) from None


def _cluster(address: str | None) -> contextlib.AbstractContextManager[object]:
    if address is None:
        return contextlib.nullcontext()
    require("distributed", "dask", "--scheduler")
    from distributed import Client

    try:
        return Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PyglmError(f"cannot reach a Dask scheduler at {address}: {error}") from None
