"""Numbers are used as they are, at any scale. A 0 is the same as a missing number.

A measurement x, such as a price or a year, needs no scaling. With `u = asinh((x - centre) /
spread)`, it gives u, its sine and its cosine, so that a linear classifier can single out a range.
In a row of few numbers it also gives bins of several widths, and its exact value.

Other numbers are counts, weights or indicators. One with |x| > 1 becomes sign(x) × (1 + ln |x|),
and if their norm is above 1 they are scaled to 1. A row of norm 1, as of tf-idf or an embedding,
has been scaled already, and holds no measurements.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import i64, inline, kernel, step, u64
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_CELLS
from oplt.features import crosses
from oplt.features.columns import Columns, is_dense, is_settled, observe, place_of
from oplt.features.crosses import Terms, joint_key
from oplt.features.tfidf import count_key
from oplt.features.words import LENGTH_KEY

# A measurement has `_SMOOTH` features and then its bins, of which the last is its exact value.
_SMOOTH, FEATURES_PER_NUMBER = 4, 9
# Bins fade out as a row nears `NARROW` numbers, and the sine and cosine from `_WIDE` to twice that.
# The wider a row, the less the detail of one column is worth its time.
NARROW, _WIDE = 32, 256
# No difference of two values may overflow.
_LARGEST = 1e300


class Row(NamedTuple):
    """One input's numbers."""

    keys: Array
    values: Array
    weights: Array
    """Empty if all are 1."""


@inline
def _damp(number: float) -> float:
    """Sublinear scaling, as for a word's count."""
    return number if abs(number) <= 1 else math.copysign(1 + math.log(abs(number)), number)


@inline
def _may_measure(state: Record, row: Row) -> bool:
    square, has_one = 0.0, False
    for value in row.values:
        square, has_one = square + value * value, has_one | (abs(value) == 1)
    # An indicator beside tiny numbers has norm 1 too.
    is_scaled = abs(square - 1) < 1e-5 and not has_one
    return state.measurement_weight > 0 and not is_scaled


@inline
def _density(state: Record, columns: Columns, key: int, value: float, seen: int) -> float:
    """That of a measurement, or else 0. Like idf, it counts the present row."""
    place = place_of(columns, key) if state.measurements else NONE
    if is_settled(columns, place):
        return columns.records[place].density  # type: ignore[no-any-return]
    density = min(1.0, (seen + 1) / (state.rows + 1))
    may_be = place != NONE or (value != 1 and state.measurements < state.most_measurements)
    return density if may_be and is_dense(state, density) else 0.0


@step
def new_measurements(state: Record, counts: Array, columns: Columns, row: Row) -> int:
    """How many records of columns it takes to count this row."""
    new = 0
    for index in range(len(row.keys) if _may_measure(state, row) else 0):
        key, value = row.keys[index], row.values[index]
        if value != 0 and value != 1 and place_of(columns, key) == NONE:
            new += _density(state, columns, key, value, count_key(state, counts, key, False)) > 0
    return new


