"""From raw inputs to weighted features: online tf-idf for text, and scaling for numbers."""

import math
from typing import NamedTuple

import numpy as np

from oplt.kernels import table
from oplt.kernels.jit import Array, Record, f32, i64, inline, kernel, step, u64
from oplt.kernels.table import BUCKET_WORDS, FULL, SLOTS
from oplt.kernels.words import BIAS_KEY, LENGTH_KEY, WORD, Tokens, cut, new_tokens

RECIPE = np.dtype(
    [
        ("stem_length", "<i8"),
        ("word_length", "<i8"),
        ("detailed_characters", "<i8"),
        ("kept_features", "<i8"),
        ("kept_share", "<f8"),
        ("unseen_priority", "<f8"),
        ("unseen_weight", "<f8"),
        ("kind_weights", "<f8", (4,)),
        ("text_scale", "<f8"),
        ("text_bias", "<f8"),
        ("number_scale", "<f8"),
        ("number_bias", "<f8"),
        ("length_weight", "<f8"),
        # The examples with text that were counted, and the keys in the table of counts.
        ("texts", "<i8"),
        ("keys", "<i8"),
    ]
)

_LOGS = np.array([0.0] + [math.log(count) for count in range(1, 1024)])


class Inputs(NamedTuple):
    """Raw inputs. Input `i` has the fields from `field_bounds[i]`, and the numbers likewise."""

    text: Array
    text_bounds: Array
    field_bounds: Array
    keys: Array
    numbers: Array
    number_bounds: Array


class _Scratch(NamedTuple):
    places: Array
    """A hash table from a key to its place among the input's features, plus one."""
    token_places: Array
    field_stops: Array
    counts: Array
    idf: Array
    priorities: Array
    sums: Array


@kernel
def weigh(
    recipe: Array,
    counts: Array,
    characters: Array,
    inputs: Inputs,
    first: int,
    stop: int,
    counting: bool,
    squeeze: bool,
) -> tuple[Array, Array, Array, Array, int]:
    """The keys, values and bounds of inputs from `first` on, and which have a known feature.

    With `counting`, each input is added to `counts`. The result ends before one that might not
    fit there, and the last value returned is the room that it needs. With `squeeze`, the first
    input goes through all the same.
    """
    state = recipe[0]
    longest, fields = 0, 0
    for index in range(first, stop):
        low, high = inputs.field_bounds[index], inputs.field_bounds[index + 1]
        longest = max(longest, inputs.text_bounds[high] - inputs.text_bounds[low])
        fields = max(fields, high - low)
    tokens = new_tokens(longest)
    most = len(tokens.keys)
    scratch = _Scratch(
        np.empty(4 * most + 16, np.uint32),
        np.empty(most, np.uint32),
        np.empty(fields, np.int64),
        np.empty(most, np.int64),
        np.empty(most),
        np.empty(most, np.float32),
        np.empty(most),
    )
    length = (
        inputs.text_bounds[inputs.field_bounds[stop]]
        - inputs.text_bounds[inputs.field_bounds[first]]
    )
    size = 2 * (length + stop - first) + inputs.number_bounds[stop] - inputs.number_bounds[first]
    keys, values = np.empty(size, np.uint32), np.empty(size, np.float32)
    bounds, known = np.zeros(stop - first + 1, np.int64), np.zeros(stop - first, np.bool_)
    for index in range(first, stop):
        done = index - first
        count, fields = i64(0), 0
        for field in range(inputs.field_bounds[index], inputs.field_bounds[index + 1]):
            low, high = inputs.text_bounds[field], inputs.text_bounds[field + 1]
            count = cut(state, characters, inputs.text, low, high, tokens, count)
            scratch.field_stops[fields] = count
            fields += 1
        low, high = inputs.number_bounds[index], inputs.number_bounds[index + 1]
        fits = state.keys + count + high - low <= len(counts) // BUCKET_WORDS * FULL
        if counting and not fits and not (squeeze and done == 0):
            return keys, values, bounds[: done + 1], known[:done], count + high - low
        at, bias = bounds[done], state.number_bias
        if count:
            added, known[done] = _weigh_text(
                state, counts, counting, tokens, fields, scratch, keys[at:], values[at:]
            )
            at, bias = at + added, state.text_bias
        if high > low:
            names, numbers = inputs.keys[low:high], inputs.numbers[low:high]
            added, seen = _weigh_numbers(
                state, counts, counting, names, numbers, keys[at:], values[at:]
            )
            at, known[done] = at + added, known[done] | seen
        keys[at], values[at] = BIAS_KEY, bias
        bounds[done + 1] = at + 1
    return keys, values, bounds, known, 0


@inline
def _log(count: int) -> float:
    return _LOGS[u64(count)] if count < len(_LOGS) else math.log(count)


@inline
def _count(state: Record, counts: Array, key: int, counting: bool) -> int:
    """In how many earlier examples the key was."""
    size = len(counts) // BUCKET_WORDS
    if not counting:
        return table.look_up(counts, 0, size, key)
    slot = table.slot_for(counts, 0, size, key)
    seen = i64(counts[u64(slot + SLOTS)])
    if seen or state.keys + 1 <= size * FULL:
        state.keys += seen == 0
        counts[u64(slot + SLOTS)] = min(seen + 1, 0xFFFFFFFF)
        counts[u64(slot)] = key
    return seen  # type: ignore[no-any-return]


