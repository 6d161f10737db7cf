"""The lines and records of a text file. It is read once and in blocks, so it may be a pipe."""

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pyglm.errors import DataError

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODING_ADVICE = "Give its encoding, as in --encoding cp1252 (Windows) or --encoding utf-16."


class Record(NamedTuple):
    """A row, which begins in `line` and may run over several."""

    line: int
    fields: list[str]
    text: str
    is_open: bool
    """Whether the lines ended inside a quote."""

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.fields))

    @property
    def next_line(self) -> int:
        return self.line + self.text.removesuffix("\n").count("\n") + 1


@contextlib.contextmanager
def opened(source: str, encoding: str) -> Iterator[TextIO]:
    """A file or standard input as text. Meanwhile `csv` takes cells of any length."""
    opener = COMPRESSED.get(Path(source).suffix.lower(), open)
    with contextlib.nullcontext(sys.stdin.buffer) if source == "-" else opener(source, "rb") as raw:
        stream, limit = io.TextIOWrapper(raw, encoding), csv.field_size_limit(2**31 - 1)
        try:
            yield stream
        except UnicodeError:
            raise DataError(f"the file is not {encoding} text. {_ENCODING_ADVICE}") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise DataError(f"the file is damaged, or not what its name says: {error}.") from None
        finally:
            csv.field_size_limit(limit)
            stream.detach()  # Or it would close standard input.


def refuse_nul(text: str, first: int) -> None:
    """pandas would silently end the cell there."""
    if (found := text.find("\0")) >= 0:
        line = first + text.count("\n", 0, found)
        raise DataError(
            f"line {line} has the control character NUL. Remove it, unless the file is in another "
            f"encoding. {_ENCODING_ADVICE}"
        )


def records(lines: Iterable[str], first: int, sep: str) -> Iterator[Record]:
    """Takes no more lines than the records asked for."""
    taken: list[str] = []
    has_ended = False

    def feed() -> Iterator[str]:
        nonlocal has_ended
        for line in lines:
            taken.append(line)
            yield line.rstrip(" \n") + "\n" if sep == " " else line
        has_ended = True

    for fields in csv.reader(feed(), delimiter=sep, skipinitialspace=True):
        text = "".join(taken)
        refuse_nul(text, first)
        yield Record(first, fields, text, has_ended)
        first += len(taken)
        taken.clear()


def are_regular(lines: list[str], sep: str, width: int) -> bool:
    """Whether each line is plainly one row of this width, which is far quicker than parsing it."""
    text, mark = "".join(lines).encode(), sep.encode()
    if b"\0" in text or not all(map(str.strip, lines, repeat(f'{sep}" \t\n\xa0'))):
        return False
    if sep == " " and b"  " in b" " + text.replace(b"\n", b" "):
        return False
    others = bytes(range(256)).translate(None, mark + b'"\n')
    expected = (mark * (width - 1) + b"\n") * len(lines)

    def matches(text: bytes) -> bool:
        return text.translate(None, others).replace(b'""', b"") == expected

    quoted_cell = rb'"(?<![^%s\n]")[^"\n]*(?:""[^"\n]*)*"' % re.escape(mark)
    return matches(text) or matches(re.sub(quoted_cell, b"", text))
