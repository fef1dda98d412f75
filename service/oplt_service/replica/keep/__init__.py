"""Moves what is learned from the log to the store: snapshot, archive, trim."""

from oplt_service.replica.keep.keeper import Keeper as Keeper
