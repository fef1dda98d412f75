"""`oplt train`: a model file from files of examples."""

import operator
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import filesize

import oplt
from oplt import Example, InputError
from oplt.editions import compare
from oplt.formats import Options, read_concepts
from oplt.formats.columns import listed
from oplt.settings import parse_weights
from oplt_command.editions import Teach, describe_edition, warn_if_unrelated
from oplt_command.files import Inputs, can_be_read_again, check_output, load_model, new_model
from oplt_command.flags import AsJson, Language, with_reading_flags, with_setting_flags
from oplt_command.local.forests import first_pass
from oplt_command.planner_flags import Taxonomy, Tree, TreeOptions, read_plan
from oplt_command.terminal import count_of, say, show, show_json

# An end tag, a line break or an entity. `<` alone is as likely to be mathematics or an address.
_MARKUP = re.compile(r"</[a-z][a-z1-6]*>|<br\s*/?>|&(nbsp|amp|lt|gt|quot|#\d+);", re.IGNORECASE)
_SAMPLED = 2000


@with_reading_flags
@with_setting_flags
def train(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Files or folders of examples; - is standard input."),
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    epochs: Annotated[int, typer.Option(min=1, help="How many passes to make.")] = 1,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Learn in a random order, with the files in memory.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the model that is in the output file.")
    ] = False,
    tree: Tree = None,
    tree_option: TreeOptions = None,
    taxonomy: Taxonomy = None,
    vocabulary: Annotated[
        Path | None, typer.Option(help="A vocabulary file, which gives labels their names.")
    ] = None,
    language: Language = None,
    teach: Teach = None,
    as_json: AsJson = False,
    settings: dict[str, Any],
    reading: Options,
) -> None:
    """Learn from files of examples, and write a model file."""
    if not (files := files or []) and vocabulary is None:
        raise InputError("FILE", "is missing; give examples, a --vocabulary or both")
    inputs = Inputs(files, reading)
    check_output(output, [*files, vocabulary, taxonomy])
    plan = read_plan(tree, tree_option or [], taxonomy)
    if plan and resume:
        raise InputError("--resume", "keeps the model's tree; leave it out to plan a new one")
    if (epochs > 1 or plan) and not all(map(can_be_read_again, files)):
        flag = "--epochs" if epochs > 1 else "--tree"
        raise InputError(flag, "needs files that can be read again, not a pipe")
    if vocabulary is None and (teach or language):
        raise InputError("--teach" if teach else "--language", "needs --vocabulary")
    concepts = read_concepts(vocabulary, language=language, on_note=say) if vocabulary else {}

    if resume:
        model = load_model(output)
        model.reconfigure(**settings)
    else:
        model = new_model(settings)
    started = time.perf_counter()
    teach = (
        model.settings.teach_names and model.settings.algorithm == "oplt"
        if teach is None
        else teach
    )
    if not (files or teach or resume):
        raise InputError("--vocabulary", "alone teaches nothing here; give examples, or --teach")
    if concepts and resume:
        describe_edition(model.load_vocabulary(concepts, dry_run=True))
    with first_pass(model, epochs=epochs, plan=bool(plan), resume=resume):
        if plan and isinstance(model, oplt.OPLT):
            # A closed vocabulary decides which examples count, and a taught name needs a leaf.
            model.import_vocabulary(concepts)
            names = model.vocabulary
            model.plan(_history(files, reading, names if teach else {}), **plan)
        if concepts:
            model.import_vocabulary(concepts, teach=teach)
        rng = random.Random(model.settings.seed) if shuffle else None
        check = _DataCheck()
        for batch in inputs.shuffled("Learning", rng) if rng else inputs.batches("Learning"):
            check.update(batch.examples)
            for index, error in model.learn_examples(batch.examples).refused.items():
                batch.refuse(index, error)
                check.refused += 1
        if files:
            check.report(model)
    if concepts and not resume:
        used = [str(info.label) for info in model.list_labels(limit=1000)[1] if info.examples]
        warn_if_unrelated(compare({}, concepts, used, {}))
    for epoch in range(2, epochs + 1):
        # The first pass has already printed the files' notes.
        again, verb = Inputs(files, reading, lambda note: None), f"Pass {epoch} over"
        for batch in again.shuffled(verb, rng) if rng else again.batches(verb):
            model.learn_examples(batch.examples, again=True)
    learned = inputs.examples - check.refused
    seconds = time.perf_counter() - started
    model.save(output)

    if as_json:
        counts = {"examples": learned, "bad_lines": inputs.bad_lines, "labels": model.n_labels}
        counts["unlabelled"] = inputs.unlabelled
        show_json(counts | {"seconds": round(seconds, 3), "memory_bytes": model.memory_bytes})
    else:
        show(
            f"Learned {count_of(learned, 'example')} in {seconds:.1f} s. Wrote {output}: "
            f"{count_of(model.n_labels, 'label')}, {filesize.decimal(output.stat().st_size)}."
        )


