"""`oplt train`: a model file from files of examples."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import filesize

import oplt
from oplt import Example, InputError
from oplt.data.editions import compare
from oplt.formats import Options, read_concepts
from oplt.formats.batches import Batch
from oplt.model.withdrawal import keeps_examples
from oplt.settings import FORESTS
from oplt_command.editions import Teach, describe_edition, describe_taxonomy, warn_if_unrelated
from oplt_command.files import InputFiles, can_be_read_again, check_output, load_model, new_model
from oplt_command.flags import AcceptLoss, AsJson, Language, with_reading_flags, with_setting_flags
from oplt_command.local.data_check import DataCheck
from oplt_command.local.spool import Spool
from oplt_command.planner_flags import Taxonomy, Tree, TreeOptions, read_plan, read_taxonomy
from oplt_command.terminal import count_of, progress_once_begun, say, show, show_json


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
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Learn in a random order.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the model that is in the output file.")
    ] = False,
    accept_loss: AcceptLoss = False,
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
    """Learn from files of examples, and write a model file.

    Examples are learned in the order of the files, and a later row replaces an
    earlier one of its id. With --preset fast, files that are sorted by label are
    shuffled, by --seed. That preset, a forest and --shuffle keep the examples in
    a temporary file, and learn only the rows that stand at the end. The output
    file is replaced only once the new model is whole.

    --json has the keys examples, bad_lines, unlabelled, model_labelled, labels,
    seconds and memory_bytes.
    """
    if not (files := files or []) and vocabulary is None and not (taxonomy and resume):
        raise InputError("FILE", "is missing; give examples, a --vocabulary or both")
    inputs = InputFiles(files, reading, by_id=True)
    check_output(output, [*files, vocabulary, taxonomy])
    links = read_taxonomy(taxonomy)
    has_new_tree = not (resume or settings.get("families") or settings.get("algorithm") in FORESTS)
    plan = read_plan(tree, tree_option or [], links, may_plan=has_new_tree)
    if plan and resume:
        raise InputError("--resume", "keeps the model's tree; leave it out to plan a new one")
    if (epochs > 1 or plan) and not all(map(can_be_read_again, files)):
        flag = "--epochs" if epochs > 1 else "--tree"
        raise InputError(flag, "needs files that can be read again, not a pipe")
    if vocabulary is None and (teach is not None or language):
        raise InputError("--language" if language else "--teach", "needs --vocabulary")
    concepts = read_concepts(vocabulary, language=language, on_note=say) if vocabulary else {}

    if resume:
        model = load_model(output)
        model.reconfigure(accept_loss=accept_loss, **settings)
    else:
        model = new_model(settings)
    inputs.read_for(model.settings.to_dict())
    reading = reading.for_model(model.settings.to_dict())
    started = time.perf_counter()
    teach = model.settings.teach_names if teach is None else teach
    if not (files or teach or resume):
        raise InputError("--vocabulary", "alone teaches nothing here; give examples, or --teach")
    if concepts and resume:
        describe_edition(model.load_vocabulary(concepts, dry_run=True))
    if links:
        model.load_taxonomy(links)
    with _first_pass(model, epochs=epochs, plan=bool(plan), resume=resume):
        if plan and isinstance(model, oplt.OPLT):
            # A closed vocabulary decides which examples count, and a taught name needs a leaf.
            model.load_vocabulary(concepts, teach=False)
            names = {label: None if c.deprecated else c.name for label, c in concepts.items()}
            model.plan(_history(files, reading, names if teach else {}), **plan)
        if concepts:
            model.load_vocabulary(concepts, teach=teach)
        check, passes = DataCheck(), _passes(model, inputs, files, reading, shuffle)
        for batch in next(passes):
            check.update(batch.examples)
            for index, error in model.learn_examples(batch.examples).left_out.items():
                if error:
                    batch.refuse(index, error)
                check.refused += 1
        if files:
            check.report(model)
    if links:
        say(describe_taxonomy(model.load_taxonomy(links)))
    if concepts and not resume:
        used = [str(info.label) for info in model.list_labels(limit=1000)[1] if info.examples]
        warn_if_unrelated(compare({}, concepts, used, {}))
    for batch in chain.from_iterable(islice(passes, epochs - 1)):
        model.learn_examples(batch.examples, again=True)
    learned = inputs.examples - check.refused
    seconds = time.perf_counter() - started
    inputs.remember_in(model)
    model.save(output)
    if model.at_ceiling:
        say("The model has filled --max-memory, so it forgets in order to learn. Try a higher one.")

    if as_json:
        counts = {"examples": learned, "bad_lines": inputs.bad_lines, "labels": model.n_labels}
        counts |= {"unlabelled": inputs.unlabelled, "model_labelled": inputs.model_labelled}
        show_json(counts | {"seconds": round(seconds, 3), "memory_bytes": model.memory_bytes})
    else:
        show(
            f"Learned {count_of(learned, 'example')} in {seconds:.1f} s. Wrote {output}: "
            f"{count_of(model.n_labels, 'label')}, {filesize.decimal(output.stat().st_size)}."
        )


def _passes(
    model: "oplt.Estimator", inputs: InputFiles, files: list[Path], reading: Options, shuffle: bool
) -> Iterator[Iterator[Batch]]:
    """The batches of each pass. A model that keeps no examples cannot mend an order or a label."""
    settings = model.settings
    verbs = chain(["Learning"], (f"Pass {epoch} over" for epoch in count(2)))
    if keeps_examples(settings) and not shuffle:
        for verb in verbs:
            yield inputs.batches(verb)
            # The first pass has already printed the files' notes.
            inputs = InputFiles(files, reading, lambda note: None, by_id=True)
    with closing(Spool(inputs, model.check_example)) as spool:
        shuffle = shuffle or spool.needs_shuffling(settings)
        for seed, verb in enumerate(verbs, settings.seed):
            yield spool.batches(verb, seed if shuffle else None)


def _history(
    files: list[Path], reading: Options, names: dict[str, str | None]
) -> Iterator[Example]:
    yield from (Example(name, labels=(label,)) for label, name in names.items() if name)
    # The files' notes are printed once, when they are learned.
    for batch in InputFiles(files, reading, lambda note: None, by_id=True).batches("Planning from"):
        yield from (example for example in batch.examples if not example.withdrawn)


@contextmanager
def _first_pass(
    model: "oplt.Estimator", *, epochs: int, plan: bool, resume: bool
) -> Iterator[None]:
    """It ends in a refit, or a new forest grows its trees. A resumed one keeps its splits."""
    if isinstance(model, oplt.ForestEstimator) and (epochs > 1 or plan):
        flag = "--tree" if plan else "--epochs"
        raise InputError(flag, "is for label trees, not for a forest; leave it out")
    if resume or not isinstance(model, oplt.ForestEstimator):
        with model.loading():
            yield
        return
    with progress_once_begun("Growing trees") as report, model.fitting(progress=report):
        yield
