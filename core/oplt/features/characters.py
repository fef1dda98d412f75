"""What each character is to the tokeniser, and text as arrays of code points.

Text counts as its NFKC, case-folded form. Most characters fold by themselves, through a table
that is filled as scripts are met. Only a text with one that does not is normalised in Python.
"""

import unicodedata
from codecs import utf_32_le_encode
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from oplt.compiled.arrays import Array
from oplt.features import words

TABLE = np.zeros(0x110000, np.uint32)

_IDEOGRAPHS = ((0x3005, 0x3007), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
# Thai and Lao, Tibetan and Myanmar, Khmer, kana, Bopomofo, and Hangul, whose words take endings.
_SYLLABLES = (
    (0x0E00, 0x0EFF),
    (0x0F00, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x312F),
    (0xAC00, 0xD7AF),
)
# Soft hyphen, joiners, direction marks, variation selectors and the byte order mark.
_INVISIBLE = ((0xAD, 0xAD), (0x200C, 0x200F), (0x2060, 0x2060), (0xFE00, 0xFE0F), (0xFEFF, 0xFEFF))
# Letters that join their neighbours into Hangul syllables.
_JAMO = ((0x1100, 0x11FF),)
_EMOJI = ((0x2600, 0x27BF), (0x1F300, 0x1FAFF))
_PUNCTUATION = {"+": words.SUFFIX, "#": words.SUFFIX, ".": words.JOINER, ":": words.JOINER}


def fold(text: str) -> str:
    """
    >>> fold("STRAßE ﬁnal")
    'strasse final'
    """
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def encode(texts: Sequence[str]) -> tuple[Array, Array]:
    """The code points of all the texts, and the bounds of each. `TABLE` knows every one."""
    joined = "".join(texts)
    codes, bounds = _arrays(joined, texts)
    if joined.isascii():
        return codes, bounds
    complex_ = _look_up(codes, bounds)
    if complex_.any():
        texts = [fold(text) if flag else text for text, flag in zip(texts, complex_, strict=True)]
        codes, bounds = _arrays("".join(texts), texts)
        _look_up(codes, bounds)
    return codes, bounds


def _arrays(joined: str, texts: Sequence[str]) -> tuple[Array, Array]:
    if len(texts) == 1:
        bounds = np.array((0, len(joined)))
    else:
        bounds = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)
    return np.frombuffer(utf_32_le_encode(joined)[0], np.uint32), bounds


def _look_up(codes: Array, bounds: Array) -> Array:
    missing, complex_ = words.find_unusual(TABLE, codes, bounds)
    if missing >= 0:
        for code in np.unique(codes[TABLE[codes] == 0]).tolist():
            TABLE[code] = _entry(chr(code))
        _, complex_ = words.find_unusual(TABLE, codes, bounds)
    return complex_


def _within(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= ord(character) <= high for low, high in ranges)


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if _within(character, _INVISIBLE):
        return words.IGNORED
    if _within(character, _IDEOGRAPHS) or _within(character, _EMOJI):
        return words.IDEOGRAPH
    if category[0] == "M":
        return words.MARK
    if category[0] == "N":
        return words.DIGIT
    # A character that this Python does not know yet is most likely a letter to a later one.
    if category[0] == "L" or category == "Cn":
        return words.SYLLABLE if _within(character, _SYLLABLES) else words.LETTER
    return _PUNCTUATION.get(character, words.SPACE)


def _entry(character: str) -> int:
    folded = fold(character)
    simple = len(folded) == 1 and _kind(folded) != words.MARK and not _within(folded, _JAMO)
    if not simple:
        return words.COMPLEX | _kind(character) << words.KIND_SHIFT | ord(character)
    return _kind(folded) << words.KIND_SHIFT | ord(folded)


TABLE[:128] = [_entry(chr(code)) for code in range(128)]
