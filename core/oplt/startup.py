"""Loading the kernels before the first example needs them."""

import io
from collections.abc import Callable
from typing import Any

from numba.core import event

from oplt.estimator import OPLT


def warm_up(on_compile: Callable[[], None] | None = None) -> None:
    """Load the kernels that learning and ranking use.

    They are compiled on a machine's first run, and cached.

    Args:
        on_compile: Called once, before anything is compiled.

    >>> warm_up()
    """
    pending = [on_compile] if on_compile else []

    class Announce(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announce()):
        _exercise()


def _exercise() -> None:
    model = OPLT(preset="accurate", arity=2, trees=2)
    model.learn_many(["é a", "b", "c"], [["a"], ["b"], ["c", "d"]])
    model.learn_one("a", ["b"], rejected=["a"])
    model.learn_one("a", [], partial=True, rejected=["a", "b", "c", "d"])
    model.explain_one("a", [label for label, _ in model.rank_one("a")])
    single = OPLT(preset="fast", growth="cpet")
    single.learn_many(["a", "b", "c"], [["a"], ["b"], ["c"]])
    single.rank_one("a")
    single.rank_one("a", select="f1")
    single.rank_one("a", select="rare")
    model.rank_one("a", known=["a"])
    # Enough words to reach the ceiling.
    model.reconfigure(max_memory="1MB")
    model.learn_many(
        [" ".join(map(str, range(n, n + 2000))) for n in range(0, 20_000, 2000)],
        [["a", "b"]] * 10,
    )
    single.learn_many([{str(n): 1 for n in range(40_000)}] * 2, [["a"], ["b"]])
    single.reconfigure(max_memory="1MB")
    model.save(file := io.BytesIO())
    OPLT.load(io.BytesIO(file.getvalue()))
