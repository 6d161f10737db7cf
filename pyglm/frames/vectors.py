"""The values that R expressions take, and the conversions between their kinds."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyglm.arrays import Bools, Floats, Ints, lowest
from pyglm.errors import DataError
from pyglm.rformat import as_character

Kind: TypeAlias = Literal["number", "logical", "text", "factor"]
DAY = 86_400.0
LONG = 10**15
"""Whole numbers from here on, such as IDs, have more digits than R prints or a float must keep."""
_FEW = 1_000
"""Fewer values than this are quicker to sort than to hash."""
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


class Contrast(NamedTuple):
    """A request for contrasts: one of R's by name, or a matrix with a row for each level."""

    name: str = ""
    base: int = 1
    how_many: int | None = None
    matrix: Floats | None = None
    columns: tuple[str, ...] = ()


class Basis(Protocol):
    """Makes several columns of one."""

    width: int

    def __call__(self, x: Floats, /) -> Floats: ...


class Vector(NamedTuple):
    """Numbers and logicals are stored as numbers, NaN where missing; a matrix has two axes.

    Long whole numbers stay integers, as Python objects where no NumPy type can hold them all.
    Compute with `floats`. Text and factors are stored as codes into `levels`, -1 where missing.
    """

    kind: Kind
    data: NDArray[Any]
    levels: tuple[str, ...] = ()
    ordered: bool = False
    per_row: bool = False
    """Whether it follows the rows of the data, unlike a constant such as c(1, 2)."""
    columns: tuple[str, ...] = ()
    seconds: float = 0.0
    """For dates and times, the seconds in one unit: a day for dates, and 1 for times."""
    contrast: Contrast | None = None
    zone: str = ""
    """For times, the name of their time zone, if they have one."""
    span: float = 0.0
    """For durations, the seconds in one unit."""
    precision: str = "float64"
    """The type of float that the numbers were stored in, which decides when two are equal."""
    basis: Basis | None = None
    """If given, the vector is packed: it stands for the matrix that this makes of `data`."""

    def unpacked(self) -> "Vector":
        return self._replace(data=self.basis(self.data), basis=None) if self.basis else self

    @property
    def is_coded(self) -> bool:
        return self.kind in ("text", "factor")

    @property
    def floats(self) -> Floats:
        return self.data.astype(np.float64, copy=False)

    @property
    def has_long_integers(self) -> bool:
        if self.data.dtype.kind not in "iu":
            return self.data.dtype.kind == "O"
        return self.data.itemsize == 8 and bool(np.count_nonzero(np.abs(self.data) >= LONG))

    def like(self, other: "Vector") -> "Vector":
        """These numbers as the same quantity as `other`: dates, times, durations or float32s."""
        return self._replace(
            seconds=other.seconds, zone=other.zone, span=other.span, precision=other.precision
        )

    def rounded(self, values: Floats) -> Floats:
        """`values` at this vector's precision, so that a float32 0.3 equals the number 0.3."""
        if self.precision == "float64":
            return values
        with np.errstate(over="ignore"):
            short = values.astype(self.precision)
        return np.where(np.isinf(short), values, short)

    def missing(self) -> Bools:
        absent: Bools = self.data < 0 if self.is_coded else self.data != self.data
        return absent if absent.ndim == 1 else np.asarray(absent.any(axis=1))

    def is_clean(self) -> bool:
        """A quick test that no value is missing or infinite."""
        if self.is_coded:
            return lowest(self.data) >= 0
        return self.data.dtype.kind not in "fO" or math.isfinite(np.add.reduce(self.data, None))

    def by_level(self, values: ArrayLike, missing: float = math.nan) -> NDArray[Any]:
        """For each row, the entry of `values` that belongs to its level."""
        return np.append(values, missing).astype(type(missing)).take(self.data)


def number(values: ArrayLike) -> Vector:
    is_long = isinstance(values, int) and abs(values) >= LONG
    return Vector("number", np.array([values], object) if is_long else np.atleast_1d(values))


