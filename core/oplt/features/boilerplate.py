"""Passages of boilerplate, such as a legal footer or a signature, weigh as much as a few words.

A passage has 12 words or more. The rest of its text is weighed as if it stood alone. There are two
signs of one:

- Several earlier examples had it. Runs of four words (shingles) are counted in a small sketch,
  where a rare one soon gives way to another.
- A text to be ranked is more than twice as long as usual, and has a stretch with far more unseen
  words than usual. That is how a footer looks before any example has had it.
"""

from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import allocating, i64, inline, step, u64
from oplt.features.tfidf import count_key
from oplt.features.words import CODE, IN_PASSAGE, KIND_SHIFT, SYLLABLE, WORD, Tokens, cut

# A passage has `_PASSAGE` words or more, and was in `_TEXTS` earlier texts. Less of either would
# take stock phrases, or a record that was sent again, for boilerplate.
_SHINGLE, _PASSAGE, _TEXTS = 4, 12, 5
# Along a passage, the counts of two neighbouring shingles differ by less than this factor.
_JUMP = 1.5
# A foreign passage has `_LEAST_EXCESS` more unseen words than the share `_ALLOWED + _TIMES_USUAL *
# usual_unseen` allows. Less finds more footers, and takes more of a long text for one.
_ALLOWED, _TIMES_USUAL, _LEAST_EXCESS = 0.07, 2.0, 3.0
# A cell's bits are `tag:16, count:16`. In texts of n words, the sketch holds on to a shingle that
# is in more than about n / CELLS of them.
_CELL_BITS, _MOST = 13, 0xFFFF
CELLS = 1 << _CELL_BITS


class PassageScratch(NamedTuple):
    """By word of the input."""

    keys: Array
    starts: Array
    shingles: Array
    """The hash of the shingle that ends with the word."""
    counts: Array
    is_passage: Array
    field_stops: Array
    """By field: the number of words up to its end."""
    text: Array
    """One field, without its passages."""


@allocating
def new_passage_scratch(characters: int, fields: int) -> PassageScratch:
    # A script without spaces gives two words for a character.
    words = 2 * characters + 1
    return PassageScratch(
        np.empty(words, np.uint32),
        np.empty(words, np.int64),
        np.empty(words, np.uint32),
        np.empty(words, np.int64),
        np.empty(words, np.bool_),
        np.empty(fields, np.int64),
        np.empty(characters, np.uint32),
    )


@step
def mark_shared(
    sketch: Array, counting: bool, tokens: Tokens, field_stops: Array, scratch: PassageScratch
) -> None:
    """List the input's words, and mark those that are in a shared passage."""
    words, token = 0, 0
    for field in range(len(field_stops)):
        first = words
        while token < field_stops[field]:
            at, own = u64(words), u64(token)
            scratch.keys[at], scratch.is_passage[at] = tokens.keys[own], False
            scratch.starts[at] = tokens.starts[own]
            words, token = words + (tokens.kinds[own] == WORD), token + 1
        scratch.field_stops[field] = words
        if words - first >= _PASSAGE:
            _mark(sketch, scratch, first, words)
    # Only now, or a text that repeats itself would have other features when it is learned.
    for field in range(len(field_stops) if counting else 0):
        first, stop = scratch.field_stops[field - 1] if field else 0, scratch.field_stops[field]
        for word in range(first + _SHINGLE - 1, stop if stop - first >= _PASSAGE else 0):
            _count(sketch, scratch.shingles[u64(word)], scratch.counts[u64(word)])


@inline
def _count(sketch: Array, shingle: int, before: int) -> None:
    """As in Misra and Gries's summary. A shingle counts once, however often its text has it."""
    place, tag = u64(shingle & CELLS - 1), i64(shingle) >> 16
    cell = i64(sketch[place])
    if cell >> 16 == tag:
        sketch[place] = tag << 16 | min(before + 1, _MOST)
    else:
        sketch[place] = cell - 1 if cell & _MOST else tag << 16 | 1