def _history(
    files: list[Path], reading: Options, names: dict[str, str | None]
) -> Iterator[Example]:
    yield from (Example(name, labels=(label,)) for label, name in names.items() if name)
    # The files' notes are printed once, when they are learned.
    for batch in Inputs(files, reading, lambda note: None).batches("Planning from"):
        yield from batch.examples


class _DataCheck:
    """Notices files that can be read, but that make a poor model or none."""

    def __init__(self) -> None:
        self.refused = 0
        self._has_input = False
        self._first_labels: Counter[tuple[str, ...]] = Counter()
        self._fields: set[str] = set()
        self._repeats = self._sampled = self._with_markup = 0

    def update(self, examples: list[Example]) -> None:
        self._has_input = self._has_input or any(one.text or one.features for one in examples)
        for example in examples if len(self._fields) < _SAMPLED else ():
            self._fields.update(example.text if isinstance(example.text, dict) else ())
            self._fields.update(name.partition("=")[0] for name in example.features or ())
        # All of the first examples, and then a few of each batch.
        for example in examples[:: 1 if self._sampled < _SAMPLED else 32]:
            texts = (
                example.text.values() if isinstance(example.text, dict) else [example.text or ""]
            )
            self._sampled += 1
            self._with_markup += any(_MARKUP.search(text) for text in texts)
        firsts = [example.labels[:1] for example in examples]
        self._first_labels.update(firsts)
        self._repeats += sum(map(operator.eq, firsts, firsts[1:]))

    def report(self, model: "oplt.Estimator") -> None:
        if not (self._has_input and model.n_labels):
            missing = "a label" if self._has_input else "text or features"
            raise InputError(
                "", f"no example has {missing}; `oplt convert FILE` shows what is read"
            )
        total = self._first_labels.total()
        by_chance = sum(count * count for count in self._first_labels.values()) / total
        # Neighbouring examples are often alike. A third more than by chance means a sorted file.
        is_sorted = total >= 100 and self._repeats - by_chance > total / 3
        if is_sorted and model.settings.algorithm == "oplt":
            say("The examples seem sorted by label, which costs accuracy. Try --shuffle.")
        if (none := self._first_labels[()]) > total / 10:
            say(f"{none:,} examples teach that no label applies. Remove any not labelled yet.")
        if self._with_markup > self._sampled / 10 and not model.settings.strip_html:
            share = f"{self._with_markup / self._sampled:.0%} of the texts"
            say(f"About {share} hold HTML, whose markup is learned as words. Try --strip-html.")
        unmet = sorted(parse_weights(model.settings.field_weights).keys() - self._fields)
        if unmet and len(self._fields) < _SAMPLED:
            fields = listed(sorted(self._fields)) or "none, as a single text has no name"
            say(f"--field-weights names {listed(unmet)}, but the examples' fields are {fields}.")
