"""`oplt evaluate`: how well a model ranks the labels of examples that it has not learned."""

from typing import Annotated

import typer

import oplt
from oplt import Example, InputError, Label
from oplt.formats import Options
from oplt.metrics import RankingMetrics, SetMetrics, inverse_propensity
from oplt_command.files import Inputs, load_model
from oplt_command.flags import AsJson, Files, ModelFile, with_reading_flags
from oplt_command.terminal import count_of, say, show, show_json, show_table

_Ranking = list[tuple[Label, float]]
_AT_K = {"p": "P", "recall": "recall", "ndcg": "nDCG", "f1": "F1", "psp": "PSP"}
_OF_SETS = {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "example_f1": "example F1",
    "hamming_loss": "Hamming loss",
}


@with_reading_flags
def evaluate(
    model_file: ModelFile,
    files: Files,
    *,
    ks: Annotated[
        list[int] | None,
        typer.Option("-k", min=1, help="A rank to measure at. May be repeated. Default: 1, 3, 5."),
    ] = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="The score from which a label is in the set.")
    ] = 0.5,
    select: Annotated[
        str | None,
        typer.Option(help="Measure the sets chosen for f1, jaccard or hamming, not a threshold's."),
    ] = None,
    propensity: Annotated[
        tuple[float, float], typer.Option(metavar="A B", help="The propensity model of PSP@k.")
    ] = (0.55, 1.5),
    as_json: AsJson = False,
    reading: Options,
) -> None:
    """Measure a model on labelled examples, beside always giving the most frequent labels."""
    if not (0 <= propensity[0] <= 10 and 0 < propensity[1] <= 1000):
        raise InputError("--propensity", "must be A from 0 to 10, and B above 0 and up to 1000")
    if select == "rare":
        raise InputError("--select", "must be f1, jaccard or hamming; rare chooses no set")
    inputs, model = Inputs(files, reading), load_model(model_file)
    evaluation = _Evaluation(model, ks or [1, 3, 5], threshold, select, propensity)
    for batch in inputs.batches("Evaluating"):
        evaluation.update([example for example in batch.examples if not example.partial])
    examples = evaluation.ranking.n_examples
    if partial := inputs.examples - examples:
        say(f"Left out {count_of(partial, 'partial example')}, whose full labels are not known.")
    if not examples:
        raise InputError("", "no example is left to measure on")

    figures, baseline = evaluation.get()
    if as_json:
        counts = {"examples": examples, "bad_lines": inputs.bad_lines, "partial": partial}
        chosen = {"threshold": threshold} | ({"select": select} if select else {})
        show_json(figures | counts | chosen | {"baseline": baseline})
        return
    show(f"{count_of(examples, 'example')}; figures in percent.")
    rows = [["", "model", "baseline"]]
    sets = f"chosen for {select}" if select else f"at {threshold:g}"
    for key, figure in figures.items():
        name, _, k = key.partition("@")
        title = f"{_AT_K[name]}@{k}" if k else f"{_OF_SETS[name]} {sets}"
        digits = 4 if key == "hamming_loss" else 2
        rows.append([title, f"{100 * figure:.{digits}f}", f"{100 * baseline[key]:.{digits}f}"])
    show_table(rows)


class _Evaluation:
    """A model's figures, and those of a baseline that scores each label by its frequency."""

    def __init__(
        self,
        model: "oplt.OPLT",
        ks: list[int],
        threshold: float,
        select: str | None,
        propensity: tuple[float, float],
    ) -> None:
        self._model, self._k, self._threshold, self._select = model, max(ks), threshold, select
        _, listed = model.list_labels()
        # Asking the model about each label would have it search for near matches to unknown ones.
        counts = {str(info.label): info.examples for info in listed}
        active = [str(info.label) for info in listed if not info.retired]
        self._labels = set(counts)
        needed = threshold * model.n_examples
        self._frequent = active[: self._k]
        self._frequent_set = [label for label in active if counts[label] >= needed]
        a, b = propensity

        def weight(label: Label) -> float:
            return inverse_propensity(counts.get(str(label), 0), model.n_examples, a=a, b=b)

        self.ranking = RankingMetrics(ks=ks, weight=weight)
        self._baseline_ranking = RankingMetrics(ks=ks, weight=weight)
        self._sets, self._baseline_sets = SetMetrics(), SetMetrics()

    def update(self, examples: list[Example]) -> None:
        rankings = self._model.rank_many(examples, k=self._k)
        for example, ranking in zip(examples, rankings, strict=True):
            self._labels.update(example.labels)
            self.ranking.update(example.labels, ranking)
            self._sets.update(example.labels, self._set_of(example, ranking))
            self._baseline_ranking.update(example.labels, self._frequent)
            self._baseline_sets.update(example.labels, self._frequent_set)

    def _set_of(self, example: Example, top: _Ranking) -> _Ranking:
        if self._select:
            return self._model.rank_one(example, k=None, select=self._select)
        # Only where the whole top k passes the threshold can the set be larger.
        if len(top) == self._k and top[-1][1] >= self._threshold:
            return self._model.rank_one(example, k=None, threshold=self._threshold)
        return [(label, score) for label, score in top if score >= self._threshold]

    def get(self) -> tuple[dict[str, float], dict[str, float]]:
        n_labels = len(self._labels)
        return (
            self.ranking.get() | self._sets.get(n_labels=n_labels),
            self._baseline_ranking.get() | self._baseline_sets.get(n_labels=n_labels),
        )