@step
def weigh_numbers(
    state: Record,
    counts: Array,
    columns: Columns,
    counting: bool,
    row: Row,
    has_text: bool,
    densities: Array,
    terms: Terms,
    keys: Array,
    values: Array,
) -> tuple[int, bool]:
    """Returns the number of features, and whether any was seen. Categories are added to `terms`.

    Measurements and other numbers share the squared norm by how many there are of each.
    `densities` gets the density of each measurement's column, and 0 for any other number.
    """
    for key in row.keys:
        table.prefetch_bucket(counts, 0, len(counts) // BUCKET_CELLS, key)
    may_measure = _may_measure(state, row)
    present, measured, ones, unseen, unseen_ones, familiar = 0, 0, 0, 0, 0, False
    for index in range(len(row.keys)):
        key, value, densities[index] = row.keys[index], row.values[index], 0.0
        if value:
            seen = count_key(state, counts, key, counting)
            if may_measure:
                densities[index] = _density(state, columns, key, value, seen)
            present, measured = present + 1, measured + (densities[index] > 0)
            unseen, familiar = unseen + (seen == 0), familiar | (seen > 0)
            ones, unseen_ones = ones + (value == 1), unseen_ones + ((value == 1) & (seen == 0))
        elif state.measurements:
            familiar |= place_of(columns, key) != NONE
    earlier = state.rows
    if counting and present:
        state.rows += 1
        # The values of a category are no sign of a vocabulary, however many there are.
        state.columns += unseen - unseen_ones * (ones <= crosses.CATEGORIES)
    added = 0
    if present > measured:
        scale = math.sqrt(1 - measured / present)
        category = state.category_weight if has_text else 1.0
        added = _weigh_others(state, row, densities, scale, category, keys, values)
    if measured:
        scale = state.measurement_weight if has_text else state.number_scale
        rest = keys[added:], values[added:]
        scale *= math.sqrt(measured / present)
        added += _weigh_measurements(columns, row, densities, scale, present, *rest)
    is_narrow = present - measured <= crosses.CATEGORIES and present < NARROW
    is_narrow &= state.cross_weight > 0
    for index in range(len(row.keys) if measured or is_narrow else 0):
        key, value = row.keys[index], row.values[index]
        if densities[index]:
            if counting:
                observe(state, columns, key, _bounded(value), densities[index])
            key = _exact_key(key, value)
        if is_narrow and (densities[index] or value == 1):
            seen = count_key(state, counts, key, counting and densities[index] > 0)
            # An indicator has been counted above.
            seen -= counting and densities[index] == 0
            crosses.add_term(terms, key, seen, earlier, ~index, True, _weight(row, index))
    return added, familiar


@inline
def _weight(row: Row, index: int) -> float:
    return row.weights[index] if len(row.weights) else 1.0


@step
def _weigh_others(
    state: Record,
    row: Row,
    densities: Array,
    share: float,
    category: float,
    keys: Array,
    values: Array,
) -> int:
    """If their norm is above 1, `ln(norm)` becomes a feature. A 1 is multiplied by `category`."""
    square, added = 0.0, 0
    for index in range(len(row.keys)):
        square += _damp(row.values[index]) ** 2 * (densities[index] == 0)
    length = max(1.0, math.sqrt(square))
    scale = state.number_scale / length * share
    for index in range(len(row.keys)):
        value = row.values[index]
        if value and not densities[index]:
            weight = _weight(row, index) * (scale * (category if value == 1 else 1.0))
            keys[u64(added)], values[u64(added)] = row.keys[index], _damp(value) * weight
            added += 1
    if length > 1.001:
        keys[added], values[added] = LENGTH_KEY, state.length_weight * math.log(length) * share
        added += 1
    return added


@step
def _weigh_measurements(
    columns: Columns,
    row: Row,
    densities: Array,
    norm: float,
    present: int,
    keys: Array,
    values: Array,
) -> int:
    """`present` counts all the numbers of the row."""
    bins, waves = max(0.0, 1 - present / NARROW) / 2, max(0.0, min(1.0, 2 - present / _WIDE))
    added, square, each = 0, 0.0, FEATURES_PER_NUMBER if bins else _SMOOTH
    for index in range(len(row.keys)):
        if densities[index]:
            key, value, first = row.keys[index], row.values[index], added
            u = _position(columns, key, value)
            _write_keys(key, value, u, keys[first : first + each])
            # The first says that it is present, which tells more in a column that is often 0.
            values[first] = bins + 2 * (1 - densities[index])
            values[first + 1] = max(-4.0, min(u, 4.0))
            values[first + 2] = waves * math.sin(math.pi / 2 * u)
            values[first + 3] = waves * math.cos(math.pi / 2 * u)
            for at in range(first, first + each):
                feature = values[at] if at < first + _SMOOTH else bins
                keys[added], values[added] = keys[at], feature * _weight(row, index)
                added, square = added + (feature != 0), square + feature * feature
    for at in range(added):
        values[at] *= norm / math.sqrt(square)
    return added


@inline
def _bounded(value: float) -> float:
    return max(-_LARGEST, min(value, _LARGEST))


@inline
def _position(columns: Columns, key: int, value: float) -> float:
    """It is linear near the centre and logarithmic far from it, so an outlier does no harm."""
    place = place_of(columns, key)
    if place == NONE or _bounded(value) == columns.records[place].centre:
        return 0.0
    column = columns.records[place]
    deviation = _bounded(value) - column.centre
    return math.asinh(_bounded(deviation / (column.spread or abs(deviation))))


@inline
def _leading_bits(value: float, bits: int) -> int:
    """The sign, the exponent and so many significant bits of a number, as an integer."""
    fraction, exponent = math.frexp(value)
    return i64(np.rint(fraction * (1 << bits))) << 12 | exponent & 0xFFF  # type: ignore[no-any-return]


@inline
def _part_key(key: int, part: int, cell: int) -> int:
    return joint_key(joint_key(key, part), cell)


@inline
def _exact_key(key: int, value: float) -> int:
    """Equal as float32, so that it does not matter in which type a number comes."""
    return _part_key(key, 8, _leading_bits(value, 24))


@inline
def _write_keys(key: int, value: float, u: float, keys: Array) -> None:
    """Two bins go by u. Two go by the value alone, and serve if the sample was not typical."""
    keys[0] = key
    for part in range(1, _SMOOTH):
        keys[part] = joint_key(key, part)
    if len(keys) > _SMOOTH:
        keys[4] = _part_key(key, 4, math.floor(2 * u))
        keys[5] = _part_key(key, 5, math.floor(8 * u))
        keys[6] = _part_key(key, 6, _leading_bits(value, 1))
        keys[7] = _part_key(key, 7, _leading_bits(value, 4))
        keys[8] = _exact_key(key, value)


@kernel
def keys_of(columns: Columns, key: int, value: float) -> Array:
    """Those of all the features that a number has if it is a measurement."""
    keys = np.empty(FEATURES_PER_NUMBER, np.uint32)
    _write_keys(key, value, _position(columns, key, value), keys)
    return keys
