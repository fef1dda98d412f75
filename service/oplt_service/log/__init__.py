"""The log: one ordered stream of entries for each model, on Redis or in SQLite."""

from oplt_service.log.base import Head, Log, Page

__all__ = ["Head", "Log", "Page"]