def logical(values: ArrayLike, missing: Bools | None = None) -> Vector:
    data = np.atleast_1d(np.asarray(values, dtype=float))
    return Vector("logical", data if missing is None else np.where(missing, np.nan, data))


def text(values: Sequence[str]) -> Vector:
    return relabelled(Vector("text", np.arange(len(values))), values)


def relabelled(vector: Vector, labels: Sequence[str]) -> Vector:
    """`vector` with a new label for each level. Levels that get the same label merge."""
    distinct = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    if len(distinct) == len(labels):
        return vector._replace(levels=tuple(labels))
    codes = vector.by_level([distinct[label] for label in labels], -1)
    return vector._replace(data=codes, levels=tuple(distinct))


def label_of(value: object) -> str:
    """R's `as.character` of a Python value."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, np.float32 | np.float16) and not (value.is_integer() and value < LONG):
        value = float(str(value))  # NumPy prints the shortest decimal that gives the same float.
    if isinstance(value, float | np.floating):
        if abs(exact := float(value)) < 1e5 and exact.is_integer():
            return str(int(exact))
        # R keeps 15 digits, which would merge the 16-digit whole numbers that serve as IDs.
        label = as_character(exact)
        return f"{exact:.0f}" if 1e15 < abs(exact) < 2**53 and float(label) != exact else label
    return str(value).removesuffix(" 00:00:00")


def code_type(levels: int) -> np.dtype[Any]:
    """The smallest type that holds the codes of so many levels."""
    return np.min_scalar_type(-levels - 1)


def narrow(codes: Ints, levels: int) -> Ints:
    """Codes in the smallest type that holds them."""
    return codes.astype(code_type(levels), copy=False)


def with_all_digits(vector: Vector) -> Vector:
    """Long integers as Python objects, which NumPy can join with floats without rounding them."""
    return vector._replace(data=vector.data.astype(object)) if vector.has_long_integers else vector


def distinct_values(vector: Vector) -> NDArray[Any]:
    """The distinct numbers of a vector, sorted and without NaN."""
    data = vector.data.ravel()
    if data.dtype.kind == "O":  # Objects cannot be sorted with NaN among them.
        data = data[data == data]
    values = data.copy() if data.size < _FEW else pd.unique(data)
    values.sort()
    is_new = values == values
    is_new[1:] &= values[1:] != values[:-1]
    values = np.asarray(values[is_new])
    is_long = data.dtype.kind != "f" and data.size and (values[-1] >= LONG or values[0] <= -LONG)
    return values.astype(object) if is_long else values  # Objects join floats without rounding.


def distinct_numbers(vector: Vector) -> tuple[Ints, NDArray[Any]]:
    """Codes into the distinct values of a vector of numbers or logicals."""
    data = vector.data.ravel()
    if data.size < _FEW and vector.is_clean():
        values = distinct_values(vector)
        return values.searchsorted(data), values
    return pd.factorize(data)


def refuse_lost_digits(values: NDArray[Any]) -> None:
    """Floats that look like long IDs cannot name groups: different IDs may have become equal."""
    if values.dtype.kind == "f":
        for value in pd.unique(values[np.abs(values) >= 2.0**53]).tolist():
            if float(f"{value:.15g}") != value:
                raise DataError(
                    f"{value:.0f} is stored as a float, which has too few digits to tell such IDs "
                    "apart. pandas makes floats of integers when one is missing: read the column "
                    'with dtype "Int64" or "str", and do no arithmetic on it.'
                )


def group_keys(vector: Vector) -> NDArray[np.uint64]:
    """A key for each value, which is the same however a part of the data stores that value."""
    if vector.is_coded:
        return np.take(pd.util.hash_array(np.array(vector.levels, dtype=object)), vector.data)
    refuse_lost_digits(vector.data)
    values = vector.rounded(vector.floats)
    keys = (values + 0.0).view(np.uint64)
    if (is_long := (np.abs(values) >= 2.0**53) & np.isfinite(values)).any():
        long = vector.data[is_long]
        long = long if long.dtype.kind in "iu" else np.array([*map(int, long)], object)
        keys[is_long] = long % (2**61 - 1)  # A prime, and below the bits of any ordinary float.
    return keys


def moments(vector: Vector, values: NDArray[Any]) -> pd.DatetimeIndex:
    """`values`, which are in the units of a vector of dates or times, as timestamps in UTC."""
    seconds = values * vector.seconds
    if not ((seconds > -6.2e10) & (seconds < 2.534023008e11)).all():
        raise DataError("a date lies outside the years 1 to 9999. Check its units.")
    return pd.DatetimeIndex(np.rint(seconds * 1e6).astype("M8[us]"))


def labels_of_numbers(vector: Vector, values: NDArray[Any]) -> list[str]:
    if vector.seconds:
        return [label_of(time) for time in moments(vector, values)]
    if vector.precision != "float64":
        return [label_of(value) for value in values.astype(vector.precision)]
    refuse_lost_digits(values)
    return [label_of(bool(v) if vector.kind == "logical" else v) for v in values.tolist()]


def as_text(vector: Vector) -> Vector:
    if vector.is_coded:
        return Vector("text", vector.data, vector.levels, per_row=vector.per_row)
    codes, values = distinct_numbers(vector)
    coded = Vector("text", codes, per_row=vector.per_row)
    return relabelled(coded, labels_of_numbers(vector, values))


def parsed(label: str) -> float:
    """The number that a label spells, or NaN."""
    try:
        return math.nan if "_" in label or not label.isascii() else float(label)
    except ValueError:
        return math.nan


def positions_in(labels: Sequence[str], levels: Sequence[str], by_value: bool = False) -> Ints:
    """Where each label is among `levels`, or -1. With `by_value`, "2" also matches "2.0"."""
    places = {level: place for place, level in enumerate(levels)}
    found = [places.get(label, -1) for label in labels]
    if by_value and -1 in found:
        spellings = {"TRUE": 1.0, "FALSE": 0.0, "True": 1.0, "False": 0.0}
        values = {spellings.get(k, parsed(k)): v for k, v in places.items() if len(k) < 16}
        values = {value: place for value, place in values.items() if not math.isnan(value)}
        found = [
            place if place >= 0 else values.get(spellings.get(label, parsed(label)), -1)
            for label, place in zip(labels, found, strict=True)
        ]
    return np.array(found, dtype=np.intp)


def on_levels(vector: Vector, levels: Sequence[str], *, extend: bool) -> Vector:
    """`vector` as a factor with `levels`. Other values become missing, or further levels."""
    coded = as_text(vector)
    if coded.levels == levels:
        return coded._replace(kind="factor")
    places = positions_in(coded.levels, levels, by_value=extend or not vector.is_coded)
    if extend and -1 in places:
        unseen = np.flatnonzero(places < 0)
        places[unseen] = len(levels) + np.arange(len(unseen))
        levels = (*levels, *(coded.levels[code] for code in unseen))
    codes = narrow(np.array([*places.tolist(), -1]), len(levels)).take(coded.data)
    return Vector("factor", codes, tuple(levels), per_row=vector.per_row)


def used_levels(vector: Vector, rows: Bools | None = None) -> list[str]:
    seen = np.zeros(len(vector.levels) + 1, bool)
    for part in (slice(4096), slice(4096, None)):
        seen[vector.data[part] if rows is None else vector.data[part][rows[part]]] = True
        if len(vector.data) <= 4096 or seen[:-1].all():
            break
    return list(itertools.compress(vector.levels, seen.tolist()))


def to_python(vector: Vector) -> Any:
    """The value as the user's own functions get it: a copy, and a scalar if it is one."""
    values: Any = vector.floats.copy()
    if vector.is_coded:
        values = pd.Categorical.from_codes(vector.data, pd.Index(vector.levels), vector.ordered)
        values = np.asarray(values, dtype=object) if vector.kind == "text" else values.copy()
    elif vector.kind == "logical" and vector.is_clean():
        values = values.astype(bool)
    if vector.per_row or len(values) != 1:
        return values
    scalar = values.tolist()[0]
    return int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar
