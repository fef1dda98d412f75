"""Reading takes no lock against counting, so it must write nothing, not even the same value."""

import ctypes
import mmap
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from oplt import OPLT
from oplt.features import inputs
from oplt.features.columns import Columns
from tests.core.streams import stream
from tests.stored.model.behaviour import PROBES
from tests.stored.model.make import MODELS, taught


def protected(array):
    """A copy that NumPy takes for writable, in pages where a write ends the process."""
    pages = np.frombuffer(mmap.mmap(-1, array.nbytes + 1), np.uint8)
    copy = pages[: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    place, size = ctypes.c_void_p(pages.ctypes.data), ctypes.c_size_t(len(pages))
    assert ctypes.CDLL(None).mprotect(place, size, mmap.PROT_READ) == 0
    return copy


def protect(model):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    parts = model._model
    for name in ("state", "counts", "shingles"):
        setattr(parts.vectorizer, name, protected(getattr(parts.vectorizer, name)))
    parts.vectorizer.columns = Columns(*map(protected, parts.vectorizer.columns))
    parts.selector.trees = {cost: protected(tree) for cost, tree in parts.selector.trees.items()}
    scale = parts.calibration.scale
    parts.calibration.scale = scale._replace(values=protected(scale.values))
    if ranker := parts.ranker:
        classifiers = parts.stages["classifiers"]
        weights = classifiers.weights
        classifiers.weights = weights._replace(cells=protected(weights.cells))
        for owner, name in (ranker, "network"), (parts.store, "held"):
            arrays = getattr(owner, name)
            setattr(owner, name, arrays._make(map(protected, arrays)))
    for storage in (tree.storage for tree in parts.main.ensemble.trees):
        storage.arrays = storage.arrays._make(map(protected, storage.arrays))


def read_every_way():
    for name, settings in MODELS.items():
        protect(model := taught(name, settings))
        for options in ({}, {"select": "f1"}, {"select": "rare"}, {"include": ["first"]}):
            assert any(model.rank_many(PROBES, threshold=1e-9, **options))
        for x in PROBES:
            model.rank_one(x), model.explain_one(x, ["both"])
        model.list_labels("a"), model.node(), model.shape, model.digest()


def count_a_text():
    protect(model := OPLT())
    next(model._model.vectorizer.count(inputs.pack_list(["rye"])))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "is_stopped"), [("read_every_way", False), ("count_a_text", True)]
)
def test_only_learning_writes_to_a_model(work, is_stopped):
    script = f"from tests.core.model.test_readers import {work}; {work}()"
    code = subprocess.call([sys.executable, "-c", script], cwd=Path(__file__).parents[3])
    assert code in ((-signal.SIGSEGV, -signal.SIGBUS) if is_stopped else (0,))


@pytest.mark.slow
def test_a_model_that_ranks_while_it_learns_ends_as_one_that_does_not():
    X, Y = stream(5000, 50)
    busy, quiet = OPLT(), OPLT()
    learner = threading.Thread(target=busy.learn_many, args=(X, Y))
    learner.start()
    while learner.is_alive():
        busy.rank_many(X[:64], 1)
    quiet.learn_many(X, Y)
    assert busy.digest() == quiet.digest()
