"""Online tf-idf: the weights of one input's tokens, from the counts of the examples so far."""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import allocating, f32, i64, inline, step, u64
from oplt.compiled.table import BUCKET_CELLS, FULL, SLOTS
from oplt.features.words import GRAM, IN_PASSAGE, WORD, Tokens

_LOGS = np.array([0.0] + [math.log(count) for count in range(1, 1024)])


class TfidfScratch(NamedTuple):
    places: Array
    """A hash table from a key to its place among the input's features, plus one."""
    token_places: Array
    field_stops: Array
    field_weights: Array
    counts: Array
    idf: Array
    priorities: Array
    sums: Array
    leads: Array
    """For each distinct token of a field, the position weight of its first occurrence."""
    is_seen: Array


@allocating
def new_scratch(tokens: int, fields: int) -> TfidfScratch:
    return TfidfScratch(
        np.empty(4 * tokens + 16, np.uint32),
        np.empty(tokens, np.uint32),
        np.empty(fields, np.int64),
        np.empty(fields),
        np.empty(tokens, np.int64),
        np.empty(tokens),
        np.empty(tokens, np.float32),
        np.empty(tokens),
        np.empty(tokens),
        np.empty(tokens, np.bool_),
    )


@inline
def _log(count: int) -> float:
    return _LOGS[u64(count)] if count < len(_LOGS) else math.log(count)


@inline
def count_key(state: Record, counts: Array, key: int, counting: bool) -> int:
    """The key's document frequency so far. With `counting`, it is then raised by one."""
    size = len(counts) // BUCKET_CELLS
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
def weigh_text(
    state: Record,
    counts: Array,
    counting: bool,
    tokens: Tokens,
    fields: int,
    scratch: TfidfScratch,
    keys: Array,
    values: Array,
) -> tuple[int, int, int, float]:
    """Scale each field to norm 1, sum the fields, and scale the sum to `text_scale`.

    N and df include this input whether or not it is learned, so that predicting and learning see
    the same features. Returns the number of features, of distinct words, and of unseen words;
    and the share of the squared term frequencies that is on features that have been seen.
    """
    total = scratch.field_stops[fields - 1]
    distinct = _gather(tokens, total, counts, scratch, keys)
    ceiling = 1 + math.log(state.texts + 2)
    # A prediction takes no lock, so even adding 0 could undo the count of a learning thread.
    if counting:
        state.texts += 1
    frequent, exempt = max(state.frequent_share * state.texts, 2), 0
    words, unseen = 0, 0
    for place in range(distinct):
        seen = count_key(state, counts, keys[place], counting)
        kind = scratch.counts[place]
        words, unseen = words + (kind == WORD), unseen + ((kind == WORD) & (seen == 0))
        weight = state.kind_weights[kind] * (1.0 if seen else state.unseen_weight)
        scratch.idf[place] = weight * (ceiling - _log(seen + 2))
        scratch.priorities[place] = 1.0 if seen else state.unseen_priority
        # Frequent words have the lowest idf but decide frequent labels, so they are never dropped.
        if kind == GRAM or (kind == WORD and seen > frequent):
            scratch.priorities[place], exempt = np.inf, exempt + 1
        scratch.counts[place], scratch.sums[place], scratch.is_seen[place] = 0, 0.0, seen > 0
    start = 0
    # A single field's topic is at its start, so later words weigh less. Among several fields, one
    # of a few frequent words is probably a category, so its norm counts as at least `least`.
    floor = state.lead_floor if fields == 1 else 1.0
    least = state.least_field_length * ceiling * (fields > 1)
    for field in range(fields):
        stop, weight = scratch.field_stops[field], scratch.field_weights[field]
        if stop > start:
            places, starts = scratch.token_places[start:stop], tokens.starts[start:stop]
            _add_field(state, scratch, places, starts, floor, least, weight)
        start = stop
    # Without the idf, or a few new words would outweigh any number of those that all examples use.
    known, whole = 0.0, 0.0
    for place in range(distinct):
        square = (scratch.sums[place] / scratch.idf[place]) ** 2
        known, whole = known + square * scratch.is_seen[place], whole + square
    wanted = exempt + state.kept_features + int((distinct - exempt) * state.kept_share)
    if distinct > wanted:
        distinct = _keep_heaviest(scratch, keys, distinct, wanted)
    square = 0.0
    for place in range(distinct):
        square += scratch.sums[place] * scratch.sums[place]
    scale = state.text_scale / math.sqrt(square)
    for place in range(distinct):
        values[place] = scratch.sums[place] * scale
    return distinct, words, unseen, known / whole


@inline
def _add_field(
    state: Record,
    scratch: TfidfScratch,
    places: Array,
    starts: Array,
    floor: float,
    least: float,
    weight: float,
) -> None:
    """Add a field's tf-idf, at norm 1, to the sums. `scratch.counts` is zero before and after."""
    distinct, own = 0, len(places)
    while own and starts[own - 1] == IN_PASSAGE:
        own -= 1
    for token in range(own):
        place, lead = places[token], state.lead_characters / (starts[token] - starts[0] + 1)
        lead = max(lead, state.frequent_floor * (scratch.priorities[place] == np.inf))
        places[distinct], scratch.leads[distinct] = place, max(floor, min(1.0, lead))
        distinct += scratch.counts[place] == 0
        scratch.counts[place] += 1
    # The words of passages come last, and add nothing to a word that the text itself has.
    for token in range(own, len(places)):
        place = places[token]
        if not scratch.counts[place]:
            lead = math.sqrt(state.passage_words / (len(places) - own))
            places[distinct], scratch.leads[distinct], scratch.counts[place] = place, lead, 1
            distinct += 1
    square = 0.0
    for at in range(distinct):
        scratch.leads[at] *= (1 + _log(scratch.counts[places[at]])) * scratch.idf[places[at]]
        square += scratch.leads[at] ** 2
    scale = weight / max(least, math.sqrt(square))
    for at in range(distinct):
        scratch.sums[places[at]] += scratch.leads[at] * scale
        scratch.counts[places[at]] = 0


@inline
def _keep_heaviest(scratch: TfidfScratch, keys: Array, distinct: int, wanted: int) -> int:
    """Drop all but about `wanted` features. The light ones of a long text add cost, and noise."""
    priorities = scratch.priorities[:distinct]
    low, high = f32(0), f32(0)
    for place in range(distinct):
        priorities[place] *= scratch.sums[place]
        high = max(high, priorities[place] if priorities[place] < np.inf else f32(0))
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
def _gather(tokens: Tokens, total: int, counts: Array, scratch: TfidfScratch, keys: Array) -> int:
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
            table.prefetch_bucket(counts, 0, len(counts) // BUCKET_CELLS, key)
            keys[u64(distinct)], scratch.counts[u64(distinct)] = key, tokens.kinds[token]
            distinct += 1
            scratch.places[at] = distinct
        scratch.token_places[token] = scratch.places[at] - 1
    return distinct
