"""Cutting a long text into sections, where its words change.

A section is taken to draw each word either from the language at large, or from its own words so
far (a Dirichlet-multinomial). After n words, of which c were this one, the word's probability is

    (c + _PRIOR_WORDS · p) / (n + _PRIOR_WORDS)

where p mixes its share of the words in the model's examples with its share of the nearby pages. So
a rare word that comes again holds a section together, and a frequent one says little. Dynamic
programming finds the likeliest sections, each of which also pays for the place at which it starts.
That needs no count of sections, and `_MOST_CHARACTERS` keeps the time linear.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Float64s, Int64s, Text, UInt32s
from oplt.compiled.jit import kernel
from oplt.compiled.records import Vectors
from oplt.compiled.table import BUCKET_CELLS
from oplt.features import characters
from oplt.features.state import STATE
from oplt.features.words import WORD, cut, new_tokens

# Fewer give shorter sections, which find more labels and more wrong ones.
_PRIOR_WORDS = 300
# The part in p of a block of at least so many nearby words. With none, a main topic's words hold a
# section together across a digression. With more, a text on one topic falls apart.
_OWN, _BLOCK = 0.5, 1000
# The cost, in nats, of starting a section at a paragraph or page, at a sentence, at a capital
# letter, and elsewhere. A heading or a list often leaves no stop before the next topic, and a
# section's first words weigh most, so its start must be exact.
_PARAGRAPH, _SENTENCE, _CAPITAL, _ELSEWHERE = 0.0, 2.0, 3.0, 10.0
# A heading or a page number shares no word with anything, and is no section.
_LEAST_CHARACTERS, _TOO_SHORT, _MOST_CHARACTERS = 80, 100.0, 3500
# A new model knows no frequencies, so it goes by lengths: these are the shares of words of 0 to 7
# or more letters. They count as much as `_IMAGINED_WORDS` of examples.
_BY_LENGTH = np.array([6e-3, 6e-3, 6e-3, 3e-3, 1e-3, 4e-4, 2e-4, 1e-4])
_IMAGINED_WORDS, _CHARACTERS_PER_WORD = 5000, 10
_CELLS = 2**12

_BREAK = r"(?:\n[ \t\r]*\n|\f)\s*"
_STOP = r"[.!?।؟][^\w\s]?\s+|[。！？]\s*"
# A *piece* runs to the next place at which a section may start.
_PIECE = re.compile(
    rf"(?s).{{1,200}}?(?:{_BREAK}|{_STOP}|(?<=[^\s,:;])\s+(?=[^\W\da-z])|\Z)"
    r"|.{40,200}\s|.{1,200}"
)
_ENDS_IN_BREAK, _ENDS_IN_STOP = re.compile(rf"{_BREAK}\Z"), re.compile(rf"(?:{_STOP})\Z")


class Span(NamedTuple):
    """A section, as `texts[text][start:end]`."""

    text: int
    start: int
    end: int


def split(record: Array, counts: Array, texts: Sequence[str]) -> list[Span]:
    """The sections of texts, none of which is empty. `record` and `counts` are a `Vectorizer`'s."""
    spans = []
    for at, text in enumerate(texts):
        pieces = _PIECE.findall(text)
        costs = np.array([0.0, *(_cost(*pair) for pair in pairwise(pieces))])
        starts = np.cumsum([0, *map(len, pieces)])
        words = _words(record, counts, pieces)
        spans += [Span(at, *ends) for ends in pairwise(starts[_cut(words, starts, costs)].tolist())]
    return spans


