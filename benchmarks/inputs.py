"""P@1 on numbers that nobody scaled, beside forests."""

from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import OPLT, CraftML, Example, FastXML, PfastreXML, warm_up
from tests.core.features.cases import accuracy


def _own(train: list[Example], test: list[Example]) -> str:
    model = OPLT()
    with model.loading():
        model.learn_examples(train)
    return f"{accuracy(model, test):.1f}"


def _forests(train: list[Example], test: list[Example]) -> list[str]:
    """The best of oplt's forests, and scikit-learn's two."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.preprocessing import MultiLabelBinarizer

    split, columns, labels = data.as_split(train, test), DictVectorizer(), MultiLabelBinarizer()
    own = (kind().fit(split.x_train, split.y_train) for kind in (FastXML, PfastreXML, CraftML))
    found = [max(accuracy(forest, test) for forest in own)]
    x, y = columns.fit_transform(split.x_train).toarray(), labels.fit_transform(split.y_train)
    for kind in RandomForestRegressor, ExtraTreesRegressor:
        forest = kind(300, max_features="sqrt", random_state=0).fit(x, y)
        best = labels.classes_[forest.predict(columns.transform(split.x_test)).argmax(axis=1)]
        hits = sum(label in true for label, true in zip(best, split.y_test, strict=True))
        found.append(100 * hits / len(test))
    return [f"{one:.1f}" for one in found]


def main(folder: Path) -> None:
    warm_up()
    forests = "oplt's best forest", "Random forest", "Extra trees"
    heading("Numbers as they are", "Set", "oplt", "Sorted by label", *forests)
    for name in "emotions", "scene", "yeast":
        train, test = data.examples(folder, name)
        orders = data.shuffled(train), data.sorted_by_label(data.shuffled(train))
        row(name, *(_own(order, test) for order in orders), *_forests(train, test))
