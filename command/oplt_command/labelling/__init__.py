"""`oplt label`: a language model works through a review queue, as one more reviewer."""
