import pytest

from oplt import OPLT
from tests.service.monitoring.test_quality import stream
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import Site, example


@pytest.mark.slow
def test_each_change_in_a_models_life_is_logged_once_and_not_again_on_a_restart(tmp_path, caplog):
    def told():
        records = [record for record in caplog.records if record.name == "oplt.replica"]
        lines = (record.getMessage() for record in records)
        return [line.split(" at ")[0] for line in lines if line.startswith("Model books")], records

    caplog.set_level("INFO", "oplt")
    with Site(tmp_path) as site:
        replica = site.start()
        books = Model(replica.http, "books")
        books.call("PUT", json={"sample_every": 1})
        for examples in (stream(3000), stream(300, seed=1, shift=7)):
            books.teach([one.to_dict() for one in examples])
        books.teach(example(1, source="bot"))
        books.rebuild(without={"source": "bot"})
        books.import_(OPLT())
        books.call("DELETE")
        lines, records = told()
        assert lines == [
            "Model books: it is created.",
            "Model books: its P@1 has fallen; see its quality.",
            "Model books: a rebuild begins",
            "Model books: the rebuild ends",
            "Model books: it is imported.",
            "Model books: it is deleted.",
        ]
        assert [r.counts["left_out"] for r in records if hasattr(r, "counts")] == [1]
        replica.crash()
        site.start()
        assert [line for line in told()[0] if "goes on from" not in line] == lines
