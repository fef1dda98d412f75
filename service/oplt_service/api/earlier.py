"""Finds what feedback by id alone refers to, where the model itself cannot.

The model may keep no inputs, or have dropped this one. The input that was last sent under the id is
then taken from the history, and logged with the correction.
"""

import asyncio
from collections.abc import Iterator, Mapping

from fastapi import Request

from oplt import Example, InputError
from oplt.data.answer import with_input
from oplt_service.api.lookup import reach_end_of_log, replica_of
from oplt_service.errors import UnavailableError
from oplt_service.events import Entry
from oplt_service.events.limits import Recalled
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.rebuild.rollback import Filter
from oplt_service.replica.redaction import read_items
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.duplicates import content_hash, key_hash
from oplt_service.replica.state.erased_records import name_of

# While a model learns a request of more examples than this, it may well evict an input that a later
# correction needs. Such a request takes all its inputs from the history.
_FEW = 20


async def find_earlier(
    request: Request, served: ServedModel, examples: Mapping[int, Example], timeout: float
) -> tuple[dict[int, Example], dict[int, InputError]]:
    """By index: the corrections that now have their input, and why others cannot be acted on."""
    found, lacking = await asyncio.to_thread(_among, served, examples)
    if lacking or len(examples) > _FEW:
        # The earlier example may be logged, and not yet learned.
        if not await reach_end_of_log(replica_of(request), served, timeout):
            raise UnavailableError("This replica has yet to learn what an id may refer to. Retry.")
        found, lacking = await asyncio.to_thread(_among, served, examples)
    wanted = set(lacking)
    if len(examples) > _FEW:
        corrections = {at for at, one in examples.items() if one.is_by_id and not one.withdrawn}
        wanted |= corrections - found.keys()
    if wanted:
        async with request.app.state.history_readers:
            ids = {examples[index].id for index in wanted}
            sent = await asyncio.to_thread(_last_sent, served, ids)
        for index in wanted:
            if earlier := sent.get((example := examples[index]).id):
                lacking.pop(index, None)  # A withdrawal may be a retry, as only the fold can tell.
                if not example.withdrawn:
                    found[index] = _recalled(example, earlier)
    return found, lacking


def _among(
    served: ServedModel, examples: Mapping[int, Example]
) -> tuple[dict[int, Example], dict[int, InputError]]:
    """As `find_earlier`, going by the model and by the request's own examples."""
    found, lacking, before = {}, {}, dict[str | None, Example]()
    for index, example in examples.items():
        if not example.is_by_id:
            before[example.id] = example
        elif example.id not in before:
            try:
                served.model.check_id(str(example.id), withdraws=example.withdrawn)
            except InputError as error:
                lacking[index] = error
        elif not example.withdrawn:
            found[index] = _recalled(example, before[example.id])
    return found, lacking


def _last_sent(served: ServedModel, ids: set[str | None]) -> dict[str | None, Example]:
    """For each of these ids, the latest example in the history that has an input.

    A retry is not the latest, and one that was undone serves only where there is no other.
    """
    standing, undone, keyed = {}, {}, set[int]()
    filters = [*map(Filter, served.state.lineage.exclusions)]
    for entry, index, example in _sent_under(served, ids):
        if any(one.matches(example, entry.position, index) for one in filters):
            undone[example.id] = example
            continue
        if key := entry.fields.get(b"key"):
            if (identity := key_hash(key, index, content_hash(example))) in keyed:
                continue
            keyed.add(identity)
        standing[example.id] = example
    return undone | standing


def _sent_under(served: ServedModel, ids: set[str | None]) -> Iterator[tuple[Entry, int, Example]]:
    state = served.state
    for entries in served.history.read_available(state.lineage.after, served.position):
        for entry in entries:
            for index, item in () if b"type" in entry.fields else read_items(entry)[0].items():
                if name_of(item, "id") in ids and not state.erased.has(item):
                    try:
                        example = served.limits.read_logged(item)
                    except InputError:
                        continue
                    if not example.is_by_id:
                        yield entry, index, example
            PRIORITY.yield_to_predictions()


def _recalled(correction: Example, earlier: Example) -> Example:
    return Recalled.of(with_input(correction, earlier))
