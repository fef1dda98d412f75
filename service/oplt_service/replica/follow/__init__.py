"""Brings a model's entries to the fold: from the log, the archive or a snapshot, or stops."""
