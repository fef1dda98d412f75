"""Cutting text into hashed tokens.

Text is normalised (NFKC) and case-folded. A word is a run of letters, digits and marks, and `C++`,
`C#`, `10:30` and `M8x1.25` stay whole. Scripts without spaces give pairs of characters. A word is
joined across a hyphen at a line's end, and across an invisible character.

Each word gives its first seven letters, or all of it if it has a digit. Near the start of a field
it also gives the whole word, its first four letters and its pair with the next word. In the
accurate preset, a short text also gives its character 4-grams, and its punctuation. A text
counts as seen if the first seven letters of one of its words were.
"""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s, Record, Text, UInt32s
from oplt.compiled.jit import allocating, i64, inline, kernel, step, u64
from oplt.features.state import STATE

# Bits of a character's entry: `COMPLEX:1, kind:7, folded code point:24`. COMPLEX marks a character
# whose text must be normalised as a whole. An entry of 0 has not been filled in yet.
KIND_SHIFT, COMPLEX = 24, 1 << 31
SPACE, SUFFIX, JOINER, IGNORED, SYLLABLE, IDEOGRAPH, MARK, DIGIT, LETTER = range(1, 10)
CODE = (1 << KIND_SHIFT) - 1

# The kinds of token. A WORD is cut to `word_length` letters, unless it has a digit. The others
# add detail to the start of a field, where a text says what it is about: the WHOLE of a word that
# was cut, its first letters as a STEM, each PAIR (bigram) of words, and each GRAM (a character
# 4-gram or a punctuation mark). Only a WORD makes a text familiar.
WORD, WHOLE, STEM, PAIR, GRAM = range(5)
TOKENS_PER_CHARACTER = 3
# In place of its start, this marks a word of boilerplate. Such words end their field's tokens.
IN_PASSAGE = -1
# The bits per character in a 4-gram, and the code that pads a word's start and end.
_GRAM_BITS, _EDGE = 12, 32

# Keys 1 to 2^31 - 1 are also a matrix's columns; the two highest are the model's own features.
BIAS_KEY, LENGTH_KEY = 0xFFFFFFFF, 0xFFFFFFFE
_START = u64(0xCBF29CE484222325)


class Tokens(NamedTuple):
    keys: Array
    kinds: Array
    starts: Array
    """Where in the text each token's word or words start and stop."""
    stops: Array


@allocating
def new_tokens(characters: int) -> Tokens:
    size = TOKENS_PER_CHARACTER * characters + 4
    return Tokens(
        np.empty(size, np.uint32),
        np.empty(size, np.uint8),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )


@kernel
def find_unusual(characters: UInt32s, text: Text, bounds: Int64s) -> tuple[int, Array]:
    """A code point that has no entry, or -1; and which fields hold a COMPLEX one."""
    complex_ = np.zeros(len(bounds) - 1, np.bool_)
    for field in range(len(complex_)):
        flags = 0
        for code in text[bounds[field] : bounds[field + 1]]:
            if characters[code] == 0:
                return i64(code), complex_
            flags |= characters[code]
        complex_[field] = flags >= COMPLEX
    return -1, complex_


@inline
def _kind(characters: Array, text: Array, at: int, stop: int) -> int:
    return characters[text[u64(at)]] >> KIND_SHIFT & 15 if at < stop else SPACE


@inline
def _extend(digest: np.uint64, value: int | np.uint64) -> np.uint64:
    return (digest ^ u64(value)) * u64(0x100000001B3)  # type: ignore[no-any-return]


@inline
def _emit(tokens: Tokens, count: int, digest: np.uint64, kind: int, start: int, stop: int) -> int:
    mixed = (digest ^ (digest >> u64(32))) * u64(0x9E3779B97F4A7C15)
    place = u64(count)
    tokens.keys[place] = min(max(mixed >> u64(32), u64(1)), u64(LENGTH_KEY - 1))
    tokens.kinds[place], tokens.starts[place], tokens.stops[place] = kind, start, stop
    return count + 1


@inline
def _pair(first: np.uint64, second: np.uint64) -> np.uint64:
    return _extend(_extend(first, 32) ^ (first >> u64(29)), second)


