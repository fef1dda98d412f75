"""From raw inputs to weighted features: those of the text, of the numbers, and their crosses.

A token's weight is (1 + ln count) × (1 + ln((1 + N) / (1 + df))), where N and df count the examples
so far and this one. Fields share their words, and each is scaled to the same norm, times its
weight in `field_weights`. A long text keeps only its frequent words and its heaviest features.
"""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64s, Int64s, Text, UInt32s
from oplt.compiled.jit import kernel
from oplt.compiled.table import BUCKET_CELLS, FULL
from oplt.features import crosses
from oplt.features.boilerplate import (
    cut_around_passages,
    has_passages,
    mark_foreign,
    mark_shared,
    new_passage_scratch,
)
from oplt.features.columns import Columns
from oplt.features.numbers import (
    FEATURES_PER_NUMBER,
    NARROW,
    Row,
    new_measurements,
    weigh_numbers,
)
from oplt.features.state import STATE
from oplt.features.tfidf import new_scratch, weigh_text
from oplt.features.words import BIAS_KEY, TOKENS_PER_CHARACTER, cut, new_tokens

# What is usual is the mean of about this many recent texts.
_RECENT = 256


class Packed(NamedTuple):
    """Raw inputs. Input `i` has the fields from `field_bounds[i]`, and the numbers likewise."""

    text: Text
    text_bounds: Int64s
    field_bounds: Int64s
    keys: UInt32s
    numbers: Float64s
    number_bounds: Int64s
    field_weights: Float64s = np.zeros(0)
    number_weights: Float64s = np.zeros(0)
    """Both are empty if all weights are 1."""

    def starting_at(self, index: int) -> "Packed":
        if not index:
            return self
        fields, numbers = self.field_bounds[index:], self.number_bounds[index:]
        return self._replace(field_bounds=fields, number_bounds=numbers)

    def first(self, count: int) -> "Packed":
        fields, numbers = self.field_bounds[: count + 1], self.number_bounds[: count + 1]
        return self._replace(field_bounds=fields, number_bounds=numbers)


class Statistics(NamedTuple):
    """What has been counted of the examples so far."""

    record: Annotated[Array, STATE]
    counts: UInt32s
    """A hash table from a key to its document frequency."""
    columns: Columns
    shingles: UInt32s
    """The sketch by which boilerplate is found. It is empty in a model that looks for none."""


@kernel
def weigh(
    statistics: Statistics,
    characters: UInt32s,
    inputs: Packed,
    first: int,
    stop: int,
    counting: bool,
    force: bool,
) -> tuple[Array, Array, Array, Array, int, int]:
    """The keys, values and bounds of inputs from `first` on, and their *known shares*.

    That is how much of a text has been seen, as `weigh_text` gives it, or 1 without a text. It is 0
    if, and only if, none of the input's words or numbers has been seen.

    With `counting`, each input is added to the statistics. The result stops before an input whose
    keys or columns might not fit there, and the last two values returned are the room that it lacks
    for each. With `force`, the first input is weighed even if they do not fit.
    """
    record, counts, columns, shingles = statistics
    state = record[0]
    longest, fields, widest, size = 0, 0, 0, 0
    for index in range(first, stop):
        low, high = inputs.field_bounds[index], inputs.field_bounds[index + 1]
        length = inputs.text_bounds[high] - inputs.text_bounds[low]
        numbers = inputs.number_bounds[index + 1] - inputs.number_bounds[index]
        longest, fields = max(longest, length), max(fields, high - low)
        widest = max(widest, numbers)
        size += TOKENS_PER_CHARACTER * (length + 1) + FEATURES_PER_NUMBER * numbers
        size += crosses.MOST_CROSSES * (high - low + numbers > 1)
    tokens, terms, densities = new_tokens(longest), crosses.new_terms(), np.empty(widest)
    scratch, passages = new_scratch(len(tokens.keys), fields), new_passage_scratch(longest, fields)
    keys, values = np.empty(size, np.uint32), np.empty(size, np.float32)
    bounds, known = np.zeros(stop - first + 1, np.int64), np.zeros(stop - first, np.float32)
    for index in range(first, stop):
        done, count = index - first, 0
        low, high = inputs.field_bounds[index], inputs.field_bounds[index + 1]
        own, fields = inputs.text_bounds[low : high + 1], high - low
        stops, length = scratch.field_stops[:fields], own[-1] - own[0]
        # A text that is longer than this is unusual, and still gets the 4-grams of a usual one.
        reach = min(length, int(2 * state.usual_length) or length)
        for field in range(fields):
            start, end = own[field], own[field + 1]
            count = cut(state, characters, inputs.text, start, end, reach, tokens, count)
            stops[field] = count
            weighted = len(inputs.field_weights)
            scratch.field_weights[field] = inputs.field_weights[low + field] if weighted else 1.0
        low, high = inputs.number_bounds[index], inputs.number_bounds[index + 1]
        row = Row(inputs.keys[low:high], inputs.numbers[low:high], inputs.number_weights[low:high])
        if counting and not (force and done == 0):
            more = count + high - low + min(high - low, NARROW) * (state.cross_weight > 0)
            more *= state.keys + more > len(counts) // BUCKET_CELLS * FULL
            room, lacking = len(columns.records) - state.measurements, 0
            if high - low > room and len(columns.records) < state.most_measurements:
                lacking = max(0, new_measurements(state, counts, columns, row) - room)
            if more or lacking:
                return keys, values, bounds[: done + 1], known[:done], more, lacking
        at, terms.used[:], share, is_familiar = bounds[done], 0, 1.0, False
        if count:
            if len(shingles):
                mark_shared(shingles, counting, tokens, stops, passages)
                if not counting and length > reach:
                    mark_foreign(state, counts, characters, inputs.text, fields, passages)
                if has_passages(fields, passages):
                    length = cut_around_passages(
                        state, characters, inputs.text, own, reach, passages, tokens, stops
                    )
            added, words, unseen, share = weigh_text(
                state, counts, counting, tokens, fields, scratch, keys[at:], values[at:]
            )
            at, is_familiar = at + added, unseen < words
            if counting and len(shingles):
                rate = 1 / min(state.texts, _RECENT)
                state.usual_length += rate * (length - state.usual_length)
                state.usual_unseen += rate * (unseen / max(1, words) - state.usual_unseen)
        if high > low:
            rest = densities, terms, keys[at:], values[at:]
            added, seen = weigh_numbers(state, counts, columns, counting, row, count > 0, *rest)
            at, is_familiar = at + added, is_familiar | seen
        if state.cross_weight and fields + high - low > 1:
            crosses.add_words(state, counts, counting, tokens, fields, scratch, terms)
            at += crosses.weigh_crosses(state, terms, keys[at:], values[at:])
        keys[at], values[at] = BIAS_KEY, state.text_bias if count else state.number_bias
        bounds[done + 1], known[done] = at + 1, max(share, 1e-6) if is_familiar else 0
    return keys, values, bounds, known, 0, 0
