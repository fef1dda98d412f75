"""What the examples in the library's docstrings start from."""

from pathlib import Path
from typing import Any

import pytest

import oplt


@pytest.fixture(autouse=True)
def _names(
    doctest_namespace: dict[str, Any], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    doctest_namespace["OPLT"] = oplt.OPLT
    model = doctest_namespace["model"] = oplt.OPLT()
    model.learn_many(["Rye starter", "Icing a sponge"], [["bread"], ["cake", "icing"]])
