"""Cutting a long text into sections, where its words change.

The text is split into *sentences* of up to 300 characters, each a tf-idf vector of norm 1. Dynamic
programming then finds the sections that maximise

    Σ sections  (Σ pairs of its n sentences (min(cosine, _CLOSE) - _CHANCE)) / max(√n, n / √_GROWN)

plus `_PARAGRAPH` for each that starts a paragraph or a page. This is correlation clustering on a
line, so it needs no count of sections. A section has at most `_MOST_SENTENCES`, which keeps the
time linear.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Bools, Int64s, Text, UInt32s
from oplt.compiled.jit import inline, kernel
from oplt.compiled.records import Vectors
from oplt.compiled.table import BUCKET_WORDS
from oplt.features import characters
from oplt.features.state import STATE
from oplt.features.words import WORD, cut, new_tokens

# A higher `_CHANCE` gives shorter sections, which find more labels and more wrong ones.
_CHANCE, _CLOSE, _PARAGRAPH = 0.01, 0.3, 0.05
# Past this many sentences, size gains a section nothing, or it would swallow a short digression.
_GROWN = 12
_MOST_SENTENCES, _LEAST_CHARACTERS = 40, 80
# Words are hashed to this many cells. A collision adds about as much as a shared frequent word.
_CELLS = 2**14
# A word of fewer letters counts for less, which finds function words in a model that is still new.
_FULL_WORD = 6

_BREAK = r"(?:\n[ \t\r]*\n|\f)\s*"
_SENTENCE = re.compile(
    rf"(?s).{{1,39}}?{_BREAK}|.{{40,300}}?(?:[.!?।؟]\s+|[。！？]\s*|{_BREAK}|\Z)"
    r"|.{40,300}\n|.{40,200}\s|.{1,200}"
)
_AFTER_BREAK = re.compile(rf"{_BREAK}\Z")


class Span(NamedTuple):
    """A section, as `texts[text][start:end]`."""

    text: int
    start: int
    end: int


def split(record: Array, counts: Array, texts: Sequence[str]) -> list[Span]:
    """The sections of texts that belong together. `record` and `counts` are a `Vectorizer`'s."""
    found = [(at, match) for at, text in enumerate(texts) for match in _SENTENCE.finditer(text)]
    sentences = [match[0] for _, match in found]
    is_first = np.array([not match.start() for _, match in found])
    follows_break = [False, *(bool(_AFTER_BREAK.search(one[-12:])) for one in sentences[:-1])]
    codes, bounds = characters.encode(sentences)
    vectors = Vectors(*_weigh(record, counts, characters.TABLE, codes, bounds))
    firsts = _cut(vectors, bounds, is_first, np.array(follows_break))
    return [
        Span(found[first][0], found[first][1].start(), found[stop - 1][1].end())
        for first, stop in pairwise(firsts.tolist())
    ]


@kernel
def _weigh(
    record: Annotated[Array, STATE], counts: UInt32s, kinds: UInt32s, text: Text, bounds: Int64s
) -> tuple[Array, Array, Array]:
    """Each sentence's distinct words by cell, weighted by `ln((N + 2) / (df + 1))`."""
    state, longest = record[0], 0
    for index in range(len(bounds) - 1):
        longest = max(longest, bounds[index + 1] - bounds[index])
    tokens, last_in = new_tokens(longest), np.zeros(_CELLS, np.int32)
    cells, values = np.empty(2 * len(text), np.uint32), np.empty(2 * len(text), np.float32)
    ends, used = np.zeros(len(bounds), np.int64), 0
    for index in range(len(bounds) - 1):
        square = 1e-12
        for at in range(
            cut(state, kinds, text, bounds[index], bounds[index + 1], 2**30, tokens, 0)
        ):
            key = tokens.keys[at]
            if tokens.kinds[at] == WORD and last_in[key % _CELLS] <= index:
                seen = table.look_up(counts, 0, len(counts) // BUCKET_WORDS, key)
                letters = min(tokens.stops[at] - tokens.starts[at], _FULL_WORD)
                last_in[key % _CELLS], cells[used] = index + 1, key % _CELLS
                values[used] = letters * math.log((state.texts + 2) / (seen + 1))
                square, used = square + values[used] ** 2, used + 1
        for at in range(ends[index], used):
            values[at] /= math.sqrt(square)
        ends[index + 1] = used
    return cells, values, ends


@inline
def _dot(dense: Array, vectors: Vectors, index: int) -> float:
    total = 0.0
    for at in range(vectors.bounds[index], vectors.bounds[index + 1]):
        total += dense[vectors.keys[at]] * vectors.values[at]
    return total


@kernel
def _cut(vectors: Vectors, bounds: Int64s, is_first: Bools, follows_break: Bools) -> Array:
    """The first sentence of each section, and then their number. No section spans two texts."""
    total, dense = len(is_first), np.zeros(_CELLS, np.float32)
    best, starts = np.zeros(total + 1), np.zeros(total + 1, np.int64)
    # By first sentence: the sum over the pairs from there to the present sentence.
    pairs = np.zeros(total)
    for last in range(total):
        for at in range(vectors.bounds[last], vectors.bounds[last + 1]):
            dense[vectors.keys[at]] = vectors.values[at]
        best[last + 1], with_last = -np.inf, 0.0
        for first in range(last, max(-1, last - _MOST_SENTENCES), -1):
            if first < last:
                with_last += min(_dot(dense, vectors, first), _CLOSE) - _CHANCE
            pairs[first] += with_last
            n = last + 1 - first
            gain = best[first] + pairs[first] / max(math.sqrt(n), n / math.sqrt(_GROWN))
            gain += _PARAGRAPH * follows_break[first]
            # A heading or a page number shares no word with anything, and is no section.
            gain -= bounds[last + 1] - bounds[first] < _LEAST_CHARACTERS
            if gain > best[last + 1]:
                best[last + 1], starts[last + 1] = gain, first
            if is_first[first]:
                break
        for at in range(vectors.bounds[last], vectors.bounds[last + 1]):
            dense[vectors.keys[at]] = 0
    firsts, at = np.full(total + 1, total), total
    while firsts[at]:
        firsts[at - 1], at = starts[firsts[at]], at - 1
    return firsts[at:]
