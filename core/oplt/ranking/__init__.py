"""The ranking stage: from an input's candidates to their order."""
