"""Feature crosses, by which a category can change what a word or another category means.

A category is an indicator in a row that has few, the exact value of a measurement, or a word of a
very short field beside other fields. Each is crossed with the other categories, and with the first
words of the other fields. Together, an input's crosses have a norm of up to `cross_weight`.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Record, UInt32s
from oplt.compiled.jit import allocating, i64, inline, kernel, step
from oplt.compiled.table import mix
from oplt.features.tfidf import TfidfScratch, count_key
from oplt.features.words import LENGTH_KEY, WORD, Tokens

# A row with more than `CATEGORIES` indicators is a bag of words. A field with up to `SHORT` words
# is a category. The first `_WORDS` words of a field are crossed.
CATEGORIES, SHORT, _WORDS = 8, 2, 8
# A term must have been in `_LEAST_SEEN` examples.
_LEAST_SEEN, _TERMS, MOST_CROSSES = 4, 48, 96

_TERM = np.dtype([("key", "<i8"), ("field", "<i8"), ("is_category", "<i8"), ("weight", "<f8")])


class Terms(NamedTuple):
    """The words and categories of one input that may be crossed."""

    records: Array
    used: Array
    """The number of terms, and of categories among them."""


@allocating
def new_terms() -> Terms:
    return Terms(np.empty(_TERMS, _TERM), np.zeros(2, np.int64))


@inline
def joint_key(key: int, other: int) -> int:
    return min(max(mix(i64(mix(other)) << 31 ^ i64(key)), 1), LENGTH_KEY - 1)


@inline
def _cross_key(first: int, second: int) -> int:
    return joint_key(min(first, second), max(first, second))


@inline
def add_term(
    terms: Terms, key: int, seen: int, total: int, field: int, is_category: bool, weight: float
) -> None:
    """It was in `seen` of `total` earlier examples. A rare term's crosses would be noise."""
    # The cross with a term that every input has would only repeat the other term.
    weight *= 1 - seen / max(1, total)
    if seen < _LEAST_SEEN or weight <= 0 or terms.used[0] == _TERMS:
        return
    for at in range(terms.used[0]):
        if terms.records[at].key == key:
            return
    term = terms.records[terms.used[0]]
    term.key, term.field, term.is_category, term.weight = key, field, is_category, weight
    terms.used[0] += 1
    terms.used[1] += is_category


@step
def add_words(
    state: Record,
    counts: Array,
    counted: bool,
    tokens: Tokens,
    fields: int,
    scratch: TfidfScratch,
    terms: Terms,
) -> None:
    """Add the words of short fields and then, if there is any category, those of the others."""
    for is_category in (True, False):
        for field in range(fields if (fields > 1 if is_category else terms.used[1] > 0) else 0):
            start, stop = scratch.field_stops[field - 1] if field else 0, scratch.field_stops[field]
            end, words = start, 0
            while end < stop and words < _WORDS:
                end, words = end + 1, words + (tokens.kinds[end] == WORD)
            is_short = fields > 1 and words <= SHORT
            for token in range(start, end if is_short == is_category else start):
                if tokens.kinds[token] == WORD:
                    key, weight = tokens.keys[token], scratch.field_weights[field]
                    seen = count_key(state, counts, key, False) - counted
                    add_term(terms, key, seen, state.texts - counted, field, is_category, weight)


@step
def weigh_crosses(state: Record, terms: Terms, keys: Array, values: Array) -> int:
    """Returns their number. Categories come first among the terms."""
    added, square = 0, 0.0
    for later in range(terms.used[0]):
        for earlier in range(min(later, terms.used[1])):
            first, second = terms.records[earlier], terms.records[later]
            if first.field != second.field and added < MOST_CROSSES:
                keys[added] = _cross_key(first.key, second.key)
                values[added] = first.weight * second.weight
                added, square = added + 1, square + values[added] ** 2
    # Weak crosses are not scaled up without limit.
    for at in range(added):
        values[at] *= state.cross_weight / math.sqrt(max(square, 0.25))
    return added


@kernel
def cross_keys(categories: UInt32s, others: UInt32s) -> Array:
    """The key of the cross of each category with each of the others, as a matrix."""
    crossed = np.empty((len(categories), len(others)), np.uint32)
    for row in range(len(categories)):
        for column in range(len(others)):
            crossed[row, column] = _cross_key(i64(categories[row]), i64(others[column]))
    return crossed
