import subprocess
import sys
from pathlib import Path

# A new process, as this one may have loaded any kernel already.
SCRIPT = """
import sys
import oplt
from tests.stored.model.behaviour import PROBES, behaviour
from tests.stored.model.make import MODELS, taught

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("oplt.")]
    kernels = {one for each in modules for one in vars(each).values() if hasattr(one, "py_func")}
    return {(one.__name__, str(signature)) for one in kernels for signature in one.signatures}

oplt.warm_up()
before = loaded()
for name, settings in MODELS.items():
    model = taught(name, settings)
    list(behaviour(model))
    model.rank_many(PROBES, None, threshold=0.1)
    model.rank_many(PROBES, include=["first"])
    model.explain_one(PROBES[14], ["first"])
    model.learn_examples([oplt.Example("t0w0", partial=True, rejected=("label 0",))])
print(len(before) > 20, sorted(loaded() - before))
"""


def test_after_warming_up_nothing_waits_for_a_kernel():
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=root, text=True)
    assert printed == "True []\n"
