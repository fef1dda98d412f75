"""`oplt evaluate`: how well a model ranks the labels of examples that it has not learned."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError, Label
from oplt.formats import Options
from oplt.formats.batches import Batch
from oplt.metrics import RankingMetrics, SetMetrics, inverse_propensity
from oplt_command.files import InputFiles, check_output
from oplt_command.flags import AsJson, ModelOrFile, with_reading_flags, with_served
from oplt_command.local.analysis import LOWEST_THRESHOLD, Analysis
from oplt_command.local.families import OneFamily, by_family, output_of, show_heading
from oplt_command.local.levels import Levels
from oplt_command.local.report import report_files, show_report, tables_of, write_report
from oplt_command.rankers import Ranker, Served
from oplt_command.terminal import count_of, say, show, show_json, show_table

_AT_K = {"p": "P", "recall": "recall", "ndcg": "nDCG", "f1": "F1", "psp": "PSP"}
_OF_SETS = {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "example_f1": "example F1",
    "hamming_loss": "Hamming loss",
}


@with_reading_flags
@with_served
def evaluate(
    model_file: ModelOrFile = None,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="One or more files of examples; - is standard input."),
    ] = None,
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
    precision: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Find the threshold that gives this precision, as 0.95."),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Add each label, confused pairs and confident errors.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write that report: .html with plots, or .csv."),
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, help="How many rows a report lists: 10, or 200 in a file.")
    ] = None,
    as_json: AsJson = False,
    served: Served,
    reading: Options,
) -> None:
    """Measure a model on labelled examples, beside always giving the most frequent labels.

    Labels that the model has never seen count as misses, and an example with no
    label scores 0. Partial examples are counted and left out. --precision tries
    thresholds in steps of 0.001 on these very examples, so mind the interval
    that comes with its answer. With -o report.csv, the confused pairs and the
    errors go to report-confusions.csv and report-errors.csv.

    With a taxonomy, each level has how often the best label is right down to it,
    and what --back-off gives at --threshold: by_level and back_off in JSON.

    With families, each is measured on the examples that mention it, and has a report
    of its own, as in report-queue.html. JSON has the keys below under families.

    --json gives figures from 0 to 1. The keys p@k, recall@k, f1@k, ndcg@k and
    psp@k measure the ranking. The keys macro_f1, micro_f1, example_f1 and
    hamming_loss measure the labels at --threshold or of --select; macro_f1
    averages over the labels that were true or predicted at least once.
    calibration_error is the mean gap between the best label's score and its
    precision, over ten bins. baseline has the same figures for the most frequent
    labels. There are also examples, bad_lines, unlabelled, model_labelled and
    partial; with --report, by_label, confusions and errors; and with --precision,
    at_precision, which is null if no threshold will do.
    """
    if not (0 <= propensity[0] <= 10 and 0 < propensity[1] <= 1000):
        raise InputError("--propensity", "must be A from 0 to 10, and B above 0 and up to 1000")
    if select == "rare":
        raise InputError("--select", "must be f1, jaccard or hamming; rare chooses no set")
    if rows and not (report or output):
        raise InputError("--rows", "needs --report or --output")
    model_file, files = served.split(model_file, files or [])
    if not files:
        raise InputError("FILE", "is missing; give the examples to measure on")
    inputs = InputFiles(files, reading)
    with served.open(model_file) as model:
        inputs.read_for(model.settings)
        most, parts = rows or (200 if output else 10), by_family(model)
        outputs = {name: output and output_of(name, output) for name in parts}
        for path in chain.from_iterable(map(report_files, filter(None, outputs.values()))):
            check_output(path, [model_file, *files])
        evaluations = {
            name: _Evaluation(part, ks or [1, 3, 5], threshold, select, propensity, most)
            for name, part in parts.items()
        }
        for batch in inputs.batches("Evaluating"):
            for evaluation in evaluations.values():
                evaluation.update(batch, every_threshold=bool(output) or precision is not None)
    if not any(evaluation.ranking.n_examples for evaluation in evaluations.values()):
        _note_partial(inputs.examples)
        raise InputError("", "no example is left to measure on")

    found = {}
    for name, evaluation in evaluations.items():
        if examples := evaluation.ranking.n_examples:
            if not as_json:
                show_heading(name)
            _note_partial(partial := inputs.examples - examples, is_family=name is not None)
            found[name] = _conclude(evaluation, outputs[name], precision, report, rows, as_json) | {
                "examples": examples,
                "partial": partial,
                "bad_lines": inputs.bad_lines,
                "unlabelled": inputs.unlabelled,
                "model_labelled": inputs.model_labelled,
                "threshold": threshold,
                **({"select": select} if select else {}),
            }
    if as_json:
        show_json(found.get(None) or {"families": found})


def _note_partial(count: int, *, is_family: bool = False) -> None:
    if count and is_family:
        say(
            f"Left out {count_of(count, 'example')} whose full labels of this family are not known."
        )
    elif count:
        say(f"Left out {count_of(count, 'partial example')}, whose full labels are not known.")


def _conclude(
    evaluation: "_Evaluation",
    output: Path | None,
    precision: float | None,
    report: bool,
    rows: int | None,
    as_json: bool,
) -> dict[str, Any]:
    """Write the report. Show the figures, or with `as_json` return them."""
    (figures, baseline), analysis, levels = evaluation.get(), evaluation.analysis, evaluation.levels
    sets = evaluation.sets_title
    table, remarks = _figure_rows(figures, baseline, sets), evaluation.remarks(precision)
    heading = f"{count_of(evaluation.ranking.n_examples, 'example')}; figures in percent."
    predicted = "the best label" if evaluation.one_label else f"the labels {sets}"
    counted = f"The figures by label take {predicted} as predicted."
    if mismatch := evaluation.mismatch():
        say(mismatch)
    if output:
        summary = [heading, *filter(None, [mismatch]), *remarks, counted]
        tables = {"Figures": table} | ({"By level": levels.table()} if levels else {})
        write_report(output, analysis, summary, tables)
        say(f"Wrote {', '.join(map(str, report_files(output)))}.")
    if as_json:
        more = {"calibration_error": analysis.calibration_error(), "baseline": baseline}
        more |= {} if precision is None else {"at_precision": analysis.at_precision(precision)}
        by_level = {"by_level": levels.by_level(), "back_off": levels.back_off()} if levels else {}
        return figures | more | by_level | (tables_of(analysis) if report else {})
    show(heading)
    show_table(table)
    if levels:
        show()
        show_table(levels.table())
    for remark in (*remarks, *[counted] * report):
        show(remark)
    if report:
        show_report(analysis, rows or 10)
    return {}


def _figure_rows(
    figures: dict[str, float], baseline: dict[str, float], sets: str
) -> list[list[str]]:
    rows = [["", "model", "baseline"]]
    for key, figure in figures.items():
        name, _, k = key.partition("@")
        title = f"{_AT_K[name]}@{k}" if k else f"{_OF_SETS[name]} {sets}"
        digits = 4 if key == "hamming_loss" else 2
        rows.append([title, f"{100 * figure:.{digits}f}", f"{100 * baseline[key]:.{digits}f}"])
    return rows


class _Evaluation:
    """A model's figures, and those of a baseline that scores each label by its frequency."""

    def __init__(
        self,
        model: Ranker,
        ks: list[int],
        threshold: float,
        select: str | None,
        propensity: tuple[float, float],
        most: int,
    ) -> None:
        self._model, self._k, self._threshold, self._select = model, max(ks), threshold, select
        self._back_off_at = max(threshold, LOWEST_THRESHOLD)
        self.one_label = model.settings["one_label"]
        self._is_answered = isinstance(model, OneFamily) and self.one_label
        self.sets_title = f"chosen for {select}" if select else f"at {threshold:g}"
        if self._is_answered:
            self.sets_title = "as answered"
        listed = model.labels()
        # Asking the model about each label would have it search for near matches to unknown ones.
        self._counts = counts = {str(info.label): info.examples for info in listed}
        active = [str(info.label) for info in listed if not info.retired]
        needed = threshold * model.n_examples
        self._frequent = active[: self._k]
        self._frequent_set = [label for label in active if counts[label] >= needed]
        if isinstance(model, OneFamily) and model.is_required:
            self._frequent_set = active[:1]
        a, b = propensity

        def weight(label: Label) -> float:
            return inverse_propensity(counts.get(str(label), 0), model.n_examples, a=a, b=b)

        self.ranking = RankingMetrics(ks=ks, weight=weight)
        self._baseline_ranking = RankingMetrics(ks=ks, weight=weight)
        self._sets, self._baseline_sets = SetMetrics(), SetMetrics()
        self.levels = Levels(parents) if (parents := model.taxonomy()) else None
        self.analysis = Analysis({str(info.label): info.name for info in listed if info.name}, most)

    def update(self, batch: Batch, every_threshold: bool) -> None:
        if isinstance(self._model, OneFamily):
            batch = batch._replace(examples=[*map(self._model.narrowed, batch.examples)])
        kept = [at for at, example in enumerate(batch.examples) if not example.partial]
        if not (examples := [batch.examples[at] for at in kept]):
            return
        least = min(self._threshold, LOWEST_THRESHOLD if every_threshold else 1)
        tops = self._model.rank(examples, k=self._k)
        # Only where the whole top k passes a threshold can more labels do so.
        cut = [at for at, top in enumerate(tops) if len(top) == self._k and top[-1][1] >= least]
        longer = (
            self._model.rank([examples[at] for at in cut], k=None, threshold=least) if cut else []
        )
        lists = dict(enumerate(tops)) | dict(zip(cut, longer, strict=True))
        if self._is_answered:
            sets = self._model.rank(examples, alternatives=False)
        elif self._select:
            sets = self._model.rank(examples, k=None, select=self._select)
        else:
            sets = [[one for one in row if one[1] >= self._threshold] for row in lists.values()]
        if self.levels:
            sure = self._model.rank(examples, k=None, threshold=self._back_off_at, back_off=True)
            for example, top, labels in zip(examples, tops, sure, strict=True):
                self.levels.update(example.labels, top, labels)
        for at, example, top, listed, chosen in zip(
            kept, examples, tops, lists.values(), sets, strict=True
        ):
            self.ranking.update(example.labels, top)
            self._sets.update(example.labels, chosen)
            self._baseline_ranking.update(example.labels, self._frequent)
            self._baseline_sets.update(example.labels, self._frequent_set)
            place = batch.readers[at].name, batch.lines[at]
            if self.one_label:
                self.analysis.update(example, place, top, top[:1], top[:1])
            else:
                passing = [one for one in listed if one[1] >= least]
                self.analysis.update(example, place, top, chosen, passing)

    def get(self) -> tuple[dict[str, float], dict[str, float]]:
        n_labels = len(self._counts.keys() | self.analysis.support.keys())
        return (
            self.ranking.get() | self._sets.get(n_labels=n_labels),
            self._baseline_ranking.get() | self._baseline_sets.get(n_labels=n_labels),
        )

    def mismatch(self) -> str | None:
        """What to say if under half of the file's labels are the model's."""
        support = self.analysis.support
        unknown = [label for label, _ in support.most_common() if label not in self._counts]
        known = support.total() - sum(support[label] for label in unknown)
        if 2 * known >= support.total():
            return None
        unused = (label for label in self._counts if label not in support)
        own = next(unused, None) or next(iter(self._counts), None)
        return (
            f"The model knows only {known:,} of the {support.total():,} labels in these examples, "
            f"and the others count as misses. The examples have {unknown[0]!r}, and the model has "
            f"{repr(own) if own else 'no labels'}."
        )

    def remarks(self, precision: float | None) -> list[str]:
        remarks = [self.levels.remark(self._back_off_at)] if self.levels else []
        if (gap := self.analysis.calibration_error()) is not None:
            remarks.append(f"Expected calibration error of the best label's score: {gap:.3f}.")
        if precision is None:
            return remarks
        if found := self.analysis.at_precision(precision):
            low, high = found["interval"]
            flags = f"--threshold {found['threshold']:g}{' -k 1' * self.one_label}"
            outcome = (
                f"{flags} covers {found['coverage']:.1%} of the examples. Of its "
                f"{count_of(found['accepted'], 'label')}, {found['precision']:.1%} are right "
                f"(95% interval {low:.1%} to {high:.1%})"
            )
        else:
            best = max((row["precision"] for row in self.analysis.thresholds()), default=0)
            outcome = f"no threshold reaches it, and the best gives {best:.1%}"
        return [*remarks, f"Precision {precision:g}: {outcome}."]
