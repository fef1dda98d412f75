"""`oplt train`: a model file from files of examples."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oplt import InputError
from oplt.formats import Options, read_vocabulary
from oplt_service.cli.flags import AsJson, Files, Language, with_reading_flags, with_setting_flags
from oplt_service.cli.inputs import Inputs, can_be_read_again
from oplt_service.cli.models import check_output, load_model, new_model
from oplt_service.cli.terminal import count_of, say, show, show_json, size_of

if TYPE_CHECKING:
    from oplt import OPLT


@with_reading_flags
@with_setting_flags
def train(
    files: Files,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    epochs: Annotated[int, typer.Option(min=1, help="How many passes to make.")] = 1,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the model that is in the output file.")
    ] = False,
    vocabulary: Annotated[
        Path | None, typer.Option(help="A vocabulary file, which gives labels their names.")
    ] = None,
    language: Language = None,
    teach_names: Annotated[
        bool, typer.Option("--teach-names", help="Teach each label its name in the vocabulary.")
    ] = False,
    as_json: AsJson = False,
    settings: dict[str, Any],
    reading: Options,
) -> None:
    """Learn from files of examples, and write a model file."""
    inputs = Inputs(files, reading)
    check_output(output, [*files, vocabulary])
    if epochs > 1 and not all(map(can_be_read_again, files)):
        raise InputError("--epochs", "needs files that can be read again, not a pipe")
    if vocabulary is None and (teach_names or language):
        raise InputError("--teach-names" if teach_names else "--language", "needs --vocabulary")
    names = read_vocabulary(vocabulary, language=language, on_note=say) if vocabulary else {}

    if resume:
        model = load_model(output)
        model.reconfigure(**settings)
    else:
        model = new_model(settings)
    started = time.perf_counter()
    if names:
        model.import_vocabulary(names, teach=teach_names)
    learned = _learn(model, inputs, "Learning", again=False)
    if not model.n_labels:
        raise InputError("", "no example had a label; `oplt convert FILE` shows what is read")
    for epoch in range(2, epochs + 1):
        # The first pass has already said all there is to say of the files.
        _learn(model, Inputs(files, reading, lambda note: None), f"Pass {epoch} over", again=True)
    seconds = time.perf_counter() - started
    model.save(output)

    if as_json:
        counts = {"examples": learned, "skipped": inputs.skipped, "labels": model.n_labels}
        show_json(counts | {"seconds": round(seconds, 3), "memory_bytes": model.memory_bytes})
    else:
        show(
            f"Learned {count_of(learned, 'example')} in {seconds:.1f} s. Wrote {output}: "
            f"{count_of(model.n_labels, 'label')}, {size_of(output.stat().st_size)}."
        )


def _learn(model: "OPLT", inputs: Inputs, verb: str, *, again: bool) -> int:
    refused = 0
    for batch in inputs.batches(verb):
        learned = model.learn_examples(batch.examples, again=again)
        batch.report_refused(learned)
        refused += len(learned.refused)
    return inputs.examples - refused
