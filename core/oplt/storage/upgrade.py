"""Converting the model files of earlier releases. No other module knows their layouts.

Labels, examples, counts and weights carry over, so a model at first answers nearly as it did. From
then on it learns by today's rules.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from xxhash import xxh3_64_intdigest

from oplt.compiled.arrays import Array
from oplt.errors import check_version
from oplt.stage import Stage
from oplt.storage.checks import count, require

Fill = Callable[[Array], None]
"""It reads the file's next array into the one that it is given."""

# ruff: noqa: C408
# fmt: off

# The inputs of version 2's network, under today's names.
_INPUTS_2 = (
    "label.one", "trees.odds", "trees.score", "trees.gap", "trees.place", "trees.unlisted",
    "trees.best", "neighbours.vote", "neighbours.log_vote", "neighbours.even_vote",
    "neighbours.density", "neighbours.co_occurrence", "neighbours.nearest",
    "neighbours.nearest_of_all", "neighbours.nearest_ratio", "neighbours.same_input",
    "label.log_count", "label.rarity", "names.coverage", "names.whole_name", "names.strength",
    "classifiers.margin", "classifiers.share", "classifiers.gap",
)

# fmt: on


def _record(**fields: str) -> np.dtype[Any]:
    """From the names of the fields of each type, in order."""
    return np.dtype(
        [(name, f"<{kind}") for kind, names in fields.items() for name in names.split()]
    )


_ENTRY_2 = _record(i8="start serial", i4="features labels rejected id given", i2="partial removed")
_STORE_LABEL_2 = _record(f8="examples last run agreed missed evidence")
_RANKER_LABEL_2 = _record(f4="examples bias trust squares")
_MEAN_2 = _record(f8="scale weight examples last run")
# A label is its number plus one, negated if it was rejected. 0 is a free slot.
_VECTOR_2 = np.dtype([("scale", "<f8"), ("id", "<u8"), ("labels", "<i4", (12,))])


def from_version_1(header: Any) -> Any:
    """A header of version 2. The arrays of the two versions are the same."""
    check_version("the model's tokeniser", count(header["recipe"]["tokeniser"]), 1)
    return {
        "recipe": {"version": 1, "settings": header["settings"]},
        "examples": header["examples"],
        "labels": header | {"names": header["labels"], "bytes": header["label_bytes"]},
        "calibration": header["samples"],
        "sets": None,
        "features": header["recipe"] | {"buckets": header["count_buckets"]},
        "trees": header["trees"],
    }


