"""Ranks the short predictions that arrive together as one batch, at half the cost for each.

No request waits for another to come: it only lets those that are there already have their turn.
"""

import asyncio
from dataclasses import dataclass, field

from oplt import Example
from oplt.data.batch import Query
from oplt.data.results import Ranking
from oplt.model import Model
from oplt_service.replica.priority import PRIORITY

# The event loop does nothing else while it ranks a group.
_LARGEST = 32


@dataclass(slots=True, eq=False)
class _Group:
    model: Model
    query: Query
    inputs: list[str | Example] = field(default_factory=list)
    rankings: list[Ranking] | None = None


_open: dict[asyncio.AbstractEventLoop, _Group] = {}


async def rank_together(model: Model, x: str | Example, query: Query) -> Ranking:
    loop = asyncio.get_running_loop()
    group = _open.get(loop)
    if not (
        group and group.model is model and group.query == query and len(group.inputs) < _LARGEST
    ):
        group = _open[loop] = _Group(model, query)
    index = len(group.inputs)
    group.inputs.append(x)
    try:
        await asyncio.sleep(0)
    finally:
        _open.pop(loop, None)
    if group.rankings is None:
        with PRIORITY:
            group.rankings = model.rank(group.inputs, query)
    return group.rankings[index]
