"""What a model file holds, and in which order."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from oplt.errors import ModelFileError, check_version
from oplt.features.vectorizer import TOKENISER, new_table
from oplt.kernels.jit import Array
from oplt.kernels.layout import STATE
from oplt.kernels.table import BUCKET_BYTES
from oplt.model import Model
from oplt.modelfile import checks, frames
from oplt.modelfile.checks import require
from oplt.settings import Settings
from oplt.tree import Tree
from oplt.tree.storage import Storage


def write(model: Model, file: IO[bytes]) -> None:
    for piece in frames.pieces(_header(model), _arrays(model)):
        file.write(piece)


def digest(model: Model) -> str:
    *_, checksum = frames.pieces(_header(model), _arrays(model))
    return checksum.hex()


def read(file: IO[bytes]) -> Model:
    reader = frames.Reader(file)
    try:
        model = _from_header(reader.header())
        for array in _arrays(model, to_fill=True):
            reader.fill(array)
        reader.verify()
        checks.check_model(model)
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, AttributeError) as error:
        raise ModelFileError(f"the model file is not valid: {error}") from error
    except MemoryError as error:
        raise ModelFileError("the model in this file does not fit in memory") from error
    return model


def _header(model: Model) -> dict[str, Any]:
    labels = model.labels
    names = ((name, n) for name, n in labels.numbers.items() if isinstance(name, str))
    return {
        "settings": model.settings.to_dict(),
        "examples": model.examples,
        "samples": model.calibration.samples,
        "labels": [form if isinstance(form, str) else [str(form)] for form in labels.forms],
        "former_names": sorted(pair for pair in names if str(labels.forms[pair[1]]) != pair[0]),
        "merged": sorted(labels.merged.items()),
        "retired": sorted(labels.retired),
        "withdrawn": sorted(labels.withdrawn),
        "vocabulary": sorted(labels.vocabulary.items()),
        "label_bytes": labels.bytes(),
        "recipe": _named(model.vectorizer.recipe),
        "count_buckets": model.vectorizer.bytes // BUCKET_BYTES,
        "trees": [_named(tree.storage.arrays.state) for tree in model.forest.trees],
    }


def _arrays(model: Model, *, to_fill: bool = False) -> Iterator[Array]:
    labels = model.labels
    yield np.frombuffer(labels.examples, np.int64) if to_fill else labels.example_counts()
    yield model.calibration.table
    yield model.selector.state
    yield model.vectorizer.counts
    for tree in model.forest.trees:
        yield from tree.storage.in_use().values()


def _named(record: Array) -> dict[str, Any]:
    return {name: record[name][0].tolist() for name in record.dtype.names or ()}


def _assign(record: Array, values: dict[str, Any]) -> Array:
    require(list(values) == list(record.dtype.names or ()), "a record has other fields")
    for name, value in values.items():
        require(np.all(np.abs(value) < (1e6 if record[name].dtype.kind == "f" else 2**62)), name)
        record[name] = value
    return record


def _from_header(header: Any) -> Model:
    """A model of the right sizes, with its arrays still to be read."""
    tokeniser = checks.count(header["recipe"]["tokeniser"])
    check_version("the model's tokeniser", tokeniser, TOKENISER)
    settings = Settings.from_dict(header["settings"])
    model = Model.empty(settings)
    model.examples = checks.count(header["examples"])
    model.calibration.samples = checks.count(header["samples"])
    _restore_labels(model, header)
    _assign(model.vectorizer.recipe, header["recipe"])
    buckets = checks.count(header["count_buckets"])
    require(0 < buckets * BUCKET_BYTES <= settings.max_memory, "the counts pass max_memory")
    model.vectorizer.counts = new_table(buckets)
    model.forest.pool = settings.max_memory - model.vectorizer.bytes
    require(len(header["trees"]) == settings.trees, "the number of trees is wrong")
    for index, values in enumerate(header["trees"]):
        storage = Storage(_assign(np.zeros(1, STATE), values))
        checks.check_state(storage, settings)
        storage.reserve(0, 0, keep=False)
        for name, length in storage.lengths().items():
            storage.hold(name, length)
        model.forest.trees[index] = Tree(storage)
    return model


def _restore_labels(model: Model, header: Any) -> None:
    labels = model.labels
    for form in header["labels"]:
        labels.add(checks.name(form) if isinstance(form, str) else int(checks.name(form[0])))
    for number, leaves in header["merged"]:
        labels.merged[checks.count(number)] = [checks.count(leaf) for leaf in leaves]
        # A merged label may have taken the name of one of its other leaves.
        labels.numbers[str(labels.forms[number])] = number
    for name, number in header["former_names"]:
        labels.numbers[checks.name(name)] = checks.count(number)
    # An integer form is a shortcut to what its name leads to.
    for form in labels.forms:
        labels.numbers[form] = labels.numbers[str(form)]
    labels.retired = set(map(checks.name, header["retired"]))
    labels.withdrawn = set(map(checks.name, header["withdrawn"]))
    labels.vocabulary = {checks.name(key): checks.name(name) for key, name in header["vocabulary"]}
    labels.other_bytes = checks.count(header["label_bytes"]) - labels.bytes()
