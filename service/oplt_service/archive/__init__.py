"""What outlives the log: snapshots, trimmed events and model files, in a directory or on S3."""

from oplt_service.archive.shelf import Segment, Shelf, shelved_models
from oplt_service.archive.store import DamagedError, Store

__all__ = ["DamagedError", "Segment", "Shelf", "Store", "shelved_models"]
