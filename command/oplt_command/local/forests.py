"""What `oplt train` does differently for a forest."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import oplt
from oplt import InputError
from oplt.forest_recipe import FORESTS
from oplt_command.terminal import progress


@contextmanager
def first_pass(model: "oplt.Estimator", *, epochs: int, plan: bool, resume: bool) -> Iterator[None]:
    """A new forest grows its trees at the end of this block. A resumed one keeps its splits."""
    is_forest = model.settings.algorithm in FORESTS
    if is_forest and (epochs > 1 or plan):
        flag = "--tree" if plan else "--epochs"
        raise InputError(flag, "is for label trees, not for a forest; leave it out")
    with ExitStack() as bars, ExitStack() as stack:
        if is_forest and not resume and isinstance(model, oplt.ForestEstimator):
            # The bar must wait for those of the files to end.
            bar = cache(lambda: bars.enter_context(progress("Growing trees")))
            stack.enter_context(model.fitting(progress=lambda n, of: bar()(n / of, f"{n} of {of}")))
        yield