@step
def cut(
    state: Record,
    characters: Array,
    text: Array,
    at: int,
    stop: int,
    total: int,
    tokens: Tokens,
    count: int,
) -> int:
    """Append the tokens of `text[at:stop]`, and return their count.

    `total` is the length of all fields. 4-grams cover the first `gram_characters - total`.
    """
    detailed, grams_end = at + state.detailed_characters, at + state.gram_characters - total
    stem_length, word_length = state.stem_length, state.word_length
    previous, previous_start = u64(0), 0
    while at < stop:
        kind, start = _kind(characters, text, at, stop), at
        if kind < SYLLABLE or kind == MARK:
            at, code = at + 1, i64(characters[text[u64(start)]] & CODE)
            if start < grams_end and kind <= JOINER and 32 < code < 127:
                count = _emit(tokens, count, _extend(_START, code), GRAM, start, at)
            continue
        if kind <= IDEOGRAPH:
            at, count = _cut_unspaced(characters, text, at, stop, tokens, count)
            previous = u64(0)
            continue
        whole, stem, word, length, digits = _START, _START, _START, 0, False
        while at < stop:
            entry = characters[text[u64(at)]]
            before, kind = kind, entry >> KIND_SHIFT & 15
            if kind < MARK:
                rest = _rest(characters, text, at, stop) if state.joins_broken_words else at
                if rest > at:
                    at = rest
                    continue
                if kind == IGNORED:
                    at += 1
                    continue
                if kind == SPACE or not _continues(
                    before, kind, _kind(characters, text, at + 1, stop)
                ):
                    break
            whole = _extend(whole, entry & CODE)
            at, length, digits = at + 1, length + 1, digits | (kind == DIGIT)
            stem = whole if length <= stem_length else stem
            word = whole if length <= word_length else word
        word = whole if digits else word
        count = _emit(tokens, count, word, WORD, start, at)
        if start < grams_end:
            count = _cut_grams(characters, text, start, at, tokens, count)
        if start < detailed:
            # Each is written, and kept only if it counts, which avoids a branch.
            _emit(tokens, count, whole, WHOLE, start, at)
            count += whole != word
            _emit(tokens, count, _extend(stem, 1), STEM, start, at)
            count += (length >= stem_length) & (not digits)
            if previous:
                count = _emit(tokens, count, _pair(previous, word), PAIR, previous_start, at)
        previous, previous_start = word, start
    return count


@inline
def _rest(characters: Array, text: Array, at: int, stop: int) -> int:
    """Where a word goes on after a hyphen at a line's end, or an invisible character; or `at`."""
    code, end = characters[text[u64(at)]] & CODE, at + 1
    if code in (0x2D, 0xAD, 0x2010):
        lines = 0
        while end < stop and text[u64(end)] in (9, 10, 13, 32):
            lines, end = lines + (text[u64(end)] == 10), end + 1
        if lines != 1:
            return at
    elif not (code == 0x200B or 0x202A <= code <= 0x202E or 0x2061 <= code <= 0x2069):
        return at
    return end if _kind(characters, text, end, stop) == LETTER else at


@step
def _cut_grams(
    characters: Array, text: Array, start: int, stop: int, tokens: Tokens, count: int
) -> int:
    """Character 4-grams match parts of compounds, and words that are inflected or mistyped."""
    window, length = u64(_EDGE), 1
    for at in range(start, min(stop, start + 40) + 1):
        if at < stop and _kind(characters, text, at, stop) < MARK:
            continue
        code = characters[text[u64(at)]] if at < stop else _EDGE
        window, length = window << u64(_GRAM_BITS) | u64(code & (1 << _GRAM_BITS) - 1), length + 1
        if length >= 4:
            gram = window & u64((1 << 4 * _GRAM_BITS) - 1)
            count = _emit(tokens, count, _extend(_START, gram), GRAM, start, stop)
    return count


@inline
def _continues(before: int, kind: int, after: int) -> bool:
    """Whether punctuation belongs to its word, as in C++, C#, 10:30 and 1.25, but not in a+b."""
    if kind == JOINER:
        return before == DIGIT and after == DIGIT
    return kind == SUFFIX and after < DIGIT


@inline
def _cut_unspaced(
    characters: Array, text: Array, at: int, stop: int, tokens: Tokens, count: int
) -> tuple[int, int]:
    """In scripts without spaces, the words are pairs of characters, and single ideographs."""
    previous, previous_start = u64(0), 0
    kind = _kind(characters, text, at, stop)
    while SYLLABLE <= kind <= IDEOGRAPH:
        start, own, digest = at, kind, _START
        while at == start or kind in (MARK, IGNORED):
            if kind != IGNORED:
                digest = _extend(digest, characters[text[at]] & CODE)
            at += 1
            kind = _kind(characters, text, at, stop)
        if own == IDEOGRAPH or not (previous or SYLLABLE <= kind <= IDEOGRAPH):
            count = _emit(tokens, count, digest, WORD, start, at)
        if previous:
            count = _emit(tokens, count, _pair(previous, digest), WORD, previous_start, at)
        previous, previous_start = digest, start
    return at, count


@kernel
def tokens_of(
    record: Annotated[Array, STATE], characters: UInt32s, text: Text
) -> tuple[Tokens, int]:
    """The tokens of one text, and their number."""
    tokens = new_tokens(len(text))
    return tokens, cut(record[0], characters, text, 0, len(text), len(text), tokens, 0)
