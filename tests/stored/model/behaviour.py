"""What a stored model holds and answers. Lines are compared in order, so add only at the end."""

from dataclasses import asdict

# Each step from text to weights shows in the scores of one of these.
TEXTS = [
    "Sourdough starters at altitude",
    "STRAßE ﬁnal Ｆｕｌｌ-width",
    "Cre\u0300me bru\u0302le\u0301e and café",
    "soft\u00adhyphen zero\u200dwidth",
    "C++ or C# at 10:30, M8x1.25 and a+b",
    "Ржаной хлеб на закваске",
    "Ψωμί ΟΔΟΣ İstanbul",
    "خبز الجاودار",
    "खट्टी रोटी बनाना",
    "天然酵母のパンを焼く",
    "호밀빵을 굽는 방법",
    "ขนมปังเปรี้ยว",
    "🍞 🎂 baking",
    "rye rye rye rye and wheat",
    {"title": "Rye loaf", "abstract": "A dense loaf that keeps for a week", "price": 3.0},
    " ".join(
        f"{word}{'x' * (n % 7)}{chr(97 + n)}" for n in range(26) for word in ("a", "be", "sea")
    ),
]
PROBES = [
    *TEXTS,
    "sourdoughy stars",
    "strasse final full",
    "crème brûlée",
    "softhyphen",
    "c 10 30",
    "酵母",
    "roman history",
    "never seen",
    "t0w0 t1w1 t2w2 t4w0",
    {"price": 12.0},
    {3: 1.0, "text": "t5w1"},
]


def behaviour(model):
    """Lines of plain data. It teaches the model, last."""
    yield ["settings", model.settings.to_dict()]
    yield ["counts", model.n_examples, model.n_labels, model.shape.nodes, model.shape.rows]
    yield ["labels", [asdict(info) for info in model.list_labels(limit=8)[1]]]
    names = {label: None if one.deprecated else one.name for label, one in model.concepts.items()}
    yield ["edits", names, [model.label_info(f"label {n}").label for n in (1, 2, 3)]]
    for index, x in enumerate(PROBES):
        yield [f"probe {index}", _rounded(model.rank_one(x, 2))]
    for select in ("rare", *model.settings.costs.split(",")):
        yield [select, _rounded(model.rank_one("t0w0 t1w1 t2w2", select=select))]
    model.learn_one("rye crispbread", ["late"])
    model.learn_one("t1w0 t1w2", ["label 1"])
    yield ["learned", *(_rounded(model.rank_one(x, 1)) for x in ("rye crispbread", "t1w0"))]


def _rounded(ranking):
    return [[label, round(score, 6)] for label, score in ranking]
