"""Text made literal in Markdown, LaTeX and HTML."""

import html
import re
import unicodedata

from pyglm.rformat.latex_characters import latex_character

_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

# An underscore between letters or digits cannot start emphasis, so `p_value` stays readable.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$^~]|(?<![^\W_])_|_(?![^\W_])")
# Not every Markdown reads \< as a plain sign, but all read entities. `<2e-16` opens no tag.
_MARKDOWN_TAG = re.compile(r"<(?![\d ])|<(?=[^ ]*@)")
_MARKDOWN_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#>=:]))")

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        # LaTeX's default font has other signs in these places.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
    }
)
_LATEX_LIGATURE = re.compile(r"([-'])(?=\1)")


def _lines(text: str) -> list[str]:
    return [_CONTROL.sub(" ", line) for line in _LINE_BREAK.split(text)]


def markdown_text(text: str) -> str:
    """`text` as it must be written in a cell of a Markdown table."""
    text = _MARKDOWN_TAG.sub("&lt;", text.replace("&", "&amp;"))
    return "<br>".join(_lines(_MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)))


def markdown_paragraph(text: str) -> str:
    """`text` as a Markdown paragraph that cannot turn into a heading, a list or a quote."""
    return _MARKDOWN_BLOCK.sub(r"\1\\", markdown_text(text.strip()))


def latex_text(text: str) -> str:
    """`text` as it must be written in LaTeX, on one line."""
    line = " ".join(_lines(unicodedata.normalize("NFC", text))).strip()
    line = _LATEX_LIGATURE.sub(r"\1{}", line.translate(_LATEX))
    if not line.isascii():
        line = "".join(c if c.isascii() else latex_character(c) for c in line)
    # The \\ that ends the row above would take either as its own argument.
    return "{}" + line if line.startswith(("[", "*")) else line


def html_text(text: str) -> str:
    """`text` as it must be written in HTML."""
    return without_math("<br>".join(_lines(html.escape(text))))


def without_math(page: str) -> str:
    """HTML with its dollars kept apart: notebooks typeset what lies between two in a text node."""
    return page.replace("$", "<span>$</span>")
