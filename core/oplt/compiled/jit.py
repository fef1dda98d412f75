"""How kernels are compiled and cached. There is no fast-math: equal streams give equal bits."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from oplt.compiled import steps

# Casts. An unsigned index spares Numba the check for a negative one.
i64: Any = np.int64
u64: Any = np.uint64
f32: Any = np.float32

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: dict[str, Any] = {}
"""Those of the modules imported so far, by their full names."""

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (oplt[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """An entry point for Python, cached on disk. Its annotations must give the exact types."""
    folder = _cache_folder(function.__module__)
    before = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder or before
    try:
        dispatcher = numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = before
    KERNELS[f"{function.__module__}.{function.__name__}"] = dispatcher
    return cast(F, dispatcher)


def step(function: F) -> F:
    """A part of a kernel. It cannot make an array or return a slice.

    In return it counts no references to its arrays, which would cost more than the arithmetic.
    """
    steps.declare(function)
    return function


def inline(function: F) -> F:
    """A step that runs too often to pay for a call."""
    steps.declare(function, inline=True)
    return function


def allocating(function: F) -> F:
    """A part of a kernel that makes arrays or returns a slice. A step cannot call it."""
    steps.declare(function, allocates=True)
    return function


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's text, and the names of the package's own that it imports; empty for no module."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    text = path.read_text("utf-8") if path.is_file() else ""
    imported = []
    for parent, names in _IMPORT.findall(text):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))]
    return text, imported


@cache
def _cache_folder(module: str) -> str | None:
    """A writable folder named after the module's source, and that of all that it imports.

    Numba checks only the file that a function is in, and would miss an edit to what it calls.
    """
    digest, modules = hashlib.sha256(numba.__version__.encode()), [module]
    for name in modules:
        text, imported = _source(name)
        digest.update(text.encode())
        modules += [other for other in dict.fromkeys(imported) if other not in modules]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for base in filter(None, (numba.config.CACHE_DIR, user_cache)):
        folder = os.path.join(base, "oplt", digest.hexdigest()[:16])
        try:
            os.makedirs(folder, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None
