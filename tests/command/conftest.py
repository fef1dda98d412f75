import io
import json
import sys
from typing import NamedTuple

import pytest

from oplt import warm_up
from oplt_command import main

KITCHEN = """\
__label__bread __label__rye Rye sourdough starter
__label__bread Kneading sourdough loaves
__label__bread Crusty loaves with steam
__label__cake Sponge with icing
__label__tea Steeping green leaves
"""


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def kernels():
    """Without it, the first command on a new machine would also say that it compiles them."""
    warm_up()


@pytest.fixture
def oplt(kernels, capsys, monkeypatch, tmp_path):
    """Run the command in this process, in a folder of its own that holds kitchen.txt."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    (tmp_path / "kitchen.txt").write_text(KITCHEN * 4)

    def run(arguments, *, stdin="", code=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exit:
            main(arguments.split())
        outcome = Outcome(exit.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def trained(oplt):
    oplt("train kitchen.txt -o m.oplt")
    return "m.oplt"
