"""The memory stage: a bounded sample of past examples, to rehearse and to find neighbours in."""
