"""Compiled loops over flat arrays.

Kernels trust their arguments and never resize a model's arrays. When one meets an unknown label
or runs out of room it returns; Python grows the tree or the storage and calls it again.
"""
