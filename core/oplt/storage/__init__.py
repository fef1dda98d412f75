"""The model file: a model's exact state, versioned, checksummed and free of pickles."""
