"""From raw scores to what a user gets: calibrated scores, sets, and rare labels."""
