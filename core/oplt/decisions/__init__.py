"""The decision stage: from an order of labels to calibrated scores, and to sets."""
