"""Text from R's console, read line by line as vectors and tables."""

import copy
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from pyglm.errors import PyglmError
from pyglm.testing.printed import NUMBER, squeezed

_KNITTED = re.compile(r"\s*(?:##|#>)(?: |$)")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[ {.]*(\w*)")
_CODE = re.compile(r".* <- |[\w.:]+\(.*[),\]]$")
_PROMPT = re.compile(r"R?>(?= ?[^\W\d]| [(#.`?]|$)")
_QUOTED = re.compile(r"""(["`])(?:\\.|.)*?\1""")
_COMMENT = re.compile(r""" #[^"']*$""")
POSITION = re.compile(r"\[\d+\] ")
_ASSIGNMENT = re.compile(r"([\w.]+)(\S*) ?(?:<-|=) ?(.*)")
_KEPT = re.compile(r"(?:\w+::)?(?:data\.frame|vcov\w+|sandwich)\(")
_STARS = r"(?: (?:\*{1,3}|\.))?"
_CELL = re.compile(rf"(?<!\S){NUMBER}(?!\S)")
_ALL_NUMBERS = re.compile(rf"{NUMBER}(?: {NUMBER})*")
_ANY_NUMBER = re.compile(rf"(?:^|[ =]){NUMBER}(?:[ ,;]|$)")


class Line(NamedTuple):
    text: str
    """With single spaces."""
    raw: str
    is_command: bool


class Part(NamedTuple):
    """Some columns of a table. R prints a wide table in several such parts."""

    columns: list[str]
    rows: list[tuple[str, list[str]]]

    def column(self, position: int) -> list[tuple[str, str]]:
        return [(name, cells[position]) for name, cells in self.rows]


def _is_open(code: str) -> bool:
    code = _QUOTED.sub("", code)
    return code.count("(") > code.count(")")


def _lines(text: str) -> list[Line]:
    """A command is one line, without its prompt. A document's fences and prose are left out."""
    pasted = text.replace("\N{MINUS SIGN}", "-").replace("\N{BYTE ORDER MARK}", "").splitlines()
    is_knitted = any(map(_KNITTED.match, pasted))
    is_document = is_knitted and any(map(_FENCE.match, pasted))
    has_prompts = any(_PROMPT.match(line.strip()) for line in pasted)
    lines: list[Line] = []
    language = None  # Of the fenced block that is open.
    for whole in pasted:
        if fence := _FENCE.match(whole):
            language = fence[1].lower() if language is None else None
            continue
        prefix = _KNITTED.match(whole)
        raw = whole[prefix.end() :] if prefix else whole
        plain = squeezed(raw)
        is_bare = not prefix and not has_prompts
        in_chunk = is_bare and language == "r"
        may_be_code = in_chunk or (is_knitted and not prefix)
        code = _COMMENT.sub("", plain)
        is_code = (in_chunk and is_knitted) or (may_be_code and _CODE.match(code))
        last = lines[-1].text if lines and lines[-1].is_command else ""
        if not plain or (is_document and is_bare and language is None and not is_code):
            continue
        if last and (plain.startswith("+") or (is_bare and _is_open(last))):
            lines[-1] = Line(f"{last} {code.removeprefix('+').strip()}", raw, True)
        elif prompt := _PROMPT.match(plain):
            lines.append(Line(code[prompt.end() :].strip(), raw, True))
        else:
            lines.append(Line(code if is_code else plain, raw, bool(is_code)))
    return lines


def is_complete(call: str) -> bool:
    return "(" in call and not _is_open(call)


def numbers_in(text: str) -> list[str]:
    """The numbers of a line that holds nothing else."""
    return _CELL.findall(text) if _ALL_NUMBERS.fullmatch(text) else []


def has_number(text: str) -> bool:
    return bool(_ANY_NUMBER.search(text))


def split_names(text: str, known: Collection[str]) -> list[str]:
    """A line of names. Those that hold spaces stay whole if they are known."""
    spaced = sorted((name for name in known if " " in name), key=len, reverse=True)
    choices = "|".join([*map(re.escape, spaced), r"\S+"])
    return re.findall(rf"(?:{choices})(?!\S)", text)


def _names_above(names: Line, values: Line, known: Collection[str]) -> list[str]:
    """One name for each value, or none. R ends each name where its value ends."""
    count = len(numbers_in(values.text))
    if len(found := split_names(names.text, known)) == count:
        return found
    ends = [cell.end() for cell in _CELL.finditer(values.raw)]
    if not count or len(names.raw.rstrip()) != ends[-1]:
        return []
    return [squeezed(names.raw[start:end]) for start, end in pairwise([0, *ends])]


class Paste:
    """A cursor over the lines that are not blank."""

    def __init__(self, text: str) -> None:
        self._lines, self._position = _lines(text), 0
        self.preamble = ""
        """The last command and the messages after it: they say what the next output is."""
        self.command = ""
        """The last command, with the frames and covariances that it names written out."""
        self.full_names: dict[str, str] = {}
        """Of the rows of the next table, where R shortens them."""
        self._assigned: dict[str, str] = {}

    def places(self, is_wanted: Callable[[str], object]) -> Iterator["Paste"]:
        """A new cursor at each line that is wanted."""
        for position, line in enumerate(self._lines):
            if is_wanted(line.text):
                place = copy.copy(self)
                place._position = position
                yield place

    def headers(self) -> list[str]:
        """The lines that may name columns: they are indented and have no values."""
        lines = (line for line in self._lines if line.raw.startswith(" "))
        return [line.text for line in lines if not has_number(line.text)]

    def __bool__(self) -> bool:
        return self._position < len(self._lines)

    def peek(self, ahead: int = 0) -> str:
        """A line of output; nothing at a command or past the end."""
        lines = self._lines[self._position + ahead : self._position + ahead + 1]
        return lines[0].text if lines and not lines[0].is_command else ""

    def take(self) -> str:
        self._position += 1
        return self._lines[self._position - 1].text

    def pass_over(self) -> None:
        """Take a line that is no part of an output."""
        line = self._lines[self._position]
        if line.is_command:
            self.preamble, self.command = "", self._written_out(line.text)
        self.preamble += self.take() + "\n"

    def _written_out(self, command: str) -> str:
        if assignment := _ASSIGNMENT.fullmatch(command):
            name, part, value = assignment.groups()
            if "(" not in part:
                self._assigned[name] = value if _KEPT.match(value) and not part else name
                return ""
        name = r"(?<![\w.$])[\w.]+(?= ?[,)]|$)"
        return re.sub(name, lambda found: self._assigned.get(found[0], found[0]), command)

    def take_rest(self) -> None:
        self._position = len(self._lines)

    def expect(self, pattern: str) -> re.Match[str]:
        """Take a line that must have this form. `#` stands for a number, as a group."""
        found = re.fullmatch(pattern.replace("#", f"({NUMBER})"), self.peek())
        if not found:
            raise self.unreadable()
        self.take()
        return found

    def unreadable(self, ahead: int = 0) -> PyglmError:
        line = self._lines[min(self._position + ahead, len(self._lines) - 1)]
        return PyglmError(
            f"R's output cannot be read at the line {line.text!r}. "
            "Paste it whole and unchanged, with its line breaks."
        )

    def vector(self, known: Collection[str]) -> list[tuple[str, str]]:
        """A named vector: lines of names and lines of values in turn."""
        entries: list[tuple[str, str]] = []
        while self.peek() and (values := numbers_in(self.peek(1))):
            above, below = self._lines[self._position : self._position + 2]
            names = _names_above(above, below, known)
            is_another = entries and (names[:1] == [entries[0][0]] or above.text.endswith(" %"))
            if not names or is_another:
                break
            entries += zip(names, values, strict=True)
            self._position += 2
        if not entries:
            raise self.unreadable(1)
        return entries

    def values(self) -> list[str]:
        """Those of a vector, whether they come under their names or after their position."""
        texts: list[str] = []
        while line := self.peek():
            position = POSITION.match(line)
            values = numbers_in(line[position.end() :] if position else self.peek(1))
            if not values or line.startswith("$"):
                break
            texts += values
            self._position += 1 if position else 2
        if not texts:
            raise self.unreadable(1)
        return texts

    def table(
        self,
        header: Callable[[str], list[str]],
        known: Collection[str],
        *,
        has_blanks: bool = False,
    ) -> list[Part]:
        """Rows of a name and numbers, under lines in which `header` finds the columns."""
        parts: list[Part] = []
        while columns := header(self.peek()):
            if any(columns[0] in part.columns for part in parts):
                break  # Another table starts.
            self.take()
            names = [name for name, _ in parts[0].rows] if parts else known
            rows = self._rows(header, len(columns), names if has_blanks else None)
            parts.append(Part(columns, list(islice(rows, len(names) if parts else None))))
        if not parts or not parts[0].rows:
            raise self.unreadable()
        self._take_stars(parts[0])
        if any(re.match(rf"{re.escape(name)} [-<]? ?\d", self.peek()) for name in known):
            raise self.unreadable()
        return parts

    def _rows(
        self, header: Callable[[str], list[str]], width: int, may_be_blank: Collection[str] | None
    ) -> Iterator[tuple[str, list[str]]]:
        count = f"{{{width}}}" if may_be_blank is None else f"{{1,{width}}}"
        row = re.compile(rf"(.+?)((?: {NUMBER}){count}){_STARS}")
        unseen = set(may_be_blank or ())  # A name that comes again starts the stars.
        while (line := self.peek()) and not _is_heading(line):
            if line in unseen:
                name, cells = line, ""
            elif (found := row.fullmatch(line)) and not header(line):
                name, cells = found.groups()
            else:
                return
            self.take()
            unseen.discard(name)
            yield self.full_names.get(name, name), _CELL.findall(cells)

    def _take_stars(self, first: Part) -> None:
        """Where only the stars did not fit, they come as a last part without a header."""
        starred = [re.escape(name) + _STARS for name, _ in first.rows]
        if all(re.fullmatch(row, self.peek(k)) for k, row in enumerate(starred)):
            self._position += len(starred)


def _is_heading(line: str) -> bool:
    return line.startswith(("Residual Deviance:", "Signif. codes:", "AIC:", "[1] "))
