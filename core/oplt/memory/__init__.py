"""The one store of past examples, with a sparse and a dense index to find neighbours in it."""
