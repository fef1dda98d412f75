"""One registry of names, and the rules for renames, merges and retirement."""