def read_version_2(fill: Fill, header: Any, stages: Mapping[str, Stage]) -> None:
    """Fill an empty model's stages. The file has its arrays by position, with no names."""

    def unchanged(stage: Stage, name: str) -> None:
        assert stage.version == 1, f"the stage {name} has changed, and needs a conversion here"
        stage.restore(header[name])
        for array in stage.arrays().values():
            fill(array)

    def read(dtype: Any, *shape: int) -> Array:
        fill(array := np.zeros([count(length) for length in shape], dtype))
        return array

    unchanged(stages["labels"], "labels")
    if "forest" in stages:
        # It had no calibration and no sets, which start as a new model's do.
        parts = cast(Any, stages["forest"]).parts
        unchanged(parts["features"], "features")
        unchanged(stages["features"], "later_features")
        for name in ("space", "splits", "leaves"):
            unchanged(parts[name], name)
        return
    table = read(np.float64, 3, 26)
    _put(stages["calibration"], table=table, checkpoint=table)
    stages["calibration"].arrays()["tally"]["samples"] = count(header["calibration"])
    cast(Any, stages["calibration"]).doubt_scores()
    sets = stages["sets"].arrays().values()
    for tree, stored in zip(sets, read(np.float64, len(sets), 8, 15), strict=True):
        tree[:] = stored
    unchanged(stages["features"], "features")
    unchanged(stages["trees"], "trees")
    if "memory" not in header:
        return

    n_labels, (size, room, used, cells) = len(header["labels"]["names"]), header["memory"]
    store = {
        "sorted_share": read(np.float64, 1),
        "labels": read(_STORE_LABEL_2, n_labels),
        "entries": read(_ENTRY_2, used),
        "cells": read(np.uint32, cells),
        "values": read(np.int16, cells),
        "postings": read(np.uint32, (1 + room // 24) * 16),
        "ids": read(np.uint32, (1 + size // 4) * 16),
    }
    unchanged(stages["names"], "names")
    buckets = read(np.uint32, count(header["classifiers"][0]) * 16)
    old_layers, by_label = read(np.float32, 2, 25, 16), read(_RANKER_LABEL_2, n_labels)
    inputs, layers = stages["ranker"].header()["inputs"], stages["ranker"].arrays()["layers"]
    layers[:] = 0
    layers[:2, [*map(inputs.index, _INPUTS_2), -1]] = old_layers

    if "embeddings" in header:
        settings, limits = header["recipe"]["settings"], header["recipe"]["embeddings"]
        length, memory = settings["embedding_size"], settings["max_memory"]
        n_means = min(n_labels, int(memory * limits["labels_share"]) // (2 * length + 40))
        most_rows = int(memory * limits["examples_share"]) // (length + _VECTOR_2.itemsize)
        n_rows = min(header["embeddings"][1], max(1, min(most_rows, limits["most_examples"])))
        regression = read(np.float64, 12, 11)
        means, records = read(np.int16, n_means, length), read(_MEAN_2, n_means)
        vectors, rows = read(np.int8, n_rows, length), read(_VECTOR_2, n_rows)
        _join_rankers(
            stages["ranker"], stages["embeddings"], by_label, regression, header["examples"]
        )
        serials = _join_stores(store, rows)
        stages["embeddings"].restore({"rows": n_rows})
        _put(stages["embeddings"], means=means, labels=records, vectors=vectors, rows=rows)
        stages["embeddings"].arrays()["rows"]["serial"] = serials

    layers[-1] = layers[0]  # The checkpoint.
    _put(stages["ranker"], labels=by_label)
    more, more_cells = len(store["entries"]) - used, len(store["cells"]) - cells
    stages["store"].restore(
        {
            "entries": [used + more, min(size + more, 2**20)],
            "cells": [cells + more_cells, room + more_cells],
            "id_buckets": len(store["ids"]) // 16,
            "posting_buckets": len(store["postings"]) // 16,
        }
    )
    _put(stages["store"], **store)
    entries = stages["store"].arrays()["entries"]
    entries["weight"], entries["completeness"] = 1, entries["partial"] == 0
    # The sizes of its complete examples say how far a partial answer can be trusted.
    sizes = entries["labels"][entries["partial"] + entries["removed"] == 0]
    cast(Any, stages["completeness"]).count(sizes[-5000:])
    if header["recipe"]["settings"].get("teach_names"):
        cast(Any, stages["refit"]).count_names(len(header["labels"]["vocabulary"]))
    _convert_classifiers(stages, buckets)


def _convert_classifiers(stages: Mapping[str, Stage], buckets: Array) -> None:
    """Kernels read the labels and the store for this, so those are checked first."""
    require(len(buckets) > 0, "the classifiers have no bucket")
    for name in ("labels", "store"):
        stages[name].check()
    stages["labels"].finish_loading()
    keys, counts = stages["features"].arrays()["counts"].reshape(-1, 2, 8).transpose(1, 0, 2)
    by_count = keys[counts > 0][np.argsort(~counts[counts > 0], kind="stable")]
    # The two highest keys are the model's own features, which are not counted.
    features = np.append(np.array([2**32 - 1, 2**32 - 2], np.uint32), by_count)
    cast(Any, stages["classifiers"]).convert(buckets, features)


def _put(stage: Stage, **arrays: Array) -> None:
    """Copy arrays to the start of the stage's own; records by the fields that both have."""
    own = stage.arrays()
    for name, array in arrays.items():
        target = own[name][: len(array)]
        if array.dtype.names is None:
            target[:] = array
        for field in set(array.dtype.names or ()) & set(target.dtype.names or ()):
            target[field] = array[field]


def _join_stores(store: dict[str, Array], rows: Array) -> Array:
    """Version 2 kept labels beside each embedding. Returns the serial number of each one's entry.

    That is the entry of its id or, without one, the oldest unclaimed entry with the same labels.
    An embedding that finds none gets an entry with no features, which is put before all others.
    """
    held, cells = store["entries"], store["cells"]
    unclaimed = defaultdict[Any, deque[int]](deque)
    for start, serial, features, labels, rejected, id, _, _, removed in held.tolist():
        own = cells[start + features :][: labels + rejected + id]
        slots = frozenset([*own[:labels] + 1, *-1 - own[labels : labels + rejected].astype(int)])
        name = own[labels + rejected :].tobytes().rstrip(b"\xff")
        if not removed:
            unclaimed[xxh3_64_intdigest(name) if id else slots].append(serial)

    serials, added, added_cells = [], list[Any](), list[int]()
    for _, id, slots in rows.tolist():
        if matches := unclaimed.get(id or frozenset(slots[slots != 0].tolist())):
            serials.append(matches.popleft())
        elif len(held) + len(added) < 2**20:
            labels, rejected = (slots[slots > 0] - 1).tolist(), (-slots[slots < 0] - 1).tolist()
            serials.append(serial := len(added) - len(rows))
            added.append(
                (len(added_cells), serial, 1, len(labels), len(rejected), 0, len(labels), 1, 0)
            )
            added_cells += [1, *labels, *rejected]
        else:
            serials.append(-len(rows) - 1)

    held["start"] += len(added_cells)
    store["entries"] = np.append(np.array(added, _ENTRY_2), held)
    store["cells"] = np.append(np.array(added_cells, np.uint32), cells)
    store["values"] = np.append(np.zeros(len(added_cells), np.int16), store["values"])
    for entry_numbers in (store["postings"], store["ids"].reshape(-1, 2, 8)[:, 1]):
        entry_numbers[entry_numbers > 0] += len(added)
    return np.array(serials, np.int64)


def _join_rankers(ranker: Any, source: Any, by_label: Array, regression: Array, age: int) -> None:
    """Fold version 2's second ranker, a logistic regression, into the network.

    It took the network's log odds z, their gap to the best, and the evidence of embeddings e:

        odds = w₀ + w₁ z + (w₂ + w₃ trust) gap + w · e

    Its weights go to the linear unit, whose columns hold z and the gap as they are before the
    network adds to them. What the network adds is scaled by `w₁ + 0.9 (w₂ + w₃ trust)`, where 0.9
    is a typical slope of the gap in z.
    """
    require(np.isfinite(regression).all(), "bad embeddings")
    one, odds, gap, trusted_gap, mean_odds, share, nearness, example_gap, vote, log_vote, rarity = (
        regression[0]
    )
    # Under its prior of 100, the Kalman filter's precision holds Σ gap² and Σ trust gap².
    squares, trusted = np.linalg.inv(regression[1:])[2, 2:4] - (100, 0)
    least_trust = 0.4 * age / (age + 200)
    trust = np.clip(trusted / squares, least_trust, 1) if squares > 1 else least_trust
    scale = odds + 0.9 * (gap + trusted_gap * trust)

    inputs, weights = ranker.header()["inputs"], ranker.arrays()["layers"][0]
    weights[-1, 1:] *= scale
    weights[:-1, 0] = (
        scale * weights[:-1, 0] + (scale - 1) * age / (age + 100) * ranker.network.prior
    )
    by_label["bias"] *= scale
    by_label["trust"] *= scale
    weights[inputs.index("label.rarity"), 0] += rarity
    by_column = dict(
        present=one,
        word_odds=4 * odds,
        word_gap=4 * gap,
        trusted_gap=4 * trusted_gap,
        mean_odds=4 * mean_odds,
        mean_share=share,
        mean_nearness=2 * nearness,
        example_gap=4 * example_gap,
        vote=vote,
        log_vote=4 * log_vote,
    )
    for (name, _), in_base in zip(source.columns, source.base_weights, strict=True):
        weights[inputs.index(f"embeddings.{name}"), 0] = by_column[name] - in_base
