from importlib import import_module
from pathlib import Path

import pytest

from tests.surface.promises import compare
from tests.surface.python_surface import MODULES, of_value

ROOT = Path(__file__).parents[2]


def rank(x, k=5, *, select=None): ...


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda x, k=5, threads=1, *, select=None, more=0: 0, []),
        (lambda x, k=5: 0, ["gone: rank takes select"]),
        (lambda x, *, k=5, select=None: 0, ["gone: rank takes k in place 2"]),
        (lambda x, k=3, *, select=None: 0, ["gone: rank takes k as 5 by default"]),
        (lambda x, k=5, *, select: 0, ["new: rank, but requires select"]),
    ],
)
def test_only_a_change_that_breaks_a_caller_is_a_break(later, broken):
    assert compare(set(of_value("rank", rank)), set(of_value("rank", later))).broken == broken


def test_no_private_module_offers_names():
    sources = ROOT.glob("*/oplt*/**/*.py")
    offering = {path.resolve() for path in sources if "\n__all__ = " in path.read_text("utf-8")}
    assert offering == {Path(import_module(name).__file__).resolve() for name in MODULES}
