"""A paired test of two models, on examples that are held out from both.

The measure is the reciprocal rank of an example's best true label. Corrections are the examples
that the present model got wrong, so by P@1 on them no other model could look much worse. Nor
can they show what a rebuild loses of the inputs that the present model gets right, so where it
drops many examples, and is not clearly better, those are tests too.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from oplt import Example
from oplt.data.batch import Batch, Query
from oplt.features.encoder import embed_logged
from oplt.model import Model
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.rebuild.spool import Record, Step

# One input in `_EVERY` may be held out. The very last examples would be no test: in a file that is
# sorted by label, they have labels that neither model has met.
_EVERY, _MOST = 5, 1000
FEWEST = 50
_DEPTH = 10
# Clearly worse: loss >= _MARGIN * present, and loss > _Z * its standard error.
_MARGIN, _Z = 0.05, 3.0
# Dropped examples are tests if they are this share of all. A few are likely to be plainly wrong.
_MANY_DROPPED = 1 / 3


def hold_out(steps: Iterable[Step]) -> dict[int, Example]:
    """The latest test examples, by the hash of their input.

    Each has a true label. A rejection alone is no test, as a model that knows nothing passes it.
    """
    held: dict[int, Example] = {}
    for step in steps:
        if not (isinstance(step, Record) and step.example.labels) or step.example.is_by_id:
            continue
        if (key := _input_hash(step.example)) % _EVERY == 0:
            held.pop(key, None)
            held[key] = step.example
            if len(held) > _MOST:
                del held[next(iter(held))]
            PRIORITY.yield_to_predictions()
    return held


def many_dropped(present: Iterable[Step], kept: dict[int, Example]) -> dict[int, Example]:
    """The present model's test examples that a rebuild lacks, if they are many."""
    held = hold_out(present)
    dropped = {key: example for key, example in held.items() if key not in kept}
    return dropped if len(dropped) >= _MANY_DROPPED * len(held) else {}


def common(first: Iterable[Step], second: Iterable[Step]) -> Iterator[Record]:
    """The records that two spools share. Both are in the log's order."""
    others = (step for step in second if isinstance(step, Record))
    other = next(others, None)
    for record in (step for step in first if isinstance(step, Record)):
        while other and other[1:] < record[1:]:
            other = next(others, None)
        if other and other[1:] == record[1:]:
            yield record


class Remainder:
    """The steps without any example of a held-out input, whatever its id, source or labels."""

    def __init__(self, steps: Iterable[Step], held: dict[int, Example]) -> None:
        self._steps, self._held = steps, held

    def __iter__(self) -> Iterator[Step]:
        for step in self._steps:
            if (
                not isinstance(step, Record)
                or step.example.is_by_id
                or _input_hash(step.example) not in self._held
            ):
                yield step


def reciprocal_ranks(model: Model, examples: list[Example]) -> NDArray[Any]:
    """For each example, 1 / the rank of its best true label, or 0 past `_DEPTH`."""
    numbers, found = model.labels.numbers, []
    query = Query(k=_DEPTH, threads=1, alternatives=True)
    left = iter(examples)
    while run := list(islice(left, PRIORITY.batch_size)):
        run = embed_logged(model.recipe.settings, run)
        rankings = model.rank(Batch.of(run).inputs, query)
        for example, ranking in zip(run, rankings, strict=True):
            # By number, since a label may have been renamed or merged.
            true = {numbers.get(label) for label in example.labels}
            if families := model.labels.families:  # Ranked as a model without them would.
                mentioned = {families.of(model.labels.broader.present(y)) for y in example.labels}
                own = (pair for pair in ranking if families.of(pair[0]) in mentioned)
                ranking = sorted(own, key=lambda pair: -pair[1])[:_DEPTH]
            hits = (1 / at for at, (y, _) in enumerate(ranking, 1) if numbers[y] in true)
            found.append(next(hits, 0.0))
        PRIORITY.yield_to_predictions()
    return np.array(found)


def compare(present: NDArray[Any], rebuilt: NDArray[Any], remark: str = "") -> dict[str, Any]:
    """The figures and the verdict, from both models' reciprocal ranks.

    >>> compare(np.ones(100), np.tile([1, 0.5], 50))["verdict"]
    'worse'
    """
    gains = rebuilt - present
    gain, error = float(gains.mean()), float(gains.std(ddof=1)) / math.sqrt(len(gains))
    is_clear = abs(gain) > _Z * error and abs(gain) >= _MARGIN * present.mean()
    verdict = ("better" if gain > 0 else "worse") if is_clear else "similar"
    said = f"clearly {verdict}" if is_clear else "not clearly better or worse"
    old, new = _figures(present), _figures(rebuilt)
    detail = (
        f"On {len(gains):,} held-out examples, the rebuilt model is {said}: "
        f"P@1 goes from {old['p_at_1']:.1%} to {new['p_at_1']:.1%}, "
        f"and the mean reciprocal rank from {old['mrr']:.3f} to {new['mrr']:.3f}.{remark}"
    )
    figures = {"present": old, "rebuilt": new, "standard_error": round(error, 4)}
    return {"verdict": verdict, "detail": detail, "examples": len(gains)} | figures


def not_compared(cause: str) -> dict[str, Any]:
    detail = f"It was not compared with the present model, as {cause}."
    figures = dict.fromkeys(["present", "rebuilt", "standard_error"])
    return {"verdict": "unknown", "detail": detail, "examples": 0} | figures


def _figures(ranks: NDArray[Any]) -> dict[str, float]:
    return {"p_at_1": round(float(np.mean(ranks == 1)), 4), "mrr": round(float(ranks.mean()), 4)}


def _input_hash(example: Example) -> int:
    """An encoder's embedding only repeats the text, and earlier examples may lack it."""
    if example.text is None and example.features is None:
        return xxh3_64_intdigest(example.embedding)
    given = [example.text, example.features]
    return xxh3_64_intdigest(orjson.dumps(given, option=orjson.OPT_SORT_KEYS))
