"""The embeddings stage: labels and examples as vectors, which propose and order candidates."""
