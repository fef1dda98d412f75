"""A state as a file: a JSON header, the duplicate window, erased records and the model file."""

import struct
from collections import deque
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
import orjson
from pydantic import TypeAdapter

from oplt import ModelFileError, NewerModelFileError
from oplt.model import Model, factory
from oplt_service.errors import DamagedError, NewerFormatError
from oplt_service.events import START, Limits
from oplt_service.monitoring.quality import Quality
from oplt_service.replica.state.duplicates import DuplicateWindow
from oplt_service.replica.state.erased_records import ErasedRecords
from oplt_service.replica.state.erasure import Erasure
from oplt_service.replica.state.lineage import Attempt, Lineage, StoredCursor, StoredPosition
from oplt_service.replica.state.state import SKIPPED_KEPT, Skipped, State

_SIZE = struct.Struct("<Q")
_WORD = np.dtype("<u8")
_ROW_BYTES = 3 * _WORD.itemsize


@dataclass
class _Header:
    """Its fields, at every depth, are the format: a change raises the version of `SNAPSHOT`."""

    cursor: StoredCursor
    origin: StoredCursor
    logged_bytes: int
    born: StoredPosition
    milestone: StoredPosition
    switched: StoredPosition
    files: dict[str, StoredPosition]
    limits: Limits
    n_learned: int
    n_skipped: int
    lineage: Lineage
    rebuild: Attempt | None
    skipped: list[Skipped]
    quality: dict[str, Any]
    window_examples: int
    window_oldest: int
    window_entries: int
    has_model: bool
    erasures: list[Erasure] = field(default_factory=list)
    window_at_import: tuple[int, int, int] = (0, 0, 0)
    """Its examples, oldest and entries. Its table follows the other window's."""
    discarded: StoredPosition = START.position
    erased: dict[str, int] | None = None
    """By key, how many rows follow. None before version 3."""
    strays: list[tuple[StoredPosition, list[int]]] = field(default_factory=list)
    n_erased: int = 0
    recipe_version: int = 0


_HEADER = TypeAdapter(_Header)
# The header's fields that are stored as the state has them, each with its name in the state.
_SAME = """cursor origin logged_bytes switched files limits n_learned n_skipped lineage rebuild
erasures discarded n_erased recipe_version"""
_COPIED = {name: name for name in _SAME.split()} | {"born": "started", "milestone": "snapshot_due"}


def write_snapshot(state: State, file: BinaryIO) -> None:
    table, at_import = state.window.table(), state.window_at_import
    import_table = at_import.table()
    header = _Header(
        **{stored: getattr(state, name) for stored, name in _COPIED.items()},
        skipped=list(state.skipped),
        quality=state.quality.to_json(),
        window_examples=state.window.examples,
        window_oldest=state.window.oldest,
        window_entries=table.shape[1],
        window_at_import=(at_import.examples, at_import.oldest, import_table.shape[1]),
        has_model=state.model is not None,
        erased={key: len(rows) for key, rows in state.erased.tables.items()},
        strays=list(state.strays.items()),
    )
    text = orjson.dumps(_HEADER.dump_python(header, mode="json"))
    file.write(_SIZE.pack(len(text)) + text)
    file.write(table.data)
    file.write(import_table.data)
    for rows in state.erased.tables.values():
        file.write(rows.astype(_WORD).tobytes())
    if state.model is not None:
        state.model.save(file)


def read_snapshot(file: BinaryIO) -> State:
    try:
        (size,) = _SIZE.unpack(file.read(_SIZE.size))
        header = _HEADER.validate_python(orjson.loads(file.read(size)))
        window = DuplicateWindow(header.window_examples, header.window_oldest)
        window.read_table(file, header.window_entries)
        examples, oldest, entries = header.window_at_import
        window_at_import = DuplicateWindow(examples, oldest)
        window_at_import.read_table(file, entries)
        erased = {
            key: np.frombuffer(file.read(rows * _ROW_BYTES), _WORD)
            .reshape(rows, 3)
            .astype(np.uint64)
            for key, rows in (header.erased or {}).items()
        }
        quality = Quality.from_json(header.quality)
    except (struct.error, KeyError, TypeError, ValueError) as error:
        # The error's own words may quote the header, which holds users' labels and ids.
        raise DamagedError(f"it is not a valid snapshot ({type(error).__name__})") from None
    if header.erased is None and header.born != header.origin.position:
        header.discarded = header.born
    return State(
        **{name: getattr(header, stored) for stored, name in _COPIED.items()},
        skipped=deque(header.skipped, SKIPPED_KEPT),
        quality=quality,
        window=window,
        window_at_import=window_at_import,
        erased=ErasedRecords(erased),
        strays=dict(header.strays),
        model=read_model(file) if header.has_model else None,
    )


def read_model(file: BinaryIO) -> Model:
    """The library's model file, within a file of the store."""
    try:
        return factory.load(file)
    except NewerModelFileError as error:
        raise NewerFormatError(str(error)) from None
    except ModelFileError as error:
        raise DamagedError(str(error)) from None
