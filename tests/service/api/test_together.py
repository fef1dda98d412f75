import asyncio

from oplt import InputError
from oplt.data.batch import Query
from oplt_service.api.together import rank_together
from tests.core.streams import about, trained


def test_predictions_that_arrive_together_share_a_call_and_keep_their_own_answers(monkeypatch):
    model, other = trained()._model, trained(100)._model
    asked = [(model, about(n), 5) for n in range(40)] + [(model, about(1), 2), (other, about(1), 2)]
    alone = [one.rank([text], Query(k))[0] for one, text, k in asked]
    sizes, rank = [], model.rank
    monkeypatch.setattr(model, "rank", lambda X, query: sizes.append(len(X)) or rank(X, query))

    async def ask():
        return await asyncio.gather(*(rank_together(one, x, Query(k)) for one, x, k in asked))

    assert asyncio.run(ask()) == alone
    assert sizes == [32, 8, 1]


def test_one_that_is_cancelled_or_refused_leaves_no_other_waiting():
    model = trained()._model

    async def ask(query):
        tasks = [asyncio.create_task(rank_together(model, about(n), query)) for n in range(3)]
        await asyncio.sleep(0)
        tasks[0].cancel()
        return (await asyncio.gather(*tasks, return_exceptions=True))[1:]

    assert asyncio.run(ask(Query())) == model.rank([about(1), about(2)], Query())
    assert [*map(type, asyncio.run(ask(Query(select="unknown"))))] == [InputError] * 2
