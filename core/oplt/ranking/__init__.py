"""From an input's candidates to its answer: their order, calibrated scores, and sets."""
