import io
import signal

import pytest

from oplt import OPLT
from oplt.label_tree import search
from oplt.label_tree.tree import Tree
from oplt.threads import uninterrupted
from tests.core.streams import stream, trained


@pytest.fixture(autouse=True)
def _python_handles_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def interrupt_in(monkeypatch, method, owner=Tree):
    original = getattr(owner, method)

    def interrupted(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(owner, method, interrupted)


def test_an_interrupted_batch_leaves_the_model_of_its_first_examples(monkeypatch):
    model, twin = OPLT(), OPLT()
    texts, labels = stream(3000, 200)
    interrupt_in(monkeypatch, "push_down")
    with pytest.raises(KeyboardInterrupt):
        model.learn_many(texts, labels)
    assert 0 < model.n_examples < 3000
    # The refit that a load puts off to its end is still to come.
    twin._model._loads = 1
    twin.learn_many(texts[: model.n_examples], labels[: model.n_examples])
    model.save(file := io.BytesIO())
    assert OPLT.load(io.BytesIO(file.getvalue())).digest() == twin.digest()


def test_an_interrupted_prediction_leaves_the_model_free_to_learn(monkeypatch):
    model = trained()
    interrupt_in(monkeypatch, "workspace", search)
    with pytest.raises(KeyboardInterrupt):
        model.rank_one("t1w1")
    model.learn_one("more", ["new"])
    assert model.n_examples == 601


def test_a_second_interrupt_gets_through():
    reached = []

    def insist():
        with uninterrupted:
            for count in (1, 2):
                signal.raise_signal(signal.SIGINT)
                reached.append(count)

    with pytest.raises(KeyboardInterrupt):
        insist()
    assert reached == [1]
