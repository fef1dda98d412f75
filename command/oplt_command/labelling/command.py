"""The flags of `oplt label`, and what it shows."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from oplt import InputError
from oplt.data.example import MACHINE, check_name, check_string
from oplt.extras import install_advice
from oplt_command.flags import AsJson, Language, with_client
from oplt_command.labelling.question import WIDEST, Questions, all_labels
from oplt_command.labelling.replies import Replies
from oplt_command.terminal import count_of, progress, say, show, show_json

if TYPE_CHECKING:
    from oplt_command.labelling.run import Run
    from oplt_service.client import Client

_COUNTS = ("labelled", "unmatched", "skipped", "taken", "calls", "tokens_in", "tokens_out")
_ENDINGS = {
    "budget": "The budget is spent. Run it again to go on.",
    "precision": "The model has reached --precision.",
    "empty": "No record is left for a machine.",
    "interrupt": "Interrupted. Run it again to go on.",
}


@with_client
def label(
    *,
    endpoint: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="An OpenAI-compatible API, such as http://127.0.0.1:8080/v1. It gets the records' "
            "texts, and the key in the variable OPLT_LLM_KEY.",
        ),
    ],
    llm: Annotated[str, typer.Option(metavar="NAME", help="The language model's name there.")],
    budget: Annotated[
        int,
        typer.Option(metavar="CALLS", min=1, help="The most calls in this run, retries included."),
    ] = 100,
    precision: Annotated[
        float | None,
        typer.Option(
            min=0.5, max=1, help="Stop once the model's best label is right this often, as in 0.85."
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The answers' source, to undo by. Default: --llm."),
    ] = None,
    instructions: Annotated[
        str, typer.Option(metavar="TEXT", help="What the records are, and how to label them.")
    ] = "",
    language: Language = None,
    shortlist: Annotated[
        int, typer.Option(min=1, max=WIDEST, help="The labels of each family to offer at first.")
    ] = 20,
    max_characters: Annotated[
        int, typer.Option(min=100, help="Of a longer text, only the start and the end are sent.")
    ] = 8000,
    parameters: Annotated[
        str, typer.Option(metavar="JSON", help="Further fields of each request.")
    ] = '{"temperature": 0}',
    parallel: Annotated[int, typer.Option(min=1, max=32, help="Calls at once.")] = 4,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=200, help="Seconds to wait for a reply.")
    ] = 120,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the next request and its address; send nothing.")
    ] = False,
    as_json: AsJson = False,
    client: "Client",
) -> None:
    """Have a language model answer the records of the review queue that teach most.

    It chooses from a shortlist of the model's labels, by the rules of one_label
    and of each family. If none fits, it is asked again with up to 100. "None
    applies" is learned only if those were all the labels; otherwise they are
    learned as wrong, and the record is left to people. Of a text that had to be
    cut, the labels that it did not choose stay open. Its answers are learned as
    a machine's, which yield to people's.

    A busy endpoint is retried for about two minutes. A record that is refused,
    or keeps failing, is left to people. The run stops if the key is wrong, or a
    test without any record fails too; the records then stay in the queue. It
    also stops once ten records in a row have failed. To have those asked again,
    run `oplt queue --remove skipped`, and queue the file anew.

    --precision is checked every 25 records, by the low end of its interval.
    For a language model that refuses a temperature, give --parameters '{}'.

    Ctrl-C waits for the calls under way. Each reply is kept under
    $XDG_STATE_HOME/oplt until the service has it, so the next run pays again
    only for a call that a kill cut off.
    """
    endpoint, source = _address(endpoint), check_name("--source", source or llm)
    fields = _parameters(parameters) | {"model": check_name("--llm", llm)}
    check_string("--instructions", instructions)
    info, labels = client.info(), all_labels(client, language)
    if len(source) > (most := info["limits"]["max_label_length"]):
        raise InputError("--source", f"must have at most {most} characters")
    if labels == []:
        raise InputError("", "the model has no labels to offer; load some with `oplt vocabulary`")
    questions = Questions(
        info["settings"], labels, language, shortlist, max_characters, instructions, fields
    )
    replies = Replies(client.url, client.model, info["started"], source)
    key = os.environ.get("OPLT_LLM_KEY", "").strip()
    if dry_run:
        claimed = questions.claim(client, replies.reviewer(0))
        request = claimed and questions.about(claimed).request()
        plan = {"url": f"{endpoint}/chat/completions", "has_key": bool(key), "request": request}
        return show_json(plan) if as_json else _show_plan(plan, budget)
    if find_spec("openai") is None:
        raise InputError("oplt label", install_advice("llm"))

    from oplt_command.labelling.endpoint import Endpoint
    from oplt_command.labelling.run import Run

    with replies.locked(), closing(Endpoint(endpoint, key, timeout)) as connection:
        run = Run(client, connection, questions, replies, source, budget, precision)
        try:
            run.deliver_saved()
            _work(run, parallel)
        except BaseException:
            say(_summary(run))
            raise
    return _report(run, as_json)


def _address(url: str) -> str:
    """The errors do not repeat it, as it may hold a key."""
    import httpx

    try:
        address = httpx.URL(url)
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        rule = "must be an address such as http://127.0.0.1:8080/v1"
        raise InputError("--endpoint", rule) from None
    if address.userinfo or address.query or address.fragment:
        raise InputError("--endpoint", "must hold no password or query; set OPLT_LLM_KEY instead")
    return url.rstrip("/").removesuffix("/chat/completions")


def _parameters(text: str) -> dict[str, Any]:
    try:
        parameters = {**orjson.loads(text)}
    except (ValueError, TypeError):
        raise InputError("--parameters", 'must be a JSON object, as in {"seed": 1}') from None
    for name in parameters.keys() & {"model", "messages", "response_format", "stream"}:
        raise InputError("--parameters", f"must not hold `{name}`, which the command sets")
    return parameters


def _work(run: "Run", parallel: int) -> None:
    with ThreadPoolExecutor(parallel) as pool, progress("Labelling") as move:
        try:
            workers = [pool.submit(run.work, run.replies.reviewer(n)) for n in range(parallel)]
            while wait(workers, 0.2).not_done:
                tokens = run.counts["tokens_in"] + run.counts["tokens_out"]
                words = "{records:,} records, {calls:,} calls".format_map(run.counts)
                move(run.counts["calls"] / run.budget, f"{words}, {tokens:,} tokens")
        except KeyboardInterrupt:
            run.stop("interrupt")
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            say("Waiting for the calls under way. Press Ctrl-C again to give them up.")
    for worker in workers:
        worker.result()


def _show_plan(plan: dict[str, Any], budget: int) -> None:
    key = "the key in OPLT_LLM_KEY" if plan["has_key"] else "no key, as OPLT_LLM_KEY is not set"
    show(f"Would make up to {count_of(budget, 'call')} to {plan['url']}, with {key}.")
    if not plan["request"]:
        return show(_ENDINGS["empty"])
    for message in plan["request"].pop("messages"):
        for line in f"\n[{message['role']}]\n{message['content']}".split("\n"):
            show(line)
    show()
    return show(orjson.dumps(plan["request"]).decode())


def _summary(run: "Run") -> str:
    counts = run.counts
    sentences = [
        f"Labelled {count_of(counts['labelled'], 'record')} in {count_of(counts['calls'], 'call')}"
        f", with {counts['tokens_in']:,} tokens in and {counts['tokens_out']:,} out."
    ]
    if counts["unmatched"]:
        sentences += [f"Left {counts['unmatched']:,} to people, as no label on offer fitted."]
    if counts["skipped"]:
        sentences += [f"Skipped {counts['skipped']:,}, for people to label."]
    if counts["taken"]:
        sentences += [f"Dropped {counts['taken']:,} that others took or removed meanwhile."]
    return " ".join(sentences)


def _report(run: "Run", as_json: bool) -> None:
    stopped_by, quality = run.stopped_by or "empty", run.client.quality()
    interval, labelled_by = (
        quality["intervals"]["p@1"],
        quality["basis"]["labelled_by"],
    )
    if as_json:
        report = {name: run.counts[name] for name in _COUNTS} | {"source": run.source}
        figures = {"p@1": quality["p@1"], "interval": interval, "labelled_by": labelled_by}
        show_json(report | {"stopped_by": stopped_by, "quality": figures})
    else:
        show(_summary(run))
        show(_ENDINGS[stopped_by])
        if interval:
            share = f"{quality['p@1']:.0%} of the time ({interval[0]:.0%} to {interval[1]:.0%})"
            show(
                f"The model's best label agrees with the machine {share}. That is only agreement: "
                "to learn how often it is right, have people review some records."
                if labelled_by == MACHINE
                else f"By people's answers, the model's best label is right {share}."
            )
    if stopped_by == "interrupt":
        raise typer.Exit(130)
