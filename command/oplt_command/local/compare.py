"""`oplt compare`: which tree or forest suits some data, measured on a held-out part of it."""

import math
import random
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field, fields
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from rich import filesize

import oplt
from oplt import Example, InputError, Settings
from oplt.formats import Options, read_taxonomy
from oplt.metrics import RankingMetrics
from oplt.planning import PLANNERS, complexity_ratio
from oplt.settings import FORESTS, LABEL_TREE_SETTINGS
from oplt_command.errors import describe
from oplt_command.files import InputFiles, load_kernels, new_model
from oplt_command.flags import AsJson, Files, flag_name, with_reading_flags, with_setting_flags
from oplt_command.local.families import judged
from oplt_command.local.spool import Spool
from oplt_command.terminal import count_of, progress, say, show, show_json, show_table

_POLICIES = next(one.metadata["choices"] for one in fields(Settings) if one.name == "growth")
# The training error is taken over at most this many examples.
_TRAINING_SAMPLE = 10_000


@dataclass(frozen=True)
class Candidate:
    growth: str | None = None
    tree: str | None = None
    prune: str | None = None
    forest: str | None = None

    @property
    def name(self) -> str:
        if self.forest:
            return self.forest
        if self.growth:
            return f"{self.growth} growth"
        return f"{self.tree}, {self.prune} pruning" if self.prune else f"{self.tree}"

    @property
    def flags(self) -> str:
        """What makes `oplt train` build it."""
        if self.forest:
            return f"--algorithm {self.forest}"
        if self.growth:
            return f"--growth {self.growth}"
        return f"--tree {self.tree}" + (f" --tree-option prune={self.prune}" if self.prune else "")


_FLAT, _WHOLE = Candidate(tree="flat"), Candidate(tree="taxonomy")
_LEARNED, _RANDOM = (Candidate(tree="taxonomy", prune=way) for way in ("learned", "random"))
TAXONOMY_CANDIDATES = (_FLAT, _WHOLE, _LEARNED, _RANDOM)
"""In this order: random pruning takes from the others' results how much to remove."""


@with_reading_flags
@with_setting_flags
def compare(
    files: Files,
    *,
    taxonomy: Annotated[
        Path | None, typer.Option(help="A table of label and parent, to try whole and pruned.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A policy, planner or forest to try. May be repeated."),
    ] = None,
    held_out: Annotated[float, typer.Option(help="The part of the examples to measure on.")] = 0.2,
    epochs: Annotated[int, typer.Option(min=1, help="How many passes to make.")] = 1,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Learn in a random order.")] = False,
    as_json: AsJson = False,
    settings: dict[str, Any],
    reading: Options,
) -> None:
    """Find the best model for some data: try each policy, planner and forest on a held-out part.

    The examples are held in memory. With very many labels, leaf and cpet are
    slow, so choose what to try with --only. With families, only growth policies
    apply, and each figure is the mean over the families.

    --taxonomy adds two ratios. The complexity ratio compares the pairs of
    siblings in the taxonomy with those of a flat model, and a low one favours
    the taxonomy. The error ratio compares their training errors, and a high one
    favours the flat model.

    --json has the keys examples, held_out and candidates, best first; with a
    taxonomy, also complexity_ratio and error_ratio.
    """
    if not 0 < held_out < 1:
        raise InputError("--held-out", "must lie between 0 and 1, as in 0.2")
    for name, plural in ("growth", "policies"), ("algorithm", "forests"):
        if name in settings:
            raise InputError(f"--{name}", f"is what compare varies; name {plural} with --only")
    candidates = _candidates(only or [], taxonomy is not None)
    if settings.get("families"):
        if taxonomy or not set(only or ()) <= set(_POLICIES):
            rule = f"grow their own trees, so only these can be compared: {', '.join(_POLICIES)}"
            raise InputError("--families", rule)
        candidates = [candidate for candidate in candidates if candidate.growth]
    if not any(candidate.forest for candidate in candidates) and "forest_trees" in settings:
        raise InputError("--forest-trees", "is for forests, and --only names none")
    if all(candidate.forest for candidate in candidates):
        for name in [
            *(one for one in settings if one in LABEL_TREE_SETTINGS),
            *["epochs"] * (epochs > 1),
        ]:
            raise InputError(flag_name(name), "is for label trees, and --only names none")
    parents = read_taxonomy(taxonomy, on_note=say) if taxonomy else None
    rng = random.Random(settings.get("seed", Settings.seed))
    examples, shuffle = _read(files, reading, settings, shuffle)
    learned, tested = _hold_out(examples, held_out, rng)
    if shuffle:
        rng.shuffle(learned)
    report: dict[str, Any] = {"examples": len(learned), "held_out": len(tested)}
    if parents:
        labels = (label for example in learned for label in example.labels)
        report["complexity_ratio"] = complexity_ratio(parents, labels)

    if any(candidate.forest for candidate in candidates):
        load_kernels(everything=True)  # Now, so that it does not count as learning.
    comparison = Comparison(learned, tested, settings, epochs, parents)
    with progress("Comparing") as move:
        for done, candidate in enumerate(candidates):
            move(done / len(candidates), candidate.name)
            try:
                comparison.measure(candidate)
            except InputError as error:
                say(f"Left out {candidate.name}: {describe(error)['detail']}")
    if not comparison.rows:
        raise InputError("", "no tree is left to compare")
    if parents:
        report["error_ratio"] = comparison.error_ratio
    rows = comparison.rows.values()
    report["candidates"] = sorted(rows, key=lambda row: (-row["p@1"], -row["p@5"]))
    (show_json if as_json else _show)(report)


