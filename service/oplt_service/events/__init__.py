"""What a log holds: entries at positions, and the events that they encode."""

from oplt_service.events.entry import START, Cursor, Entry, Position
from oplt_service.events.kinds import (
    Clear,
    Configure,
    Create,
    Delete,
    Edit,
    Event,
    Feedback,
    Mark,
    Merge,
    NewerEventError,
    Rename,
    Restore,
    Retire,
    Switch,
    Vocabulary,
    decode,
    encode,
)
from oplt_service.events.limits import Limits
from oplt_service.events.names import DEFAULT_MODEL, NAME_PATTERN, check_model_name, is_model_name
from oplt_service.events.parsing import parse_json

__all__ = [
    "DEFAULT_MODEL",
    "NAME_PATTERN",
    "START",
    "Clear",
    "Configure",
    "Create",
    "Cursor",
    "Delete",
    "Edit",
    "Entry",
    "Event",
    "Feedback",
    "Limits",
    "Mark",
    "Merge",
    "NewerEventError",
    "Position",
    "Rename",
    "Restore",
    "Retire",
    "Switch",
    "Vocabulary",
    "check_model_name",
    "decode",
    "encode",
    "is_model_name",
    "parse_json",
]
