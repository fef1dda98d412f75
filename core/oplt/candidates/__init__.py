"""The sources of candidate labels. `source.py` has their interface."""
