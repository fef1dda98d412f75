"""The model file: a model's exact state, versioned, checksummed and free of pickles."""

from oplt.modelfile.contents import digest, read, write
from oplt.modelfile.paths import read_path, replace

__all__ = ["digest", "read", "read_path", "replace", "write"]
