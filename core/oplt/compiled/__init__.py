"""What the kernels of all stages share: the compiler's settings, vector types and hash tables.

A kernel is a compiled loop over flat arrays. It trusts its arguments and never resizes a model's
arrays. When one meets an unknown label or runs out of room it returns, and Python calls it again.
"""
