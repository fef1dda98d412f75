"""Entries, and the state that they fold to, without any log."""

import io
import json
from dataclasses import asdict

from oplt import Recipe, Settings
from oplt_service.events import (
    Create,
    Entry,
    Limits,
    Position,
    encode,
)
from oplt_service.replica.fold.fold import Fold
from oplt_service.replica.state import State, write_snapshot


def create(limits=None, **model_settings):
    return encode(
        Create(
            recipe=Recipe(settings=Settings(**model_settings)).to_dict(),
            limits=asdict(Limits(**limits or {})),
        )
    )


def feedback(examples, key=None):
    return {b"json": json.dumps(examples).encode()} | ({b"key": key} if key else {})


def fold(events, state=None):
    state = state or State()
    folding = Fold(state)
    for number, fields in enumerate(events, state.cursor.ordinal + 1):
        if folding.add(entry := Entry.of(Position(number, 0), fields)):
            folding.mark_applied(entry, None)
    folding.finish()
    return state


def saved(state):
    write_snapshot(state, file := io.BytesIO())
    return file.getvalue()
