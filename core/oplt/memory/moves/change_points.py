"""Where the rate of a sequence of Bernoulli trials has risen."""

import numpy as np

from oplt.compiled.arrays import Array

# A change point needs so many witnesses, and this log-likelihood ratio.
WITNESSES, SURE = 3, 9.0


def change_point(is_new: Array) -> tuple[float, int]:
    """The highest log-likelihood ratio for a rise in the rate of `is_new`, and the rise's place."""
    places = is_new.nonzero()[0][: 1 - WITNESSES]
    if not len(places):
        return 0.0, len(is_new)
    ratios = rise(is_new, places)
    return float(ratios.max()), int(places[ratios.argmax()])


def rise(is_new: Array, places: Array) -> Array:
    """The log-likelihood ratio for a higher rate from each place on, against one rate."""
    (hits,), total = is_new.nonzero(), len(is_new)
    before = hits.searchsorted(places)
    split = _fit(before, places) + _fit(len(hits) - before, total - places)
    return (split - _fit(len(hits), total)) * (before * total < len(hits) * places)  # type: ignore[no-any-return]


def _fit(hits: Array | int, trials: Array | int) -> Array:
    """The greatest log-likelihood of so many Bernoulli trials."""
    counts = np.array([hits, trials - hits, trials])
    terms = counts * np.log(np.maximum(counts, 1))
    return terms[0] + terms[1] - terms[2]  # type: ignore[no-any-return]
