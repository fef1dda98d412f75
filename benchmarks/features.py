"""What keeping only a long text's heaviest features costs, and a text in one field or two.

"By rule" is 30,000 TIB-SID records, each labelled with whichever of three frequent words it holds.
"""

import re
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, labels_only, precision, row
from oplt import OPLT, Example, Recipe, warm_up

_FAST = Recipe().with_settings({"preset": "fast"})
_RECIPES = {
    "Recipe 1": Recipe.from_dict({}),
    "Recipe 2": _FAST,
    "Every feature": replace(_FAST, features=replace(_FAST.features, kept_share=1.0)),
}
_WORDS = ("book", "new", "buch")


def joined(example: Example) -> Example:
    text = " ".join(example.text.get(field, "") for field in ("title", "abstract"))
    return replace(example, text=text)


def _by_rule(example: Example) -> Example:
    """Labelled with the frequent words that its text holds."""
    words = re.findall(r"\w+", (example := joined(example)).text.lower())
    return replace(example, labels=tuple(word for word in _WORDS if word in words) or ("none",))


def _cell(recipe: Recipe, train: list[Example], test: list[Example]) -> str:
    model, start = OPLT.from_recipe(recipe), time.process_time()
    with model.loading():
        model.learn_examples(train)
    seconds = time.process_time() - start
    first = precision([e.labels for e in test], labels_only(model.rank_many(test, threads=1)))[0]
    return f"{first:.1f}; {seconds:.1f} s; {model.memory_bytes / 1e6:.0f} MB"


def main(folder: Path) -> None:
    warm_up()
    heading("Features kept, with the fast preset: P@1, training and size", "Set", *_RECIPES)
    train, test = data.examples(folder, "TIB-SID")
    sets = {name: data.examples(folder, name) for name in data.TEXT_SETS}
    sets["By rule"] = [*map(_by_rule, train[:30_000])], [*map(_by_rule, test[:4000])]
    for name, (learned, tested) in sets.items():
        row(name, *(_cell(recipe, data.shuffled(learned), tested) for recipe in _RECIPES.values()))
    heading("TIB-SID with title and abstract in one text", "Preset", "P@1, training and size")
    row("accurate", _cell(Recipe(), [*map(joined, data.shuffled(train))], [*map(joined, test)]))
