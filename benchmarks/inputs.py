"""Inputs as they are: numbers that nobody scaled, rules on a table's columns, and footers.

"Before" is a model whose recipe has no measurements, crosses or passages, as one of release 0.2.0.
Figures are P@1. Sorted streams are sorted by label.
"""

from dataclasses import replace
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import OPLT, CraftML, Example, FastXML, PfastreXML, Recipe, warm_up
from tests.core.features.cases import CASES, FOOTER, accuracy, drawn

_OFF = {"measurement_weight": 0.0, "cross_weight": 0.0, "passage_words": 0.0}
_BEFORE = Recipe(features=replace(Recipe().features, **_OFF))
_COLUMNS = ("Before", "Now", "Now, sorted")


def _taught(recipe: Recipe, train: list[Example]) -> OPLT:
    model = OPLT.from_recipe(recipe)
    with model.loading():
        model.learn_examples(train)
    return model


def _cells(train: list[Example], test: list[Example]) -> list[str]:
    runs = (_BEFORE, train), (Recipe(), train), (Recipe(), data.sorted_by_label(train))
    return [f"{accuracy(_taught(*run), test):.1f}" for run in runs]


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


def mulan(folder: Path) -> None:
    forests = "oplt's best forest", "Random forest", "Extra trees"
    heading("Measurements as published", "Set", *_COLUMNS, *forests)
    for name in "emotions", "scene", "yeast":
        train, test = data.examples(folder, name)
        row(name, *_cells(data.shuffled(train), test), *_forests(train, test))
    heading("Indicators", "Set", *_COLUMNS)
    for name in "medical", "enron", "Bibtex", "Delicious":
        train, test = data.examples(folder, name)
        row(name, *_cells(data.shuffled(train), test))


def rules() -> None:
    heading("Made-up tables of 1,000 rows", "What decides the label", *_COLUMNS)
    for title, case in CASES.items():
        row(title, *_cells(drawn(case, 1000), drawn(case, 1000, seed=1)))


def _in(form: str, examples: list[Example], every: int = 1) -> list[Example]:
    """Put one text in `every` into the form."""
    return [
        x if at % every else replace(x, text=form.format(x.text)) for at, x in enumerate(examples)
    ]


def footers(folder: Path) -> None:
    footer, header = f"{{}} {FOOTER}", f"{FOOTER} {{}}"
    title = "A passage of 60 words on each test text, after 3,000 examples: before, and now"
    heading(title, "Set", "Training texts with it", "Without it", "As a footer", "As a header")
    for name in "banking77", "cooking", "GoEmotions":
        train, test = data.examples(folder, name)
        train, tests = data.shuffled(train)[:3000], (test, _in(footer, test), _in(header, test))
        for share, examples in ("none", train), ("a fifth", _in(footer, train, every=5)):
            models = [_taught(recipe, examples) for recipe in (_BEFORE, Recipe())]
            cells = ("; ".join(f"{accuracy(model, one):.1f}" for model in models) for one in tests)
            row(name, share, *cells)


def main(folder: Path) -> None:
    warm_up()
    mulan(folder)
    rules()
    footers(folder)
