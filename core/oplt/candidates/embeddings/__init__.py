"""Embeddings as a source of candidates: the nearest labels' means, and the nearest examples."""
