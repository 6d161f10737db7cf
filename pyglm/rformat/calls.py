"""Long calls and formulas, broken into lines as R's `deparse` breaks them."""

import re

_CUTOFF = 60

_TOKEN = re.compile(
    r"""
      (?P<quoted> "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `(?:\\.|[^`\\])*` )
    | (?P<open> [(\[{] )
    | (?P<close> [)\]}] )
    | (?P<comma> ,\  )
    | (?P<operator> \ (?: [-+*~<>] | [<>=!]= | &&? | \|\|? | %[^%]*% )\  | / | %/?% )
    | \w+ | .
    """,
    re.VERBOSE | re.DOTALL,
)

# How tightly each operator binds. %in% and its kin bind tighter than all of these.
_GROUPS = (",", "~", "| ||", "& &&", "< > <= >= == !=", "+ -", "* /")
_BINDING = {symbol: rank for rank, group in enumerate(_GROUPS) for symbol in group.split()}


def wrap_call(text: str) -> str:
    """A one-line R call as it stands under `Call:`.

    A line ends at the first comma or spaced operator past 60 bytes. What follows is indented
    until the argument list or the operand that was broken ends.

    >>> print(wrap_call("glm(formula = low ~ age + lwt + race + smoke + ptl + ht + ui + ftv)"))
    glm(formula = low ~ age + lwt + race + smoke + ptl + ht + ui +
        ftv)
    """
    if text.isascii() and " " not in text[_CUTOFF:]:  # A line breaks only after a space.
        return text
    pieces: list[str] = []
    used = 0
    broken: list[list[int]] = [[]]  # for each open bracket, the bindings that indent the line
    for token in _TOKEN.finditer(text):
        piece, kind = token.group(), token.lastgroup
        pieces.append(piece)
        used += len(piece.encode(errors="replace"))
        if kind == "open":
            broken.append([])
        elif kind == "close" and len(broken) > 1:
            broken.pop()
        elif kind in ("comma", "operator"):
            binding = _BINDING.get(piece.strip(), len(_GROUPS))
            # An operand ends at an operator that binds no tighter; an argument list goes on.
            broken[-1] = [other for other in broken[-1] if other < max(binding, 1)]
            if used > _CUTOFF and piece.endswith(" "):
                if binding not in broken[-1]:
                    broken[-1].append(binding)
                depth = sum(map(len, broken))
                used = 2 * depth + 2 * min(depth, 4)
                pieces.append("\n" + " " * used)
    return "".join(pieces)


def wrap_formula(text: str) -> str:
    """A one-line formula as it stands in the heading of `drop1` or of `anova` on several models."""
    return wrap_call(text)
