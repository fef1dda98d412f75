"""Finding the names that a text mentions, by the character 4-grams that they share.

Those match inflected forms, parts of compounds and cognates in any language. An inverted index of
each name's rarest features proposes names, and each is then compared with the text in full.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import simd
from oplt.compiled.arrays import (
    Array,
    Bools,
    Float32Matrix,
    Int64Matrix,
    Int64s,
    Text,
    UInt8s,
    UInt32s,
)
from oplt.compiled.jit import allocating, f32, i64, inline, kernel, step, u64
from oplt.compiled.lanes import lowest_bit
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_CELLS
from oplt.features.weigh import Packed
from oplt.features.words import CODE, IDEOGRAPH, IGNORED, KIND_SHIFT, SYLLABLE

# The weight of a 4-gram that ends a word, which inflection changes. Other 4-grams, words (cut to
# six letters) and bigrams of words have weight 1.
_ENDING_WEIGHT = 0.4
# A name is posted under this many of its 4-grams. More postings find more partial mentions.
_POSTINGS = 3
# The characters searched in each field; twice as many in a whole input. Time is linear in it.
_CHARACTERS = 3000
# The least coverage at which a name proposes its label.
_LEAST_COVERAGE = 0.45

# A name's features lie from `start` to the next one's. A removed name has the label NONE.
ENTRY = np.dtype([("start", "<i4"), ("label", "<i4")])
ENTRY_BYTES = ENTRY.itemsize
# Posting bits: `tag:7, alone:1, name + 1:24`. With `alone`, one hit proposes the name; else two.
ENTRY_BITS = 24
_ALONE = 1 << ENTRY_BITS
# A key's lowest two bits are its kind: a 4-gram, a word's last 4-gram, a word, or a bigram.
_GRAM, _ENDING, _WORD, _PAIR = range(4)
_WORD_LETTERS = 6
_HIT_CELLS, _MOST_PROPOSED = 1 << 16, 8192


class NameIndex(NamedTuple):
    entries: Annotated[Array, ENTRY]
    """One more than there are names."""
    keys: UInt32s
    weights: UInt8s
    counts: Annotated[Array, np.uint16]
    """Document frequencies: by a key's hash, the number of names that have the key."""
    postings: UInt32s


class Mentions(NamedTuple):
    """For each input a row, strongest first, padded with NONE."""

    labels: Int64Matrix
    coverages: Float32Matrix
    """The share of the name's weight that the text holds."""
    strengths: Float32Matrix
    """`coverage * Σ(name weight * text weight) / sqrt(Σ name weight)`, over the name's keys."""


@inline
def _key(digest: np.uint64, kind: int) -> int:
    mixed = (digest ^ digest >> u64(29)) * u64(0x9E3779B97F4A7C15) >> u64(32)
    return i64(mixed) & ~7 | 4 | kind  # type: ignore[no-any-return]


@inline
def _index_of(key: int, size: int) -> np.uint64:
    return u64(key) * u64(size) >> u64(32)  # type: ignore[no-any-return]


@inline
def _tag(key: int) -> int:
    """Never 0, which marks a free slot."""
    return max(1, key >> 3 & 127)


@step
def _features(characters: Array, text: Array, keys: Array) -> int:
    """Write a text's keys, at most three for each character and its end. Returns their number."""
    count, length, window, word, previous, unspaced = 0, 0, u64(0), u64(0), u64(0), u64(0)
    for at in range(len(text) + 1):
        entry = characters[text[at]] if at < len(text) else 0
        kind, code = entry >> KIND_SHIFT & 15, u64(entry & CODE)
        if kind > IDEOGRAPH:
            # The window holds the last four letters, after a blank where the word starts.
            window, length = window << u64(16) ^ code, length + 1
            word = (word ^ code) * u64(0x100000001B3) if length <= _WORD_LETTERS else word
            keys[count], count, unspaced = _key(window, _GRAM), count + (length >= 3), u64(0)
        elif kind != IGNORED:
            if length:
                keys[count], keys[count + 1] = _key(window << u64(16), _ENDING), _key(word, _WORD)
                keys[count + 2] = _key(previous * u64(31) + word, _PAIR)
                count, previous = count + 2 + (previous != 0), word
                length, window, word = 0, u64(0), u64(0)
            # In scripts without spaces, the n-grams are pairs of characters, and single ideographs.
            if kind == IDEOGRAPH:
                keys[count], count = _key(code, _ENDING), count + 1
            if kind >= SYLLABLE and unspaced:
                keys[count], count = _key(unspaced << u64(32) | code, _GRAM), count + 1
            unspaced = code if kind >= SYLLABLE else u64(0)
    return count