@inline
def _mark(sketch: Array, scratch: PassageScratch, first: int, stop: int) -> None:
    counts, rolling, run = scratch.counts, u64(0), 0
    for word in range(first, stop):
        # Each shift drops the bits of the word that has left the shingle.
        rolling = (rolling << u64(64 // _SHINGLE)) + u64(scratch.keys[u64(word)])
        shingle = (rolling ^ rolling >> u64(32)) * u64(0x9E3779B97F4A7C15) >> u64(32)
        cell = i64(sketch[shingle & u64(CELLS - 1)])
        is_held = (cell >> 16 == i64(shingle) >> 16) & (word - first >= _SHINGLE - 1)
        scratch.shingles[u64(word)], counts[u64(word)] = shingle, (cell & _MOST) * is_held
    for word in range(first + _SHINGLE - 1, stop + 1):
        count = counts[u64(word)] * (counts[u64(word)] >= _TEXTS) if word < stop else 0
        # A jump ends a run. So the words in which a form letter varies are no part of a passage.
        if run and not count < _JUMP * counts[word - 1] < count * _JUMP**2:
            start, run = word - run - _SHINGLE + 1, 0
            scratch.is_passage[start : word if word - start >= _PASSAGE else start] = True
        run += count > 0


@step
def mark_foreign(
    state: Record,
    counts: Array,
    characters: Array,
    text: Array,
    fields: int,
    scratch: PassageScratch,
) -> None:
    """In each field, mark the run of clauses with the most unseen words beyond those allowed."""
    allowed = _ALLOWED + _TIMES_USUAL * state.usual_unseen
    for field in range(fields):
        first, stop = scratch.field_stops[field - 1] if field else 0, scratch.field_stops[field]
        start, excess, most, low, high = first, 0.0, _LEAST_EXCESS, first, first
        for word in range(first, stop):
            excess += (count_key(state, counts, scratch.keys[word], False) == 0) - allowed
            if word + 1 == stop or _starts_clause(characters, text, scratch.starts[word + 1]):
                if excess > most:
                    most, low, high = excess, start, word + 1
                if excess <= 0:
                    start, excess = word + 1, 0.0
        if high - low >= _PASSAGE:
            scratch.is_passage[low:high] = True


@inline
def _starts_clause(characters: Array, text: Array, at: int) -> bool:
    """Whether a word is capitalised, or has more than a space before it."""
    before = at - 1 - (text[at - 1] == 32)
    is_capital = characters[text[at]] & CODE != text[at]
    return at > 1 and (is_capital or characters[text[before]] >> KIND_SHIFT & 15 < SYLLABLE)


@inline
def has_passages(fields: int, scratch: PassageScratch) -> bool:
    """A text that is nothing but passages is left as it is."""
    words, marked = scratch.field_stops[fields - 1], 0
    for word in range(words):
        marked += scratch.is_passage[u64(word)]
    return 0 < marked < words


@step
def cut_around_passages(
    state: Record,
    characters: Array,
    text: Array,
    bounds: Array,
    reach: int,
    scratch: PassageScratch,
    tokens: Tokens,
    field_stops: Array,
) -> int:
    """Replace the tokens of the fields in `bounds`. Returns their length without passages."""
    total = 0
    for field in range(len(field_stops)):
        total += _copy_own_text(text, bounds, field, scratch)
    count, word = 0, 0
    for field in range(len(field_stops)):
        length = _copy_own_text(text, bounds, field, scratch)
        count = cut(state, characters, scratch.text, 0, length, min(total, reach), tokens, count)
        while word < scratch.field_stops[field]:
            if scratch.is_passage[word]:
                tokens.keys[count], tokens.kinds[count] = scratch.keys[word], WORD
                tokens.starts[count] = IN_PASSAGE
                count += 1
            word += 1
        field_stops[field] = count
    return total


@step
def _copy_own_text(text: Array, bounds: Array, field: int, scratch: PassageScratch) -> int:
    """Leave out each passage, with the punctuation that follows it. Returns the length."""
    first, stop = scratch.field_stops[field - 1] if field else 0, scratch.field_stops[field]
    at, length = bounds[field], 0
    for word in range(first, stop + 1):
        if word == stop or scratch.is_passage[word]:
            end = scratch.starts[word] if word < stop else bounds[field + 1]
            for place in range(at, end):
                scratch.text[length], length = text[place], length + 1
            at = max(at, end, scratch.starts[word + 1]) if word + 1 < stop else bounds[field + 1]
    return length