@step
def _weigh_text(
    state: Record,
    counts: Array,
    counting: bool,
    tokens: Tokens,
    fields: int,
    scratch: _Scratch,
    keys: Array,
    values: Array,
) -> tuple[int, bool]:
    """Each field gets length 1, so a short one counts as much as a long one; then the sum does.

    The input counts among the examples whether it is learned or not, so a prediction sees the
    very features that learning it would.
    """
    total = scratch.field_stops[fields - 1]
    distinct = _gather(tokens, total, counts, scratch, keys)
    ceiling = 1 + math.log(state.texts + 2)
    state.texts += counting
    known = False
    for place in range(distinct):
        seen = _count(state, counts, keys[place], counting)
        kind = scratch.counts[place]
        known |= (seen > 0) & (kind == WORD)
        weight = state.kind_weights[kind] * (1.0 if seen else state.unseen_weight)
        scratch.idf[place] = weight * (ceiling - _log(seen + 2))
        scratch.priorities[place] = 1.0 if seen else state.unseen_priority
        scratch.counts[place], scratch.sums[place] = 0, 0.0
    start = 0
    for stop in scratch.field_stops[:fields]:
        if stop > start:
            _add_field(scratch, scratch.token_places[start:stop])
        start = stop
    wanted = state.kept_features + int(distinct * state.kept_share)
    if distinct > wanted:
        distinct = _keep_heaviest(scratch, keys, distinct, wanted)
    square = 0.0
    for place in range(distinct):
        square += scratch.sums[place] * scratch.sums[place]
    scale = state.text_scale / math.sqrt(square)
    for place in range(distinct):
        values[place] = scratch.sums[place] * scale
    return distinct, known


@inline
def _add_field(scratch: _Scratch, places: Array) -> None:
    """Add a field's tf-idf, at length 1, to the sums. `scratch.counts` is zero before and after."""
    distinct = 0
    for place in places:
        places[distinct] = place
        distinct += scratch.counts[place] == 0
        scratch.counts[place] += 1
    square = 0.0
    for place in places[:distinct]:
        square += ((1 + _log(scratch.counts[place])) * scratch.idf[place]) ** 2
    scale = 1 / math.sqrt(square)
    for place in places[:distinct]:
        scratch.sums[place] += (1 + _log(scratch.counts[place])) * scratch.idf[place] * scale
        scratch.counts[place] = 0


@inline
def _keep_heaviest(scratch: _Scratch, keys: Array, distinct: int, wanted: int) -> int:
    """Drop all but about `wanted` features. The light ones of a long text add cost, and noise."""
    priorities = scratch.priorities[:distinct]
    low, high = f32(0), f32(0)
    for place in range(distinct):
        priorities[place] *= scratch.sums[place]
        high = max(high, priorities[place])
    for _ in range(10):
        middle, above = (low + high) * f32(0.5), 0
        for place in range(distinct):
            above += priorities[place] >= middle
        low, high = (middle, high) if above >= wanted else (low, middle)
    kept = 0
    for place in range(distinct):
        keys[u64(kept)], scratch.sums[u64(kept)] = keys[place], scratch.sums[place]
        kept += priorities[place] >= low
    return kept


@inline
def _gather(tokens: Tokens, total: int, counts: Array, scratch: _Scratch, keys: Array) -> int:
    """Write the distinct keys in order of appearance, with their kinds in `scratch.counts`."""
    size = 16
    while size < 2 * total:
        size *= 2
    for slot in range(size):
        scratch.places[slot] = 0
    distinct, mask = 0, u64(size - 1)
    for token in range(total):
        key = tokens.keys[token]
        at = u64(key) & mask
        while scratch.places[at] and keys[u64(scratch.places[at] - 1)] != key:
            at = (at + u64(1)) & mask
        if scratch.places[at] == 0:
            table.expect(counts, 0, len(counts) // BUCKET_WORDS, key)
            keys[u64(distinct)], scratch.counts[u64(distinct)] = key, tokens.kinds[token]
            distinct += 1
            scratch.places[at] = distinct
        scratch.token_places[token] = scratch.places[at] - 1
    return distinct


@inline
def _damp(number: float) -> float:
    """Past 1 a number counts by its logarithm, as a word's count does."""
    return number if abs(number) <= 1 else math.copysign(1 + math.log(abs(number)), number)


@step
def _weigh_numbers(
    state: Record,
    counts: Array,
    counting: bool,
    names: Array,
    numbers: Array,
    keys: Array,
    values: Array,
) -> tuple[int, bool]:
    """A vector longer than 1 is scaled down to that, and its length becomes a feature."""
    square = 0.0
    for index in range(len(names)):
        square += _damp(numbers[index]) ** 2
        table.expect(counts, 0, len(counts) // BUCKET_WORDS, names[index])
    length = max(1.0, math.sqrt(square))
    scale = state.number_scale / length
    added, known = 0, False
    for index in range(len(names)):
        if numbers[index]:
            known |= _count(state, counts, names[index], counting) > 0
            keys[u64(added)], values[u64(added)] = names[index], _damp(numbers[index]) * scale
            added += 1
    if length > 1.001:
        keys[added], values[added] = LENGTH_KEY, state.length_weight * math.log(length)
        added += 1
    return added, known
