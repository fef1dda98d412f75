"""`oplt replay`: what a live model would have scored, had a file been its stream."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from oplt import InputError
from oplt.extras import install_advice
from oplt.formats import Options
from oplt.settings import FORESTS
from oplt_command.files import Inputs, check_output, new_model
from oplt_command.flags import AsJson, Files, with_reading_flags, with_setting_flags
from oplt_command.local.curve import Curve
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

    --json has the keys p@k, recall@k, ndcg@k, f1@k, examples, bad_lines, labels
    and curve.
    """
    if settings.get("algorithm") in FORESTS:
        rule = "must be oplt, as a forest grows no trees from a stream; use train and evaluate"
        raise InputError("--algorithm", rule)
    inputs = Inputs(files, reading, by_id=True)
    for path in filter(None, (plot, output)):
        check_output(path, files)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--plot", "must end in .png, .svg or .pdf")
    if plot and find_spec("matplotlib") is None:
        raise InputError("--plot", install_advice("plot"))

    model, curve = new_model(settings), Curve()
    inputs.read_for(model.settings.to_dict())
    for batch in inputs.batches("Replaying", size=64):
        for index, example in enumerate(batch.examples):
            ranked = [str(label) for label, _ in model.rank_one(example, k=5)]
            if refused := model.learn_examples([example]).refused:
                batch.refuse(index, refused[0])
            elif not (example.partial or example.is_by_id):
                curve.update(example.labels, ranked)
    if output:
        inputs.remember_in(model)
        model.save(output)
    if plot:
        curve.plot(plot)

    figures, examples = curve.overall.get(), curve.overall.n_examples
    if as_json:
        counts = {"examples": examples, "bad_lines": inputs.bad_lines, "labels": model.n_labels}
        show_json({**figures, **counts, "curve": curve.points()})
        return
    show_table(curve.rows(), left=0)
    show(
        f"Over all {count_of(examples, 'example')}: P@1 {figures['p@1']:.1%}, "
        f"P@5 {figures['p@5']:.1%}, recall@5 {figures['recall@5']:.1%}."
    )
