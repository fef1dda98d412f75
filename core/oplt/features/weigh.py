"""From raw inputs to weighted features: online tf-idf for text, and scaling for numbers.

A token's weight is (1 + ln count) × (1 + ln((1 + N) / (1 + df))), where N and df count the examples
so far and this one. Fields share their words, and each is scaled to the same norm, times its
weight in `field_weights`. A long text keeps only its frequent words and its heaviest features.

A number x with |x| > 1 becomes sign(x) × (1 + ln |x|), and a vector whose norm is above 1 is scaled
to norm 1. That suits counts, tf-idf and indicators; standardise dense measurements first.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Float64s, Int64s, Record, Text, UInt32s
from oplt.compiled.jit import inline, kernel, step, u64
from oplt.compiled.table import BUCKET_WORDS, FULL
from oplt.features.state import STATE
from oplt.features.tfidf import count_key, new_scratch, weigh_text
from oplt.features.words import BIAS_KEY, LENGTH_KEY, TOKENS_PER_CHARACTER, cut, new_tokens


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


@kernel
def weigh(
    record: Annotated[Array, STATE],
    counts: UInt32s,
    characters: UInt32s,
    inputs: Packed,
    first: int,
    stop: int,
    counting: bool,
    force: bool,
) -> tuple[Array, Array, Array, Array, int]:
    """The keys, values and bounds of inputs from `first` on, and which have a known feature.

    With `counting`, each input is added to `counts`. The result stops before an input whose keys
    might not fit there, and the last value returned is their number. With `force`, the first input
    is weighed even if they do not fit.
    """
    state = record[0]
    longest, fields = 0, 0
    for index in range(first, stop):
        low, high = inputs.field_bounds[index], inputs.field_bounds[index + 1]
        longest = max(longest, inputs.text_bounds[high] - inputs.text_bounds[low])
        fields = max(fields, high - low)
    tokens = new_tokens(longest)
    scratch = new_scratch(len(tokens.keys), fields)
    length = (
        inputs.text_bounds[inputs.field_bounds[stop]]
        - inputs.text_bounds[inputs.field_bounds[first]]
    )
    size = TOKENS_PER_CHARACTER * (length + stop - first)
    size += inputs.number_bounds[stop] - inputs.number_bounds[first]
    keys, values = np.empty(size, np.uint32), np.empty(size, np.float32)
    bounds, familiar = np.zeros(stop - first + 1, np.int64), np.zeros(stop - first, np.bool_)
    for index in range(first, stop):
        done = index - first
        count, fields = 0, 0
        own = inputs.text_bounds[inputs.field_bounds[index] : inputs.field_bounds[index + 1] + 1]
        for field in range(inputs.field_bounds[index], inputs.field_bounds[index + 1]):
            low, high = inputs.text_bounds[field], inputs.text_bounds[field + 1]
            count = cut(state, characters, inputs.text, low, high, own[-1] - own[0], tokens, count)
            scratch.field_stops[fields] = count
            weighted = len(inputs.field_weights)
            scratch.field_weights[fields] = inputs.field_weights[field] if weighted else 1.0
            fields += 1
        low, high = inputs.number_bounds[index], inputs.number_bounds[index + 1]
        fits = state.keys + count + high - low <= len(counts) // BUCKET_WORDS * FULL
        if counting and not fits and not (force and done == 0):
            return keys, values, bounds[: done + 1], familiar[:done], count + high - low
        at, bias = bounds[done], state.number_bias
        if count:
            added, familiar[done] = weigh_text(
                state, counts, counting, tokens, fields, scratch, keys[at:], values[at:]
            )
            at, bias = at + added, state.text_bias
        if high > low:
            names, numbers = inputs.keys[low:high], inputs.numbers[low:high]
            weights = inputs.number_weights[low:high]
            category = state.category_weight if count else 1.0
            added, seen = _weigh_numbers(
                state, counts, counting, names, numbers, weights, category, keys[at:], values[at:]
            )
            at, familiar[done] = at + added, familiar[done] | seen
        keys[at], values[at] = BIAS_KEY, bias
        bounds[done + 1] = at + 1
    return keys, values, bounds, familiar, 0


@inline
def _damp(number: float) -> float:
    """Sublinear scaling, as for a word's count."""
    return number if abs(number) <= 1 else math.copysign(1 + math.log(abs(number)), number)


@step
def _weigh_numbers(
    state: Record,
    counts: Array,
    counting: bool,
    names: Array,
    numbers: Array,
    weights: Array,
    category: float,
    keys: Array,
    values: Array,
) -> tuple[int, bool]:
    """A vector of norm above 1 is scaled to 1, and `ln(norm)` becomes a feature.

    A number that is exactly 1 is taken for a category, and is also multiplied by `category`.
    """
    square = 0.0
    for index in range(len(names)):
        square += _damp(numbers[index]) ** 2
        table.prefetch_bucket(counts, 0, len(counts) // BUCKET_WORDS, names[index])
    length = max(1.0, math.sqrt(square))
    scale = state.number_scale / length
    added, familiar = 0, False
    for index in range(len(names)):
        if numbers[index]:
            familiar |= count_key(state, counts, names[index], counting) > 0
            weight = weights[index] if len(weights) else 1.0
            weight *= scale * (category if numbers[index] == 1 else 1.0)
            keys[u64(added)], values[u64(added)] = names[index], _damp(numbers[index]) * weight
            added += 1
    if length > 1.001:
        keys[added], values[added] = LENGTH_KEY, state.length_weight * math.log(length)
        added += 1
    return added, familiar
