"""Sorts text as R does in an English locale, the same on every machine."""

import unicodedata

_SYMBOLS = (
    "\t\n\v\f\r _-\u2013\u2014,;:!?.'\u2018\u2019\"“”()[]{}§@*/\\&#%`^°©®+±÷\u00d7<=>|~≤≥¢$£¥€"
)
_RANKS = {symbol: rank - len(_SYMBOLS) for rank, symbol in enumerate(_SYMBOLS)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
# Letters that Unicode does not decompose, though they sort beside their base.
_VARIANTS = str.maketrans(
    {
        spelled(letter): spelled(base) + "\u0338"
        for letter, base in {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe"}.items()
        for spelled in (str.lower, str.upper)
    }
    | {"ß": "ss\u0338"}
)


def sort_key(text: str) -> tuple[list[int], list[int], list[bool], str]:
    """Letters decide first, then accents, then case, with lower case first."""
    letters: list[int] = []
    accents: list[int] = []
    capitals: list[bool] = []
    for character in unicodedata.normalize("NFKD", text.translate(_VARIANTS)):
        if accents and unicodedata.combining(character):
            accents[-1] += _ACCENTS.find(character) + 1 or ord(character)
            continue
        is_symbol = unicodedata.category(character)[0] in "PSZ"
        letters.append(_RANKS.get(character, 0 if is_symbol else ord(character.lower()[0])))
        accents.append(0)
        capitals.append(character.isupper())
    return letters, accents, capitals, text
