"""Making a kernel ready before its first call, for the types that its annotations give."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock


def compile_now(kernel: Any) -> Any:
    """Make a kernel ready for its annotated types, from the cache if it is there.

    Returns its entry point, which takes those types on trust.
    """
    return kernel.compile(tuple(map(numba.typeof, _sample_arguments(kernel.py_func))))


def load(kernel: Any) -> bool:
    """As `compile_now`, but only from the cache. False if the kernel is not there."""
    refusing = event.install_listener("numba:compile", _RefuseToCompile())
    # The lock keeps other threads from compiling, and so from being refused.
    with global_compiler_lock, refusing, suppress(_NotCachedError):
        compile_now(kernel)
        return True
    return False


class _NotCachedError(Exception):
    pass


class _RefuseToCompile(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        raise _NotCachedError

    def on_end(self, _: Any) -> None:
        pass


def _sample_arguments(function: Callable[..., Any]) -> tuple[Any, ...]:
    """A value of each annotated type, for a function or a named tuple.

    >>> def kernel(costs: Annotated[Any, np.float32, 2], k: int) -> None: ...
    >>> _sample_arguments(kernel)
    (array([], shape=(0, 0), dtype=float32), 0)
    """
    hints = get_type_hints(function, include_extras=True)
    return tuple(_sample(hint) for name, hint in hints.items() if name != "return")


def _sample(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        dtype, dimensions = (*get_args(hint), 1)[1:3]
        return np.frombuffer(b"", np.uint32) if dtype is str else np.zeros((0,) * dimensions, dtype)
    if get_origin(hint) is tuple:
        return tuple(map(_sample, get_args(hint)))
    return hint(*_sample_arguments(hint))
