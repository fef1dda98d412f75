"""`oplt replay`: what a live model would have scored, had a file been its stream."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError
from oplt.extras import install_advice
from oplt.formats import Options
from oplt.settings import FORESTS
from oplt_command.files import InputFiles, check_output, new_model
from oplt_command.flags import AsJson, Files, with_reading_flags, with_setting_flags
from oplt_command.local.curve import Curve
from oplt_command.local.families import judged, output_of, show_heading
from oplt_command.terminal import count_of, show, show_json, show_table


@with_reading_flags
@with_setting_flags
def replay(
    files: Files,
    *,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the curve in this PNG, SVG or PDF file.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Keep the model in this file.")
    ] = None,
    as_json: AsJson = False,
    settings: dict[str, Any],
    reading: Options,
) -> None:
    """Predict and then learn each example in turn, and draw the learning curve.

    This is what a live model would have scored, had the files been its stream.
    Each point covers the examples since the point before. --plot needs the extra
    plot.

    With families, each has a curve of the examples that mention it, and a plot of
    its own, as in curve-queue.png. JSON has the keys below under families.

    --json has the keys p@k, recall@k, ndcg@k, f1@k, examples, bad_lines, labels
    and curve.
    """
    if settings.get("algorithm") in FORESTS:
        rule = "must be oplt, as a forest grows no trees from a stream; use train and evaluate"
        raise InputError("--algorithm", rule)
    inputs = InputFiles(files, reading, by_id=True)
    if output:
        check_output(output, files)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--plot", "must end in .png, .svg or .pdf")
    if plot and find_spec("matplotlib") is None:
        raise InputError("--plot", install_advice("plot"))

    model = new_model(settings)
    families = model.settings.label_families
    names: list[str | None] = [one.name for one in families.all] if families else [None]
    curves = {name: Curve() for name in names}
    if plot:
        for name in names:
            check_output(output_of(name, plot), files)
    inputs.read_for(model.settings.to_dict())
    for batch in inputs.batches("Replaying", size=64):
        for index, example in enumerate(batch.examples):
            ranking = model.rank_one(example, k=5, alternatives=True)
            if refused := model.learn_examples([example]).refused:
                batch.refuse(index, refused[0])
            elif not example.is_by_id:
                for name, labels, ranked in judged(model.settings, example, ranking):
                    curves[name].update(labels, ranked)
    if output:
        inputs.remember_in(model)
        model.save(output)

    found = {}
    for name, curve in curves.items():
        figures, examples = curve.overall.get(), curve.overall.n_examples
        if families and not examples:
            continue
        if plot:
            curve.plot(output_of(name, plot))
        counts = {"examples": examples, "bad_lines": inputs.bad_lines, "labels": model.n_labels}
        found[name] = {**figures, **counts, "curve": curve.points()}
        if not as_json:
            show_heading(name)
            show_table(curve.rows(), left=0)
            show(
                f"Over all {count_of(examples, 'example')}: P@1 {figures['p@1']:.1%}, "
                f"P@5 {figures['p@5']:.1%}, recall@5 {figures['recall@5']:.1%}."
            )
    if as_json:
        show_json(found.get(None) or {"families": found})
