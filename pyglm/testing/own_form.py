"""R's text beside the fit's own printed form, number by number.

A model prints as its R function does, so one reader serves both texts, and no model needs its own.
"""

import re
from functools import partial

from pyglm.errors import PyglmError
from pyglm.rformat import zap_small
from pyglm.testing.paste import Paste, numbers_in, split_names
from pyglm.testing.printed import (
    NUMBER,
    Comparison,
    Expected,
    absent,
    number,
    scientific_digits,
    unit_of,
    words,
)
from pyglm.testing.subject import Fit, Subject

_NUMBER = re.compile(rf" ?(?<![\w.])({NUMBER})(?![\w.]) ?")
_SPACED_COLUMN = r"Std\. Error|\w value|\w+ \.\d+"
RESIDUALS = r"(?:\w+ )?[Rr]esiduals:$"


def _unrounded(text: str, fit: Fit) -> list[Expected]:
    """The fit's numbers that print as this text."""
    return [known for known in fit.numbers if number("", text, known.value).agrees]


def _compared(name: str, theirs: str, ours: str, fit: Fit) -> Comparison:
    """R may show other digits, so our number is taken unrounded wherever the fit has it."""
    if theirs == ours or (theirs + ours).replace("-", "").isdigit():
        return words(name, theirs, ours)
    readings = [number(name, theirs, known) for known in _unrounded(ours, fit)]
    if not readings:
        value = float(ours.lstrip("< ").replace("NA", "nan"))
        if "<" in ours:
            return words(name, *(text.replace(" ", "") for text in (theirs, ours)))
        rounding = unit_of(ours) / 2 if unit_of(ours) != unit_of(theirs) else 0
        readings = [number(name, theirs, Expected(value, slack=rounding + fit.slack(value)))]
    return max(readings, key=lambda reading: reading.agrees)


def _lead(line: str) -> str:
    return _NUMBER.split(line)[0]


def starts_sentence(line: str, fit: Fit) -> bool:
    """Whether the fit prints a line that begins with the same label."""
    lead = _lead(line)
    label = lead if lead else " ".join(line.split()[:3])
    is_labelled = label.endswith((":", "=")) and lead != line
    return is_labelled and any(fit.printed.places(lambda own: own.startswith(label)))


def sentence(paste: Paste, subject: Subject) -> list[Comparison]:
    """A line of words and numbers, such as "Residual standard error: 2.5 on 28 degrees of ..."."""
    fit, pieces = subject.fit, _NUMBER.split(paste.peek())
    phrases = pieces[::2]
    alike = [
        own.peek() for own in fit.printed.places(lambda line: _NUMBER.split(line)[::2] == phrases)
    ]
    if not alike:
        raise paste.unreadable()
    paste.take()
    ours = _NUMBER.split(max(alike, key=len))  # The longest has the most digits.
    return [
        _compared(_name(phrases, k), theirs, own, fit)
        for k, (theirs, own) in enumerate(zip(pieces[1::2], ours[1::2], strict=True))
    ]


def _name(phrases: list[str], position: int) -> str:
    """A number's own label or, if it has none, the line's label and the words that follow it."""
    before, after = (phrase.strip(" ,:=()") for phrase in phrases[position : position + 2])
    if not phrases[position].endswith((":", "=")):
        before = f"{phrases[0].strip(' :=(')} ({after or before})"
    return before[0].lower() + before[1:] if before[1:2].islower() else before


def _columns(line: str) -> list[str]:
    return split_names(line, re.findall(_SPACED_COLUMN, line))


def _header(fit: Fit, line: str) -> list[str]:
    """The names of the columns, if the fit prints them all above some table."""
    known = {column for own in fit.printed.headers() for column in _columns(own)}
    return columns if known.issuperset(columns := _columns(line)) else []


def _cells(paste: Paste, fit: Fit) -> dict[str, str]:
    """Of a named vector or a table."""
    if numbers_in(paste.peek(1)):
        return dict(paste.vector(fit.parameters))
    return {
        f"{column} of {row}": text
        for part in paste.table(partial(_header, fit), ())
        for k, column in enumerate(part.columns)
        for row, text in part.column(k)
    }


def _aligned(paste: Paste, fit: Fit, places: list[Paste], title: str = "") -> list[Comparison]:
    theirs, candidates = _cells(paste, fit), [dict[str, str]()]
    for place in places:
        try:
            candidates.append(_cells(place, fit))
        except PyglmError:
            continue
    ours = min(candidates, key=lambda cells: len(cells.keys() ^ theirs.keys()) + (not cells))
    found = [
        _compared(name + title, text, ours[name], fit)
        if name in ours
        else absent(name + title, "pyglm")
        for name, text in theirs.items()
    ]
    return found + [absent(name + title, "R") for name in ours if name not in theirs]


def _titled(line: str, fit: Fit) -> list[Paste]:
    """Where the fit prints this title, perhaps with other words in brackets."""
    title = line.partition(" (")[0]
    return list(
        fit.printed.places(lambda own: own.endswith(":") and own.partition(" (")[0] == title)
    )


def starts_section(line: str, fit: Fit) -> bool:
    return line.endswith(":") and bool(_titled(line, fit))


def section(paste: Paste, subject: Subject) -> list[Comparison]:
    """A title over a vector or a table, such as the cut points of an ordinal model."""
    title = paste.take()
    places = _titled(title, subject.fit)
    titles = [words("title", title, place.take()) for place in places]
    label = title.partition(" (")[0].rstrip(":")
    return titles + _aligned(paste, subject.fit, places, f" under {label}")


def starts_table(paste: Paste, fit: Fit) -> bool:
    """One of the fit's own with no title, whose columns are not its coefficients."""
    line, names = paste.peek(), {*fit.names, *fit.parameters}
    is_own = _header(fit, line) and not names.issuperset(split_names(line, names))
    return bool(is_own and re.search(r"\d", paste.peek(1)))


def table(paste: Paste, subject: Subject) -> list[Comparison]:
    first = _columns(paste.peek())[:1]
    places = list(subject.fit.printed.places(lambda own: _columns(own)[:1] == first))
    return _aligned(paste, subject.fit, places)


def _residuals(paste: Paste) -> list[str]:
    paste.take()
    return [paste.take().split()[1]] if paste.peek().startswith("ALL ") else paste.values()


def residuals(paste: Paste, subject: Subject) -> list[Comparison]:
    """Matched by position, since R's row names need not be the frame's index."""
    fit, name = subject.fit, paste.peek().lower().removesuffix("s:")
    place = next(fit.printed.places(re.compile(RESIDUALS).match), None)
    theirs, ours = _residuals(paste), _residuals(place) if place else []
    if len(theirs) != len(ours):
        return [words(f"{name}s shown", str(len(theirs)), str(len(ours)))]
    names = ["Min", "1Q", "Median", "3Q", "Max"] if len(ours) == 5 else range(1, len(ours) + 1)
    # R rounds them all to some digits of the largest, and in scientific notation pads with zeros.
    values = [float(text) for text in ours]
    for digits in scientific_digits(theirs, 4):
        pairs = zip(theirs, zap_small(values, digits + 1), strict=True)
        if all(number("", *pair).agrees for pair in pairs):
            ours = theirs
    return [
        _compared(f"{name} {label}", text, own, fit)
        for label, text, own in zip(names, theirs, ours, strict=True)
    ]
