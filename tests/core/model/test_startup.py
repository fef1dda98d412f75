import os
import subprocess
import sys
from pathlib import Path

import pytest

# A new process, as this one may have loaded any kernel already.
USE_EVERYTHING = """
import oplt
from oplt.compiled.jit import KERNELS
from tests.stored.model.behaviour import PROBES, behaviour
from tests.stored.model.make import MODELS, taught

def loaded():
    return {(name, str(types)) for name, one in KERNELS.items() for types in one.signatures}

oplt.warm_up()
before = loaded()
for name, settings in MODELS.items():
    model = taught(name, settings)
    list(behaviour(model))
    model.rank_many(PROBES, None, threshold=0.1)
    model.rank_many(PROBES, include=["first"], known=[["label 0"]] * len(PROBES))
    model.explain_one(PROBES[14], ["first"])
    model.learn_examples([oplt.Example("t0w0", partial=True, rejected=("label 0",))])
print(len(before) == len(dict(before)) > 20, sorted(loaded() - before))

oplt.warm_up(everything=True)
before = loaded()
texts, labels = ["rye loaf", "sponge"] * 20, [["bread", "rye"], ["cake"]] * 20
for algorithm in "swiftxml", "craftml":
    forest = oplt.create(algorithm=algorithm, forest_trees=2).fit(texts, labels)
    forest.learn_one("rye", ["bread"], rejected=["cake"])
    forest.explain_one("rye", [label for label, _ in forest.rank_one("rye", known=["rye"])])
model = oplt.OPLT(embedding_size=2)
model.load_vocabulary({"tea": oplt.Concept("Tea", embedding=[1, 0])})
model.learn_one({"text": "rye", "embedding": [0, 1]}, ["bread"])
model.rank_one({"embedding": [1, 1]})
oplt.CondensedFilterTree(rounds=2).fit([{"a": 1}, {"b": 1}], [["x"], []]).learn_one({"a": 1}, ["x"])
print(sorted(loaded() - before))
"""

# Two small kernels of two packages stand for them all.
START_COLD = """
import sys
import oplt.model.pipeline
from oplt.compiled.jit import KERNELS

for name in KERNELS.keys() - {"oplt.labels.counting.tally", "oplt.compiled.table.count_keys"}:
    del KERNELS[name]
sys.executable = sys.argv[1]
for _ in range(2):
    oplt.warm_up(progress=print)
print(sum(len(one.stats.cache_hits) for one in KERNELS.values()), "from the cache")
"""


def run(script, *arguments, **variables):
    command, root = [sys.executable, "-c", script, *arguments], Path(__file__).parents[3]
    return subprocess.check_output(command, cwd=root, text=True, env=os.environ | variables)


@pytest.mark.slow
def test_after_warming_up_nothing_waits_for_a_kernel():
    assert run(USE_EVERYTHING) == "True []\n[]\n"


@pytest.mark.slow
def test_a_first_start_has_other_processes_compile_and_reports_progress(tmp_path):
    printed = run(START_COLD, sys.executable, NUMBA_CACHE_DIR=str(tmp_path))
    assert printed.splitlines() == ["0 2", "1 2", "2 2", "2 from the cache"]


def test_it_compiles_by_itself_where_it_cannot_start_a_process(tmp_path):
    printed = run(START_COLD, str(tmp_path / "no-python"), NUMBA_CACHE_DIR=str(tmp_path))
    assert printed.splitlines() == ["0 2", "1 2", "2 2", "0 from the cache"]