@kernel
def name_keys(characters: UInt32s, text: Text, bounds: Int64s) -> tuple[Array, Array]:
    """The distinct keys of each name, and their bounds."""
    keys, ends = np.empty(3 * (len(text) + len(bounds)), np.uint32), np.zeros(len(bounds), np.int64)
    for name in range(len(bounds) - 1):
        start = end = ends[name]
        count = _features(characters, text[bounds[name] : bounds[name + 1]], keys[start:])
        for key in keys[start : start + count]:
            is_new = True
            for other in keys[start:end]:
                is_new &= other != key
            keys[end], end = key, end + is_new
        ends[name + 1] = end
    return keys[: ends[-1]], ends


@kernel
def index_names(arrays: NameIndex, first: int, stop: int) -> None:
    """Weigh the features of names `first` to `stop` by idf, and post each name's heaviest."""
    entries, keys, weights, counts, index = arrays
    shares = (1.0, _ENDING_WEIGHT, 1.0, 1.0)
    for key in keys[entries[first].start : entries[stop].start]:
        counts[_index_of(key, len(counts))] += counts[_index_of(key, len(counts))] < 0xFFFF
    for number in range(first, stop):
        start, end = entries[number].start, entries[number + 1].start
        for at in range(start, end):
            # Adding 1,000 names keeps a small vocabulary's idf on the scale of a large one's.
            rarity = math.log(2 + (stop + 1000) / max(1, counts[_index_of(keys[at], len(counts))]))
            key, place = keys[at], at
            weight = max(1, min(255, int(16 * rarity * shares[key & 3])))
            while place > start and weights[place - 1] < weight:
                keys[place], weights[place], place = keys[place - 1], weights[place - 1], place - 1
            keys[place], weights[place] = key, weight
        alone = _ALONE * (end - start < 4)
        grams = _post(index, keys[start:end], False, _POSTINGS, alone | number + 1)
        # In a very large vocabulary, the buckets of all of a name's 4-grams may be full.
        _post(index, keys[start:end], True, 2, _ALONE * (grams < 3) | number + 1)


