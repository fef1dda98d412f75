"""A command's model, new or from its file, with a word to the user if kernels must compile."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import oplt
from oplt import ModelFileError
from oplt_command.terminal import say

if TYPE_CHECKING:
    from oplt import OPLT


def new_model(settings: Mapping[str, Any]) -> "OPLT":
    _warm_up()
    return oplt.OPLT(**settings)


def load_model(path: Path) -> "OPLT":
    with path.open("rb") as file:
        _warm_up()
        try:
            return oplt.OPLT.load(file)
        except ModelFileError as error:
            raise type(error)(f"{path}: {error}") from None


def _warm_up() -> None:
    oplt.warm_up(lambda: say("Compiling the kernels for this machine, for about a minute."))
