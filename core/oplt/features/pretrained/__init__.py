"""A sentence encoder's parts, read from the files that its makers published.

sentence-transformers, model2vec and fastembed read the same files, but none of them can be
installed beside `tokenizers` 1. The tests hold vectors that the first two gave.
"""