@step
def _post(index: Array, keys: Array, are_words: bool, most: int, posting: int) -> int:
    """Post a name under up to `most` words or 4-grams whose buckets have room. Returns how many."""
    posted = 0
    for key in keys:
        cell = i64(_index_of(key, len(index) // BUCKET_CELLS)) * BUCKET_CELLS
        if posted < most and (key & 3 >= _WORD) == are_words and not index[cell + BUCKET_CELLS - 1]:
            while index[cell]:
                cell += 1
            index[cell], posted = _tag(key) << 25 | posting, posted + 1
    return posted


class _TextTable(NamedTuple):
    """A hash table of a text's keys, each with its weight, and its count in the present field."""

    keys: Array
    values: Array
    counts: Array
    cells: Array
    """The cells that are in use."""
    marks: Array
    """A Bloom filter of the keys, with one hash."""


@inline
def _cell(table: Array, key: int) -> np.uint64:
    cell = _index_of(key, len(table))
    while table[cell] and table[cell] != key:
        cell = (cell + u64(1)) & u64(len(table) - 1)
    return cell


@step
def _add_field(text: _TextTable, used: int, keys: Array, length: int) -> int:
    """Add `(1 + ln count) / sqrt(length + 20)` to each key's weight. Returns the cells in use."""
    for key in keys:
        cell = _cell(text.keys, key)
        text.cells[used], used = cell, used + (text.keys[cell] == 0)
        text.keys[cell], text.counts[cell] = key, text.counts[cell] + 1
        text.marks[_index_of(key, len(text.marks))] = 1
    scale = 1 / math.sqrt(length + 20)
    for key in keys:
        cell = _cell(text.keys, key)
        count = text.counts[cell]
        if count:
            damped = 1 + math.log(count) if count > 1 else 1.0
            text.values[cell] += scale * damped
            text.counts[cell] = 0
    return used


@step
def _propose(index: Array, text: _TextTable, used: int, hits: Array, names: Array) -> int:
    """Write the names that have two hits in the text, or one marked `alone`. Returns how many.

    Names may share a cell of `hits`. That seldom loses one, and avoids branches.
    """
    buckets, count, mask = len(index) // BUCKET_CELLS, 0, u64(len(hits) - 1)
    for at in range(len(hits)):
        hits[at] = 0
    for at in range(used):
        ahead = text.keys[text.cells[min(at + 8, used - 1)]]
        simd.prefetch(index, 4 * BUCKET_CELLS * i64(_index_of(ahead, buckets)))
        key = text.keys[text.cells[at]]
        cell = _index_of(key, buckets) * u64(BUCKET_CELLS)
        matches = simd.matches_of_16(index, 4 * i64(cell), 0x7F << 25, _tag(key) << 25)
        while matches and count < len(names):
            posting = index[cell + u64(lowest_bit(matches))]
            before, matches = hits[u64(posting) & mask], matches & matches - 1
            after = min(2, before + 1 + (posting >> ENTRY_BITS & 1))
            hits[u64(posting) & mask], names[u64(count)] = after, (posting & _ALONE - 1) - 1
            count += (after == 2) & (before < 2)
    return count


@inline
def _may_hold(arrays: NameIndex, text: _TextTable, name: int) -> bool:
    """Whether an upper bound on the name's coverage, from the Bloom filter, is high enough."""
    whole = held = 0
    for at in range(arrays.entries[name].start, arrays.entries[name + 1].start):
        weight = i64(arrays.weights[u64(at)])
        whole += weight
        held += weight * text.marks[_index_of(arrays.keys[u64(at)], len(text.marks))]
    return held >= whole * _LEAST_COVERAGE


@inline
def _compare(arrays: NameIndex, text: _TextTable, name: int, found: Mentions, row: int) -> None:
    """Insert a name's label into the row by strength. A label keeps only its strongest name."""
    label, whole, held, product = arrays.entries[name].label, 1e-9, 0.0, 0.0
    for at in range(arrays.entries[name].start, arrays.entries[name + 1].start):
        weight, value = arrays.weights[at] / 16, text.values[_cell(text.keys, arrays.keys[at])]
        whole, held, product = whole + weight, held + weight * (value > 0), product + weight * value
    labels, coverages, strengths = found.labels[row], found.coverages[row], found.strengths[row]
    strength, place = f32(held / whole * product / math.sqrt(whole)), 0
    while place < len(labels) - 1 and labels[place] != label:
        place += 1
    if label != NONE and held >= whole * _LEAST_COVERAGE and strength > strengths[place]:
        while place and strength > strengths[place - 1]:
            labels[place], strengths[place] = labels[place - 1], strengths[place - 1]
            coverages[place], place = coverages[place - 1], place - 1
        labels[place], coverages[place], strengths[place] = label, held / whole, strength


@step
def _compare_all(
    arrays: NameIndex, text: _TextTable, names: Array, found: Mentions, row: int
) -> None:
    for at in range(len(names)):
        simd.prefetch(arrays.entries, ENTRY_BYTES * names[min(at + 8, len(names) - 1)])
        ahead = i64(arrays.entries[names[min(at + 4, len(names) - 1)]].start)
        simd.prefetch(arrays.keys, 4 * ahead)
        simd.prefetch(arrays.weights, ahead)
        if _may_hold(arrays, text, names[at]):
            _compare(arrays, text, names[at], found, row)


@allocating
def find(
    arrays: NameIndex,
    characters: UInt32s,
    inputs: Packed,
    wanted: Bools,
    found: Mentions,
) -> None:
    """Fill the row of `found` of each input that is `wanted`."""
    fields, bounds, longest = inputs.field_bounds, inputs.text_bounds, 0
    for row in range(len(wanted)):
        length = bounds[fields[row + 1]] - bounds[fields[row]] + fields[row + 1] - fields[row]
        longest = max(longest, min(length, 2 * _CHARACTERS) * wanted[row])
    size = 64
    while size < 4 * longest + 4:
        size *= 2
    keys, cells = np.empty(size, np.uint32), np.empty(size, np.uint32)
    counts, marks = np.zeros(size, np.uint16), np.zeros(4 * size, np.uint8)
    text = _TextTable(np.zeros(size, np.uint32), np.zeros(size, f32), counts, cells, marks)
    size = 64
    while size < min(len(arrays.entries), _HIT_CELLS):
        size *= 2
    hits, names = np.empty(size, np.uint8), np.empty(_MOST_PROPOSED, np.int64)
    for row in range(len(wanted)):
        used, room = 0, 2 * _CHARACTERS
        for field in range(fields[row], fields[row + 1] if wanted[row] else 0):
            most = max(0, min(room - 1, _CHARACTERS))
            part = inputs.text[bounds[field] : bounds[field + 1]][:most]
            used = _add_field(text, used, keys[: _features(characters, part, keys)], len(part))
            room -= len(part) + 1
        proposed = names[: _propose(arrays.postings, text, used, hits, names)]
        _compare_all(arrays, text, proposed, found, row)
        for cell in cells[:used]:
            marks[_index_of(text.keys[cell], len(marks))] = 0
            text.keys[cell], text.values[cell] = 0, 0
