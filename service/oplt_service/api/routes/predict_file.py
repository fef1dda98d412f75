"""The route that tags a file, and gives back what `oplt predict` would write."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from oplt import Example, InputError
from oplt.data.batch import Batch
from oplt.data.batch import Query as Options
from oplt.features.encoder import embed
from oplt.formats import Reader, review
from oplt.formats.suggestions import SuggestionTable, best_set, cell_text
from oplt_service.api.lookup import CaughtUp, replica_of
from oplt_service.api.openapi import header
from oplt_service.api.routes.feedback import NO_ENCODER
from oplt_service.api.schemas import names_of
from oplt_service.api.scratch import pieces
from oplt_service.api.uploads import (
    FILE_BODY,
    FILE_ERRORS,
    FileName,
    Reading,
    checked,
    receive_file,
)
from oplt_service.replica.served import ServedModel

router = APIRouter(prefix="/v1/models/{name}", tags=["predict"])
# As many as the command ranks at a time, since the first of them settle a table's columns.
_BATCH = 512
_DEFAULT_K, _MOST_K = 5, 100
_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/octet-stream"}
_TAGGED = {
    "description": "The tagged file.",
    "content": {kind: {"schema": {"type": "string"}} for kind in _MEDIA_TYPES.values()},
    "headers": {"Oplt-Examples": header("How many inputs were tagged.", "integer")},
}


class _Tagged(NamedTuple):
    example: Example
    line: int
    cells: Sequence[Any]
    ranking: list[tuple[str, float]]


@router.post(
    "/predict-file",
    response_class=Response,
    responses={200: _TAGGED, **FILE_ERRORS, **NO_ENCODER},
    openapi_extra=FILE_BODY,
)
async def predict_file(
    request: Request,
    served: CaughtUp,
    reading: Reading,
    filename: FileName = "upload",
    output: Annotated[
        Literal["csv", "jsonl"],
        Query(description="The file's rows with suggestions to correct, or a ranking a line."),
    ] = "csv",
    k: Annotated[
        int | None,
        Query(ge=1, le=_MOST_K, description="The most labels. Unset: the best set, or 5 as jsonl."),
    ] = None,
    threshold: Annotated[float | None, Query(ge=0, le=1, description="The lowest score.")] = None,
    language: Annotated[str | None, Query(description="That of the labels' names.")] = None,
) -> Response:
    """Tag each input of a file. `feedback-file` takes the table back once it is corrected."""
    replica = replica_of(request)
    if k and k > replica.config.max_k:
        raise InputError("k", f"must be at most {replica.config.max_k} (max_k)")
    options: dict[str, Any] = {"k": k or _MOST_K, "threshold": threshold}
    if k is None and threshold is None:
        settings = served.model.recipe.settings.to_dict()
        options |= best_set(settings) if output == "csv" else {"k": _DEFAULT_K}
    write = _write_table if output == "csv" else _write_lines
    with ExitStack() as on_error:
        async with receive_file(request, filename) as upload:
            # A bad line must end in an error, and not in half a file.
            file = on_error.enter_context(replica.store.scratch())
            reader = upload.reader(reading, labelled=False)
            batches = _tag(served, reader, Options(**options))
            count = await upload.run(write, served, reader, batches, language, file)
        on_error.pop_all()
    headers = {"Content-Length": str(file.tell()), "Oplt-Examples": str(count)}
    return StreamingResponse(pieces(file), headers=headers, media_type=_MEDIA_TYPES[output])


def _tag(served: ServedModel, reader: Reader, query: Options) -> Iterator[list[_Tagged]]:
    rows = ((example, reader.line, reader.row) for example in checked(reader, served.limits))
    while batch := list(islice(rows, _BATCH)):
        examples = embed(served.model.recipe.settings, [row[0] for row in batch], "inputs")
        rankings = served.model.rank(Batch.of(examples).inputs, query)
        yield [
            _Tagged(*row, [(str(label), float(score)) for label, score in ranking])
            for row, ranking in zip(batch, rankings, strict=True)
        ]


def _write_table(
    served: ServedModel,
    reader: Reader,
    batches: Iterator[list[_Tagged]],
    language: str | None,
    file: BinaryIO,
) -> int:
    def name_of(label: str) -> str | None:
        return names_of(served.model, label, language).get("name")

    first, is_named = next(batches), bool(served.model.labels.concepts.names)
    table = SuggestionTable(reader, (one.example for one in first), name_of if is_named else None)
    # Excel needs the byte-order mark to take a file for UTF-8.
    text = codecs.getwriter("utf-8-sig")(file, "replace")
    writer, count = csv.writer(text, delimiter=reader.delimiter.replace("\t", ",")), -1
    tagged = chain(first, chain.from_iterable(batches))
    for row in chain([table.header], (table.row(*one) for one in tagged)):
        writer.writerow(review.escaped(cell_text(cell)) for cell in row)
        count += 1
    return count


def _write_lines(
    served: ServedModel,
    reader: Reader,
    batches: Iterator[list[_Tagged]],
    language: str | None,
    file: BinaryIO,
) -> int:
    count = 0
    for example, line, _, ranking in chain.from_iterable(batches):
        place = {"line": line} if example.id is None else {"line": line, "id": example.id}
        labels = [
            {"label": label, "score": score, **names_of(served.model, label, language)}
            for label, score in ranking
        ]
        file.write(orjson.dumps(place | {"labels": labels}, option=orjson.OPT_APPEND_NEWLINE))
        count += 1
    return count
