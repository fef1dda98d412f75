"""What `oplt label` saves, with a simulated labeller. No language model takes part.

The real command runs between a real service and a mock endpoint, with its default settings, so
the order of its calls varies from run to run. A `one_label` model starts from banking77's label
names, and its queue holds the training texts. It is tested on the test file, where the labeller
would be 90% right if it saw every label.

The labeller can only choose from the list that it is shown. For a tenth of the texts it chooses a
wrong label of that list, at random. For the others it chooses the true label, or none if that is
not listed. The variant that "settles" takes a wrong label instead of none half of the time. The
command's defaults were tried on a part held out of the training file.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, precision, row
from oplt import Example
from oplt_service.client import Client
from tests.command.labelling.mock import Call, Response, choosing, mock_endpoint
from tests.service.processes import Service, settle

ENCODER = "Xenova/all-MiniLM-L6-v2"
RIGHT, RECORDS, PRECISION = 0.9, 2500, 0.75
# A title, the encoder, how often the labeller settles, and the number of seeds.
VARIANTS = ("words", None, 0, 2), ("encoder", ENCODER, 0, 1), ("words; it settles", None, 0.5, 1)


def _name(label: str) -> str:
    return label.replace("_", " ")


def simulated(train: list[Example], settles: float, seed: int) -> Callable[[Call], Response]:
    truth = {example.text: _name(example.labels[0]) for example in train}

    def respond(call: Call) -> Response:
        true, offered = truth[call.text], call.offered["labels"]
        chance = random.Random(f"{seed} {call.text}")
        errs, would_settle = chance.random() >= RIGHT, chance.random() < settles
        if errs or (would_settle and true not in offered):
            return choosing(call, [chance.choice([one for one in offered if one != true])])
        return choosing(call, [true])

    return respond


def _label(client: Client, url: str, scratch: Path, *flags: object) -> dict[str, Any]:
    command = [sys.executable, "-c", "from oplt_command import main; main()", "label", "--json"]
    command += ["--url", client.url, "--model", client.model]
    command += ["--endpoint", url, "--llm", "simulated"]
    environment = {name: value for name, value in os.environ.items() if "OPLT_" not in name}
    environment["XDG_STATE_HOME"] = str(scratch)
    return json.loads(subprocess.check_output([*command, *map(str, flags)], env=environment))


def _right(client: Client, examples: list[Example]) -> str:
    """P@1. These predictions must not count as traffic, which `--precision` would then judge."""
    predictions = client.predict_batch(examples, k=1, reviewed=False)
    ranked = ([scored.label for scored in one.labels] for one in predictions)
    return f"{precision((example.labels for example in examples), ranked)[0]:.1f}"


def trial(
    train: list[Example], test: list[Example], encoder: str | None, settles: float, seed: int
) -> Iterator[tuple[object, ...]]:
    """The table's cells at the start, at the stop by precision, and after `RECORDS` records."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service(Path(scratch)) as service,
        Client(service.url, model="taught") as client,
        mock_endpoint(simulated(train, settles, seed)) as endpoint,
    ):
        client.create(one_label=True, **({"encoder": encoder} if encoder else {}))
        client.load_vocabulary({y: _name(y) for y in sorted({x.labels[0] for x in train})})
        client.queue_records({"id": f"{seed}-{at}", "text": x.text} for at, x in enumerate(train))
        yield "names alone", 0, 0, _right(client, test), "", ""

        def asked() -> set[str]:
            return {call.text for call in endpoint.calls}

        def label(*flags: object) -> dict[str, Any]:
            """A call asks about one new record at most, so this cannot pass `RECORDS`."""
            budget = RECORDS - len(asked())
            return _label(client, endpoint.url, Path(scratch), "--budget", budget, *flags)

        def cells(report: dict[str, Any]) -> tuple[str, ...]:
            settle(client.info)
            texts, agreement = asked(), f"{100 * report['quality']['p@1']:.1f}"
            rest = [example for example in train if example.text not in texts]
            counts = f"{len(endpoint.calls):,}", f"{len(texts):,}"
            return *counts, _right(client, test), agreement, _right(client, rest)

        report = label("--precision", PRECISION)
        if report["stopped_by"] == "precision":
            yield f"--precision {PRECISION}", *cells(report)
        while len(asked()) < RECORDS:
            report = label()
        yield "a quarter", *cells(report)


def main(folder: Path) -> None:
    train, test = data.examples(folder, "banking77")
    columns = "Model", "Seed", "Stop", "Calls", "Records", "P@1", "Agreement shown", "P@1, the rest"
    heading("banking77, taught by a simulated labeller", *columns)
    for title, encoder, settles, seeds in VARIANTS:
        for seed in range(seeds):
            for cells in trial(train, test, encoder, settles, seed):
                row(title, seed, *cells)
