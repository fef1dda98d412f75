"""Routes that tag a file as `oplt predict` does, and that give a document's text."""

import json
from contextlib import ExitStack
from itertools import chain
from typing import Annotated, BinaryIO, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from oplt import InputError
from oplt.data.batch import Batch
from oplt.data.batch import Query as Options
from oplt.features.encoder import embed
from oplt.formats import Reader
from oplt.formats.batches import read_batches
from oplt.formats.document import text_of
from oplt.formats.source import open_source
from oplt.formats.suggestions import Tagger, tagging_options, write_csv
from oplt_service.api.bodies import reply
from oplt_service.api.lookup import CaughtUp, find_model, replica_of
from oplt_service.api.openapi import header
from oplt_service.api.parameters import ModelName
from oplt_service.api.routes.feedback import NO_ENCODER
from oplt_service.api.scratch import pieces
from oplt_service.api.uploads import (
    FILE_BODY,
    FILE_ERRORS,
    FileName,
    Reading,
    checked,
    receive_file,
)

router = APIRouter(prefix="/v1/models/{name}", tags=["predict"])
_MOST_K, _COLUMNS_NAMED = 100, 20
_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/octet-stream"}
_TAGGED = {
    "description": "The tagged file.",
    "content": {kind: {"schema": {"type": "string"}} for kind in _MEDIA_TYPES.values()},
    "headers": {
        "Oplt-Examples": header("How many inputs were tagged.", "integer"),
        "Oplt-Missing-Columns": header(
            "The columns that the model learned from and that the file lacks, as a JSON array."
        ),
    },
}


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
    threshold: Annotated[
        float | None, Query(ge=0, le=1, description="The lowest score, of 100 labels at most.")
    ] = None,
    back_off: Annotated[bool, Query(description="As for `predict`.")] = False,
    language: Annotated[str | None, Query(description="That of the labels' names.")] = None,
) -> Response:
    """Tag each input of a file. `feedback-file` takes the table back once it is corrected."""
    replica = replica_of(request)
    if k and k > replica.config.max_k:
        raise InputError("k", f"must be at most {replica.config.max_k} (max_k)")
    model, table = served.model, output == "csv"
    settings = model.recipe.settings
    options = tagging_options(settings.to_dict(), table=table, k=k, threshold=threshold)
    query = Options(options["k"] or _MOST_K, threshold, select=options["select"], back_off=back_off)
    tagger = Tagger(
        lambda examples: model.rank(Batch.of(embed(settings, examples, "inputs")).inputs, query),
        lambda label: model.labels.describe(label, language),
    )

    def write(reader: Reader, file: BinaryIO) -> int:
        batches = read_batches(reader, checked(reader, served.limits))
        if not table:
            return tagger.write_lines(batches, file)
        rows = tagger.table(batches, named=any(info.name for info in model.labels.page()[1]))
        header = next(rows)  # Only then is the delimiter known.
        return write_csv(chain([header], rows), file, reader.delimiter.replace("\t", ",")) - 1

    with ExitStack() as on_error:
        async with receive_file(request, filename) as upload:
            # A bad line must end in an error, and not in half a file.
            file = on_error.enter_context(replica.store.scratch())
            reader = upload.reader(reading, served, labelled=False)
            count = await upload.run(write, reader, file)
        on_error.pop_all()
    headers = {"Content-Length": str(file.tell()), "Oplt-Examples": str(count)}
    headers["Oplt-Missing-Columns"] = json.dumps([*reader.origin.lacking[:_COLUMNS_NAMED]])
    return StreamingResponse(pieces(file), headers=headers, media_type=_MEDIA_TYPES[output])


class DocumentText(BaseModel):
    text: str = Field(description="All of it. A form feed separates the pages of a PDF.")
    notes: list[str] = Field(description="What was not read, such as pages without text.")


@router.post(
    "/read-document",
    response_model=DocumentText,
    response_description="Its text.",
    responses=FILE_ERRORS,
    openapi_extra=FILE_BODY,
)
async def read_document(
    request: Request, name: ModelName, filename: FileName = "upload"
) -> Response:
    """The text of a PDF, a Word document or a text file, to predict or teach. Nothing is kept."""
    served = await find_model(replica_of(request), name)
    async with receive_file(request, filename) as upload:

        def read() -> str:
            with open_source(upload.file, None, upload.notes.append, tables=True) as source:
                return text_of(source)

        text = await upload.run(read)
    served.limits.read_example({"text": text}, labelled=False)
    return reply({"text": text, "notes": upload.notes})