def _words(record: Array, counts: Array, pieces: list[str]) -> Vectors:
    """Each piece's words in order, with `1 / (_PRIOR_WORDS · p)`."""
    keys, shares, bounds = _look_up(record, counts, characters.TABLE, *characters.encode(pieces))
    size = max(1, len(keys)) / max(1, len(keys) // _BLOCK)
    blocks = (np.arange(len(keys)) / size).astype(np.int64)
    _, places, times = np.unique(blocks << 32 | keys, return_inverse=True, return_counts=True)
    p = (1 - _OWN) * shares + _OWN * (times[places] - 1) / size
    return Vectors(keys, (1 / (_PRIOR_WORDS * p)).astype(np.float32), bounds)


def _cost(before: str, piece: str) -> float:
    if _ENDS_IN_BREAK.search(end := before[-12:]):
        return _PARAGRAPH
    if _ENDS_IN_STOP.search(end):
        return _SENTENCE
    return _CAPITAL if piece[0].isupper() else _ELSEWHERE


@kernel
def _look_up(
    record: Annotated[Array, STATE], counts: UInt32s, kinds: UInt32s, text: Text, bounds: Int64s
) -> tuple[Array, Array, Array]:
    """Each piece's words in order, with their shares of all words in the examples."""
    state, longest = record[0], 0
    for index in range(len(bounds) - 1):
        longest = max(longest, bounds[index + 1] - bounds[index])
    tokens, all_words = new_tokens(longest), state.texts * state.usual_length / _CHARACTERS_PER_WORD
    keys, shares = np.empty(2 * len(text), np.uint32), np.empty(2 * len(text))
    ends, used = np.zeros(len(bounds), np.int64), 0
    for index in range(len(bounds) - 1):
        for at in range(
            cut(state, kinds, text, bounds[index], bounds[index + 1], 2**30, tokens, 0)
        ):
            if tokens.kinds[at] == WORD:
                keys[used] = tokens.keys[at]
                texts = table.look_up(counts, 0, len(counts) // BUCKET_CELLS, keys[used])
                # A word that most texts have is in each of them many times.
                times = texts / (1 - 0.95 * min(1.0, texts / (state.texts + 1)))
                letters = min(tokens.stops[at] - tokens.starts[at], len(_BY_LENGTH) - 1)
                times += _IMAGINED_WORDS * _BY_LENGTH[letters]
                shares[used], used = times / (all_words + _IMAGINED_WORDS), used + 1
        ends[index + 1] = used
    return keys[:used], shares[:used], ends


@kernel
def _cut(words: Vectors, starts: Int64s, costs: Float64s) -> Array:
    """The first piece of each section, and then the number of pieces."""
    total, bounds = len(costs), words.bounds
    # Chains of the words whose keys share a cell, the latest first.
    latest, earlier = np.full(_CELLS, -1), np.empty(bounds[total], np.int64)
    dilutions = np.empty(bounds[total])
    for n in range(len(dilutions)):
        dilutions[n] = math.log(1 + n / _PRIOR_WORDS)
    # By piece: the log odds of the text so far, if its last section starts there.
    odds, chosen = np.empty(total), np.zeros(total + 1, np.int64)
    best, oldest = 0.0, 0
    for last in range(total):
        odds[last] = best - costs[last]
        while oldest < last and starts[last + 1] - starts[oldest] > _MOST_CHARACTERS:
            oldest += 1
        for word in range(bounds[last], bounds[last + 1]):
            key = words.keys[word]
            other, times, gain = latest[key % _CELLS], 0, 0.0
            earlier[word], latest[key % _CELLS] = other, word
            for first in range(last, oldest - 1, -1):
                while other >= bounds[first]:
                    if words.keys[other] == key:
                        times += 1
                        gain = math.log(1 + times * words.values[word])
                    other = earlier[other]
                odds[first] += gain - dilutions[word - bounds[first]]
        best = -np.inf
        for first in range(oldest, last + 1):
            own = odds[first] - _TOO_SHORT * (starts[last + 1] - starts[first] < _LEAST_CHARACTERS)
            if own > best:
                best, chosen[last + 1] = own, first
    firsts, at = np.full(total + 1, total), total
    while firsts[at]:
        firsts[at - 1], at = chosen[firsts[at]], at - 1
    return firsts[at:]
