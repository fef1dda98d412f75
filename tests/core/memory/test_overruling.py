"""A review of a machine's labels, where it has given one of them very often."""

from oplt.memory import overruling
from oplt.memory.store import ExampleStore
from tests.core.model.test_machines import MERGED, a_tenth_by_people, loaded, pairs, right


def test_a_common_label_is_divided_without_unpacking_all_its_entries(monkeypatch):
    sizes, unit_vectors = [], ExampleStore.unit_vectors

    def counted(store, numbers):
        sizes.append(int((store.entries["labeller"][numbers] == overruling.BY_MACHINE).sum()))
        return unit_vectors(store, numbers)

    monkeypatch.setattr(overruling, "_SAMPLE", 60)
    monkeypatch.setattr(ExampleStore, "unit_vectors", counted)
    model = loaded(a_tenth_by_people())
    assert 0 < max(sizes) <= 60
    assert pairs(model) == {*MERGED.items()}
    assert min(one.examples for one in model.disagreements) > 90
    assert min(right(model, MERGED), right(model)) > 0.9