@dataclass
class Comparison:
    """Models that are trained on the same examples, and measured on the same others."""

    learned: list[Example]
    tested: list[Example]
    settings: dict[str, Any]
    epochs: int
    parents: dict[str, str | None] | None
    rows: dict[Candidate, dict[str, Any]] = field(default_factory=dict)

    @property
    def error_ratio(self) -> float | None:
        """The hierarchy's training error over the flat model's, if that has any."""
        whole, flat = (self.rows.get(one, {}).get("training_error") for one in (_WHOLE, _FLAT))
        return whole / flat if whole is not None and flat else None

    def measure(self, candidate: Candidate) -> None:
        model, options = self._new_model(candidate), self._options(candidate)
        started = time.process_time()
        if candidate.tree and isinstance(model, oplt.OPLT):
            model.plan(self.learned, tree=candidate.tree, **options)
        planned = time.process_time()
        if isinstance(model, oplt.ForestEstimator):
            model.fit(self.learned)
        for epoch in range(0 if candidate.forest else self.epochs):
            with model.loading():
                learned = model.learn_examples(self.learned, again=epoch > 0)
            for error in learned.refused.values():
                raise error
        trained = time.process_time()
        row: dict[str, Any] = {"name": candidate.name, "flags": candidate.flags}
        row |= _precision(model, self.tested)
        if candidate.tree == "taxonomy":
            row["flags"] += " --taxonomy FILE"
        if "share" in options:
            row["flags"] += f" --tree-option share={options['share']}"
        row["plan_seconds"], row["learn_seconds"] = planned - started, trained - planned
        row["predict_seconds"] = (time.process_time() - trained) / len(self.tested)
        shape = model.shape
        row |= {"memory_bytes": model.memory_bytes, "mean_depth": shape.mean_depth}
        if not candidate.forest:
            row["inner_nodes"] = shape.nodes / model.settings.trees - model.n_labels - 1
        if self.parents and candidate in (_FLAT, _WHOLE):
            full = [example for example in self.learned if example.labels and not example.partial]
            sample = full[:: 1 + len(full) // _TRAINING_SAMPLE]
            row["training_error"] = 1 - _precision(model, sample)["p@1"]
        self.rows[candidate] = row

    def _new_model(self, candidate: Candidate) -> "oplt.Estimator":
        others = LABEL_TREE_SETTINGS if candidate.forest else ("forest_trees",)
        settings = {name: value for name, value in self.settings.items() if name not in others}
        if candidate.forest:
            return oplt.create(**settings, algorithm=candidate.forest)
        return oplt.create(**settings | ({"growth": candidate.growth} if candidate.growth else {}))

    def _options(self, candidate: Candidate) -> dict[str, Any]:
        if candidate.tree != "taxonomy":
            return {}
        options: dict[str, Any] = {"taxonomy": self.parents, "prune": candidate.prune}
        if candidate == _RANDOM and {_WHOLE, _LEARNED} <= self.rows.keys():
            # Remove as many nodes as learned pruning did, so that only their choice differs.
            whole, kept = (self.rows[one]["inner_nodes"] for one in (_WHOLE, _LEARNED))
            options["share"] = round(1 - kept / whole, 3) if whole else 0
        return options


def _precision(model: "oplt.Estimator", examples: list[Example]) -> dict[str, float]:
    metrics = defaultdict[str | None, RankingMetrics](RankingMetrics)
    rankings = model.rank_many(examples, threads=1, alternatives=True)
    for example, ranking in zip(examples, rankings, strict=True):
        for family, labels, ranked in judged(model.settings, example, ranking):
            metrics[family].update(labels, ranked)
    figures = [one.get() for one in metrics.values() or [RankingMetrics()]]
    return {key: fmean(one[key] for one in figures) for key in figures[0] if key.startswith("p@")}


def _candidates(only: list[str], with_taxonomy: bool) -> list[Candidate]:
    names = dict.fromkeys([*_POLICIES, *PLANNERS, *FORESTS])
    if not set(only) <= names.keys():
        raise InputError("--only", f"must be one of {', '.join(names)}")
    if "taxonomy" in only and not with_taxonomy:
        raise InputError("--only taxonomy", "needs --taxonomy FILE")
    wanted = set(only or names) - {"taxonomy"}
    candidates = [Candidate(growth=name) for name in _POLICIES if name in wanted]
    candidates += [Candidate(tree=name) for name in PLANNERS if name in wanted]
    candidates += [Candidate(forest=name) for name in FORESTS if name in wanted]
    if with_taxonomy:
        candidates += TAXONOMY_CANDIDATES
    return list(dict.fromkeys(candidates))


def _read(
    files: list[Path], reading: Options, settings: dict[str, Any], shuffle: bool
) -> tuple[list[Example], bool]:
    """The rows that stand at the end, and whether to shuffle them, both as in `train`.

    An example that any model of these settings would refuse is a bad line.
    """
    shared = {name: value for name, value in settings.items() if name != "forest_trees"}
    model, examples = new_model(shared), []
    (inputs := InputFiles(files, reading, by_id=True)).read_for(model.settings.to_dict())
    with closing(Spool(inputs, model.check_example)) as spool:
        for batch in spool.batches("Checking", None):
            for index, example in enumerate(batch.examples):
                try:
                    model.check_example(example)
                except InputError as error:
                    batch.refuse(index, error)
                else:
                    examples.append(example)
        return examples, shuffle or spool.needs_shuffling(model.settings)


def _hold_out(
    examples: list[Example], share: float, rng: random.Random
) -> tuple[list[Example], list[Example]]:
    """The examples to learn, in their order, and those to measure on.

    Those are never partial, nor amended by a partial row, which would teach their input.
    """
    rows = Counter(example.id for example in examples if example.id is not None)
    full = [at for at, one in enumerate(examples) if not one.partial and rows[one.id or ""] <= 1]
    held = set(rng.sample(full, round(share * len(full))))
    learned = [example for index, example in enumerate(examples) if index not in held]
    if not (held and any(example.labels for example in learned)):
        raise InputError("", "too few examples have labels to learn some and hold others out")
    return learned, [examples[index] for index in sorted(held)]


def _show(report: dict[str, Any]) -> None:
    best, held_out = report["candidates"][0]["p@1"], report["held_out"]
    show(f"Learned {count_of(report['examples'], 'example')}, and measured on {held_out:,} others.")
    table = [["", "P@1", "P@3", "P@5", "plan s", "learn s", "top-5 µs", "size", "depth"]]
    for row in report["candidates"]:
        cells = [f"{100 * row[key]:.1f}" for key in ("p@1", "p@3", "p@5")]
        cells += [f"{row['plan_seconds']:.1f}", f"{row['learn_seconds']:.1f}"]
        cells += [f"{1e6 * row['predict_seconds']:,.0f}", filesize.decimal(row["memory_bytes"])]
        table.append([row["name"], *cells, f"{row['mean_depth']:.1f}"])
    show_table(table)
    show(f"The first is `oplt train {report['candidates'][0]['flags']}`.")
    error = 100 * math.sqrt(best * (1 - best) / held_out)
    show(f"P@1 has a standard error of {error:.1f} points; a smaller lead may well be chance.")
    if "complexity_ratio" in report:
        ratio = report["error_ratio"]
        show(f"Complexity ratio {report['complexity_ratio']:.2g}: lower favours the taxonomy.")
        if ratio is None:
            show("No error ratio: it needs a flat model that errs on its training examples.")
        else:
            show(f"Error ratio {ratio:.3g}: higher favours flat.")
