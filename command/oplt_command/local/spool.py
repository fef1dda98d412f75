"""The rows that a model is to learn, in a scratch database, so that they can be reordered."""

import pickle
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter, itemgetter

from xxhash import xxh3_64_intdigest

from oplt import Example, InputError, Settings
from oplt.data.answer import with_input
from oplt.formats.batches import BATCH_SIZE, Batch, batched
from oplt.formats.order import LabelOrder
from oplt_command.files import InputFiles
from oplt_command.terminal import count_of, progress, say

_FIELDS = attrgetter(*(field.name for field in fields(Example)))
_REPEATED = """
SELECT id, place, body FROM rows
WHERE id IN (SELECT id FROM rows WHERE id IS NOT NULL GROUP BY id HAVING count(*) > 1)
ORDER BY id, place
"""


class Spool:
    """All the rows of some files, without those that a later row replaces or withdraws.

    `check` raises for an example that the model would refuse, and which so replaces nothing. As in
    a model, a machine's row never replaces a person's.
    """

    def __init__(self, inputs: InputFiles, check: Callable[[Example], None]) -> None:
        # SQLite keeps a database without a name in a temporary file, and removes that itself.
        self._db, self._readers = sqlite3.connect(""), inputs.readers
        self._db.execute("CREATE TABLE rows (place INTEGER PRIMARY KEY, id, reader, line, body)")
        order = LabelOrder()
        for batch in inputs.batches("Reading"):
            reader, rows = self._readers.index(batch.readers[0]), []
            for example, line in zip(batch.examples, batch.lines, strict=True):
                order.update(example)
                rows.append((example.id, reader, line, _packed(example)))
            self._db.executemany("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?)", rows)
        self._is_sorted = order.is_sorted
        self._keep_latest(check)

    def close(self) -> None:
        self._db.close()

    def needs_shuffling(self, settings: Settings) -> bool:
        """Whether their order would mislead a model of these settings. If so, the user is told."""
        is_misled = self._is_sorted and settings.algorithm == "oplt" and settings.preset == "fast"
        if is_misled:
            say("The examples are sorted by label, so they are learned in a random order.")
        return is_misled

    def _keep_latest(self, check: Callable[[Example], None]) -> None:
        db = self._db
        db.execute(f"CREATE TABLE repeated AS {_REPEATED}")
        for _, rows in groupby(db.execute("SELECT * FROM repeated ORDER BY rowid"), itemgetter(0)):
            standing, latest, is_by_person = list[tuple[int]](), None, False
            for _, place, body in rows:
                example = Example(*pickle.loads(body))
                if is_by_person and example.is_by_machine:
                    db.execute("DELETE FROM rows WHERE place=?", (place,))
                    continue
                if latest and example.is_by_id and not example.withdrawn:
                    example = with_input(example, latest)
                    db.execute("UPDATE rows SET body=? WHERE place=?", (_packed(example), place))
                is_taken = example.withdrawn or _passes(check, example)
                if is_taken:
                    is_by_person = not (example.withdrawn or example.is_by_machine)
                if example.withdrawn or (is_taken and not example.partial):
                    db.executemany("DELETE FROM rows WHERE place=?", standing)
                    standing = []
                    # A resumed model may have an earlier form too, which is still to be withdrawn.
                    if example.withdrawn and latest and not _passes(check, example):
                        db.execute("DELETE FROM rows WHERE place=?", (place,))
                    elif example.withdrawn:
                        latest = None
                        continue
                standing.append((place,))
                latest = None if example.is_by_id else example

    def batches(self, verb: str, seed: int | None) -> Iterator[Batch]:
        """In the files' order, or shuffled by a seed. The rows of one id keep their order."""
        (total,), order = self._db.execute("SELECT count(*) FROM rows").fetchone(), "place"
        if seed is not None:
            self._db.create_function("hash", 1, lambda key: _hash(key, seed))
            order = "hash(coalesce(id, place)), place"
        rows = self._db.execute(f"SELECT body, reader, line FROM rows ORDER BY {order}")
        found = ((Example(*pickle.loads(x)), self._readers[at], line, ()) for x, at, line in rows)
        with progress(f"{verb} the {'' if seed is None else 'shuffled '}examples") as move:
            for done, batch in enumerate(batched(found, BATCH_SIZE)):
                move(done * BATCH_SIZE / total, count_of(done * BATCH_SIZE, "example"))
                yield batch


def _packed(example: Example) -> bytes:
    return pickle.dumps(_FIELDS(example))


def _hash(key: str | int, seed: int) -> int:
    return xxh3_64_intdigest(f"{seed} {key!r}".encode()) >> 1


def _passes(check: Callable[[Example], None], example: Example) -> bool:
    try:
        check(example)
    except InputError:
        return False
    return True
